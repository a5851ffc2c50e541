//! Keeps a guest's memory in step with the host's cycles.
//!
//! A guest holds the state of one pod. That state cannot be copied, and only `prefilter` resets it. So a
//! dry run changes that state and is undone afterwards, and a state that is missing or spoilt is
//! rebuilt by repeating the calls that made it, with their output dropped.

use berth_abi::frame::Call;
use berth_abi::{Hook, PodId};

use super::session::{Returned, Session};
use crate::fault::Fault;

#[derive(Default)]
pub struct Cycle {
    id: Option<u64>,
    /// The pod whose state the guest holds.
    pod: Option<PodId>,
    has_prescored: bool,
    /// Once the guest SDK has listed the nodes, it finds none by name until the next `prefilter`.
    has_lost_nodes: bool,
    dry_runs: Vec<DryRun>,
}

struct DryRun {
    id: u64,
    changes: Vec<Change>,
}

#[derive(PartialEq)]
struct Change {
    is_added: bool,
    pod: PodId,
    /// By name, because a view's id does not outlive its call.
    node: String,
}

impl Change {
    fn inverse(&self) -> Self {
        Self { is_added: !self.is_added, pod: self.pod, node: self.node.clone() }
    }

    /// Tells whether the guest accepted the change.
    fn make(&self, session: &mut Session) -> Result<bool, Fault> {
        let inputs = session.context().inputs();
        inputs.target_pod = inputs.cluster.map(|cluster| cluster.pod_at(self.pod));
        inputs.node_name.clone_from(&self.node);
        let export = if self.is_added { "addpod" } else { "removepod" };
        Ok(session.try_run(export)?.is_some_and(Returned::is_success))
    }
}

impl Cycle {
    /// Starts afresh, unless `id` is this cycle or one of its dry runs.
    pub fn enter(&mut self, id: u64) {
        if self.id != Some(id) && !self.dry_runs.iter().any(|run| run.id == id) {
            *self = Self { id: Some(id), ..Self::default() };
        }
    }

    pub fn fork(&mut self, call: &Call) {
        self.enter(call.source_cycle);
        self.dry_runs.push(DryRun { id: call.cycle, changes: Vec::new() });
    }

    pub fn release(&mut self, id: u64, session: &mut Session) -> Result<(), Fault> {
        if self.id == Some(id) {
            *self = Self::default();
        }
        let Some(at) = self.dry_runs.iter().position(|run| run.id == id) else { return Ok(()) };
        let inputs = session.context().inputs();
        inputs.pod = inputs.cluster.zip(self.pod).map(|(cluster, pod)| cluster.pod_at(pod));
        session.context().output().set_muted(true);
        for change in self.dry_runs.remove(at).changes.iter().rev() {
            if self.pod.is_none() || self.has_lost_nodes || !change.inverse().make(session)? {
                self.pod = None;
                break;
            }
            self.has_lost_nodes = session.context().has_listed_nodes();
        }
        Ok(())
    }

    /// Gives the guest the state that the call's export expects.
    pub fn prepare(&mut self, call: &Call, session: &mut Session) -> Result<(), Fault> {
        let finds_nodes =
            matches!(call.hook, Hook::Filter | Hook::AddPod | Hook::RemovePod | Hook::PreScore | Hook::Score);
        let misses_nodes = finds_nodes && self.has_lost_nodes;
        let is_ready = self.pod == Some(call.pod) && !misses_nodes;
        if is_ready || call.hook == Hook::PreFilter {
            return Ok(());
        }
        session.context().output().set_muted(true);
        session.context().inputs().node_name.clear();
        session.run("prefilter")?;
        for change in self.dry_runs.iter().flat_map(|run| &run.changes) {
            change.make(session)?;
        }
        if self.has_prescored && call.hook == Hook::Score {
            session.run("prescore")?;
        }
        session.context().output().set_muted(false);
        self.pod = Some(call.pod);
        self.has_lost_nodes = false;
        Ok(())
    }

    /// Takes note of the export that has just run for `call`.
    pub fn record(&mut self, call: &Call, succeeded: bool, session: &mut Session) {
        match call.hook {
            // If PreFilter or PreScore lists the nodes, repeating that hook would not help.
            Hook::PreFilter => {
                self.pod = Some(call.pod);
                self.has_prescored = false;
                self.has_lost_nodes = false;
            }
            Hook::PreScore => self.has_prescored = true,
            _ => self.has_lost_nodes |= session.context().has_listed_nodes(),
        }
        if succeeded
            && matches!(call.hook, Hook::AddPod | Hook::RemovePod)
            && let Some(run) = self.dry_runs.iter_mut().find(|run| run.id == call.cycle)
        {
            let node = session.context().inputs().node_name.clone();
            let change = Change { is_added: call.hook == Hook::AddPod, pod: call.other_pod, node };
            // Preemption puts most victims back, which leaves nothing to undo.
            let inverse = change.inverse();
            if let Some(at) = run.changes.iter().position(|earlier| *earlier == inverse) {
                run.changes.remove(at);
            } else {
                run.changes.push(change);
            }
        }
    }
}
