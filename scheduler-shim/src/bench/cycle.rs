//! One cycle of one plugin alone. The plugin's requests to the host, such as store writes, are dropped.

use std::time::Instant;

use anyhow::{Context, Result, bail};
use berth_abi::frame::{self, Call, Reply, Tag};
use berth_abi::{Code, Hook, Hooks, NodeId};
use berth_engine::Lease;
use berth_snapshot::Snapshot;

use super::report::Samples;

pub struct Cycle<'a> {
    pub snapshot: &'a mut Snapshot,
    pub lease: Lease,
    pub hooks: Hooks,
    /// What every call of the cycle shares.
    pub call: Call<'static>,
    pub reply: &'a mut Reply,
    pub samples: &'a mut Samples,
}

/// How a cycle ends if no hook rejects the pod.
#[derive(Clone, Copy)]
pub enum Ending {
    PostBind,
    Unreserve,
}

impl Cycle<'_> {
    pub fn run(mut self, nodes: &[NodeId], ending: Ending) -> Result<()> {
        let outcome = self.schedule(nodes, ending);
        self.snapshot.forget(self.call.pod);
        outcome?;
        self.call(Hook::Release, self.call)?;
        Ok(())
    }

    fn schedule(&mut self, nodes: &[NodeId], ending: Ending) -> Result<()> {
        let call = self.call;
        self.call(Hook::PreEnqueue, call)?;
        self.call(Hook::QueueSort, call)?;
        let codes = self.filter(nodes)?;
        let feasible = Vec::from_iter(nodes.iter().zip(&codes).filter(|(_, code)| **code == 0).map(|(node, _)| *node));
        let Some(chosen) = feasible.first() else {
            self.reply.results = codes;
            self.call(Hook::PostFilter, Call { nodes, ..call })?;
            return Ok(());
        };
        if self.call(Hook::PreScore, Call { nodes: &feasible, ..call })? == Code::Success {
            self.call(Hook::Score, Call { nodes: &feasible, ..call })?;
        }
        self.bind(*chosen, ending)
    }

    /// Each node's status code.
    fn filter(&mut self, nodes: &[NodeId]) -> Result<Vec<i32>> {
        match self.call(Hook::PreFilter, self.call)? {
            Code::Success => {}
            Code::Skip => return Ok(vec![0; nodes.len()]),
            rejection => return Ok(vec![rejection as i32; nodes.len()]),
        }
        self.call(Hook::Filter, Call { nodes, ..self.call })?;
        let codes = self.reply.results.iter().map(|verdict| frame::split_verdict(*verdict).0 as i32).collect();
        self.dry_run()?;
        Ok(codes)
    }

    /// Takes one pod off its node and puts it back, as preemption does.
    fn dry_run(&mut self) -> Result<()> {
        if !self.hooks.contains(Hook::AddPod) && !self.hooks.contains(Hook::RemovePod) {
            return Ok(());
        }
        let placed = self.snapshot.cluster().nodes().find_map(|node| Some((node.id(), node.pods().next()?.id())));
        let Some((node, other_pod)) = placed else { return Ok(()) };
        let fork = Call { cycle: self.call.cycle + 1, source_cycle: self.call.cycle, ..self.call };
        self.call(Hook::Fork, fork)?;
        for hook in [Hook::RemovePod, Hook::AddPod] {
            self.call(hook, Call { nodes: &[node], other_pod, ..fork })?;
        }
        self.call(Hook::Release, fork)?;
        Ok(())
    }

    fn bind(&mut self, node: NodeId, mut ending: Ending) -> Result<()> {
        let name = self.snapshot.cluster().node_at(node).name().to_owned();
        let mut input = Vec::new();
        frame::put_record(&mut input, Tag::NodeName, &[name.as_bytes()]);
        let call = Call { input: &input, ..self.call };
        self.snapshot.assume(call.pod, &name, call.now);
        for hook in [Hook::Reserve, Hook::Permit, Hook::PreBind, Hook::Bind] {
            if self.call(hook, call)?.is_rejection() {
                ending = Ending::Unreserve;
                break;
            }
        }
        match ending {
            Ending::PostBind => self.call(Hook::PostBind, call)?,
            Ending::Unreserve => self.call(Hook::Unreserve, call)?,
        };
        Ok(())
    }

    /// A hook that the plugin lacks succeeds, and passes every node.
    fn call(&mut self, hook: Hook, call: Call) -> Result<Code> {
        let is_extension_point = hook > Hook::Release;
        if is_extension_point && !self.hooks.contains(hook) {
            self.reply.results = vec![0; call.nodes.len()];
            return Ok(Code::Success);
        }
        let started = Instant::now();
        self.lease.call(self.snapshot, &Call { hook, ..call }, self.reply).with_context(|| format!("{hook} failed"))?;
        let elapsed = started.elapsed();

        let (code, _) = frame::split_verdict(self.reply.status);
        let Some(code) = Code::from_number(code).filter(|code| *code != Code::Error) else {
            bail!("{hook} failed: {}", last_reason(self.reply));
        };
        if is_extension_point {
            self.samples.add(hook, elapsed, call.nodes.len());
        }
        Ok(code)
    }
}

fn last_reason(reply: &Reply) -> String {
    let reasons = frame::records(&reply.output).flatten().filter(|record| record.tag == Some(Tag::Reason));
    reasons.last().map_or("no reason".into(), |record| String::from_utf8_lossy(record.fields[0]).into())
}
