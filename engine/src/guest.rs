//! The interface behind which each guest ABI sits, and Berth's own ABI.

use std::sync::Arc;
use std::time::Instant;

use berth_abi::Hook;
use berth_abi::frame::{self, Call, Header, MAX_OUTPUT, Reply, Tag};
use berth_abi::host::{Access, Snapshot};
use berth_module::Module;

use crate::Fault;
use crate::sandbox::{Host, MAX_NODES, Sandbox};

/// One started and configured instance.
pub(crate) trait Guest: Send {
    /// `reply` arrives with one result per node, no output and a status of 0. Only for PostFilter
    /// do the results mean anything yet.
    fn call(&mut self, snapshot: &Snapshot, call: &Call, reply: &mut Reply, deadline: Instant) -> Result<(), Fault>;
}

pub(crate) struct BerthGuest {
    sandbox: Sandbox,
    module: Arc<Module>,
}

struct NoImports;

impl Host for NoImports {
    fn call(&mut self, _: usize, _: &[i64], _: &mut [u8]) -> Result<i64, Fault> {
        Err(Fault::Protocol("it called an import".into()))
    }
}

/// The text of the first record with this tag.
fn text(output: &[u8], tag: Tag) -> Option<String> {
    let field = frame::records(output).flatten().find(|record| record.tag == Some(tag))?.fields[0];
    Some(String::from_utf8_lossy(&field[..field.len().min(4096)]).into())
}

impl BerthGuest {
    pub fn start(mut sandbox: Sandbox, module: Arc<Module>, config: &str, deadline: Instant) -> Result<Self, Fault> {
        sandbox.start(&module, &mut NoImports, deadline)?;
        let (mut guest, mut input, mut reply) = (Self { sandbox, module }, Vec::new(), Reply::default());
        frame::put_record(&mut input, Tag::Config, &[config.as_bytes()]);
        guest.exchange(&Call { input: &input, ..Call::new(Hook::Configure, 0) }, &mut reply, deadline)?;
        if reply.status == 0 {
            Ok(guest)
        } else {
            Err(Fault::Config(text(&reply.output, Tag::Reason).unwrap_or_default()))
        }
    }

    fn exchange(&mut self, call: &Call, reply: &mut Reply, deadline: Instant) -> Result<(), Fault> {
        let (frame, blank) = self.sandbox.frame()?;
        let Call { cycle, source_cycle, now, queued_at, pod, other_pod, store, nodes, input, .. } = *call;
        if nodes.len() > MAX_NODES || input.len() > frame.input.len() {
            return Err(Fault::sandbox(format!("a call takes at most {MAX_NODES} nodes and 2 MiB of config or notes")));
        }
        let (hook, node_count, input_len) = (call.hook as u32, nodes.len() as u32, input.len() as u32);
        frame.header =
            Header { hook, cycle, source_cycle, now, queued_at, pod, other_pod, store, node_count, input_len, ..blank };
        frame.reserved.fill(0);
        frame.nodes[..nodes.len()].copy_from_slice(nodes);
        frame.input[..input.len()].copy_from_slice(input);
        match call.hook {
            Hook::PostFilter => frame.results[..nodes.len()].copy_from_slice(&reply.results),
            // A result that the guest leaves unwritten must not depend on an earlier call.
            Hook::Filter | Hook::Score => frame.results[..nodes.len()].fill(0),
            _ => {}
        }

        let outcome = self.sandbox.enter(deadline);
        let (frame, _) = self.sandbox.frame()?;
        let output = frame.output.get(..frame.header.output_len as usize);
        if let Err(fault) = outcome {
            let panic = output.and_then(|output| text(output, Tag::Panic));
            return Err(panic.map_or(fault, Fault::Panic));
        }
        let too_long =
            || Fault::Protocol(format!("it returned more than {} KiB of records from one call", MAX_OUTPUT >> 10));
        reply.output.extend_from_slice(output.ok_or_else(too_long)?);
        (reply.status, reply.values) = (frame.header.status, frame.header.values);
        if matches!(call.hook, Hook::Filter | Hook::Score) {
            reply.results.copy_from_slice(&frame.results[..nodes.len()]);
        }
        Ok(())
    }
}

impl Guest for BerthGuest {
    fn call(&mut self, snapshot: &Snapshot, call: &Call, reply: &mut Reply, deadline: Instant) -> Result<(), Fault> {
        self.sandbox
            .map(snapshot, Access { reads: &self.module.declaration().reads, store: call.store, protobuf: false })?;
        self.exchange(call, reply, deadline)
    }
}
