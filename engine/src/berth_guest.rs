//! Berth's own guest ABI: one call per hook, through a frame in the guest's memory.

use std::sync::Arc;
use std::time::Instant;

use berth_abi::frame::{self, Call, Header, MAX_OUTPUT, Reply, Tag};
use berth_abi::{Hook, Interests, NodeResults};
use berth_module::Module;
use berth_snapshot::{Access, Snapshot};

use crate::fault::Fault;
use crate::guest::Guest;
use crate::sandbox::{MAX_NODES, Sandbox};
use crate::wasi::WasiImports;

/// The most that is kept of a panic's message, or of the reason for refusing a config.
const MAX_MESSAGE_BYTES: usize = 4096;

pub(crate) struct BerthGuest {
    sandbox: Sandbox,
    module: Arc<Module>,
    imports: WasiImports,
    interests: Interests,
}

impl BerthGuest {
    pub fn start(mut sandbox: Sandbox, module: Arc<Module>, config: &str, deadline: Instant) -> Result<Self, Fault> {
        let mut imports = WasiImports::new(&module)?;
        sandbox.start(&module, &mut imports, deadline).map_err(|fault| imports.wasi().explain(fault))?;
        let mut guest = Self { sandbox, module, imports, interests: Interests::all() };

        let mut input = Vec::new();
        frame::put_record(&mut input, Tag::Config, &[config.as_bytes()]);
        let mut reply = Reply::default();
        guest.exchange(&Call { input: &input, ..Call::new(Hook::Configure, 0) }, &mut reply, deadline)?;
        if reply.status != 0 {
            return Err(Fault::Config(message(&reply.output, Tag::Reason).unwrap_or_default()));
        }
        guest.interests = Interests::read(&reply.output);
        Ok(guest)
    }

    fn exchange(&mut self, call: &Call, reply: &mut Reply, deadline: Instant) -> Result<(), Fault> {
        self.write_call(call, &reply.results)?;
        self.imports.wasi().clear_printed();
        match self.sandbox.enter(&mut self.imports, deadline) {
            Ok(()) => self.read_reply(call, reply),
            Err(fault @ Fault::Sandbox(_)) => Err(fault),
            Err(fault) => Err(self.panic_message().map_or_else(|| self.imports.wasi().explain(fault), Fault::Panic)),
        }
    }

    fn write_call(&mut self, call: &Call, rejections: &[i32]) -> Result<(), Fault> {
        let blank = self.sandbox.blank_header();
        let frame = self.sandbox.frame()?;
        let node_count = call.nodes.len();
        if node_count > MAX_NODES || call.input.len() > frame.input.len() {
            return Err(Fault::sandbox(format!("a call takes at most {MAX_NODES} nodes and 2 MiB of config or notes")));
        }
        frame.header = Header {
            hook: call.hook as u32,
            cycle: call.cycle,
            source_cycle: call.source_cycle,
            now: call.now,
            queued_at: call.queued_at,
            pod: call.pod.offset(),
            other_pod: call.other_pod.offset(),
            store: call.store,
            node_count: node_count as u32,
            input_len: call.input.len() as u32,
            ..blank
        };
        frame.reserved.fill(0);
        frame.nodes[..node_count].copy_from_slice(call.nodes);
        frame.input[..call.input.len()].copy_from_slice(call.input);
        match call.hook.spec().results {
            NodeResults::Rejections => frame.results[..node_count].copy_from_slice(rejections),
            // A result that the guest leaves unwritten must not depend on an earlier call.
            results if results.are_output() => frame.results[..node_count].fill(0),
            _ => {}
        }
        Ok(())
    }

    fn read_reply(&mut self, call: &Call, reply: &mut Reply) -> Result<(), Fault> {
        let frame = self.sandbox.frame()?;
        let Some(output) = frame.written_output() else {
            let limit = MAX_OUTPUT >> 10;
            return Err(Fault::Protocol(format!("it returned more than {limit} KiB of records from one call")));
        };
        reply.output.extend_from_slice(output);
        reply.status = frame.header.status;
        reply.values = frame.header.values;
        if call.hook.spec().results.are_output() {
            reply.results.copy_from_slice(&frame.results[..call.nodes.len()]);
        }
        Ok(())
    }

    fn panic_message(&mut self) -> Option<String> {
        let frame = self.sandbox.frame().ok()?;
        message(frame.written_output()?, Tag::Panic)
    }
}

impl Guest for BerthGuest {
    fn call(&mut self, snapshot: &Snapshot, call: &Call, reply: &mut Reply, deadline: Instant) -> Result<(), Fault> {
        let access = Access { reads: &self.module.declaration().reads, store: call.store, protobuf: false };
        self.sandbox.map(snapshot, access)?;
        // A guest cannot check ids, so a stale pod's id becomes null here.
        let [pod, other_pod] = [call.pod, call.other_pod].map(|pod| snapshot.cluster().pod_at(pod).id());
        self.exchange(&Call { pod, other_pod, ..*call }, reply, deadline)
    }

    fn interests(&self) -> Interests {
        self.interests.clone()
    }
}

/// The text of the first record with this tag.
fn message(output: &[u8], tag: Tag) -> Option<String> {
    let record = frame::records(output).flatten().find(|record| record.tag == Some(tag))?;
    let text = record.fields[0];
    Some(String::from_utf8_lossy(&text[..text.len().min(MAX_MESSAGE_BYTES)]).into())
}
