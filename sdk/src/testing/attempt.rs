//! One cycle, run up to Score.

use std::cell::{RefCell, RefMut};
use std::collections::BTreeMap;

use berth_abi::{Hook, PodId};

use super::host::Host;
use super::phases::{self, Statuses};
use super::pod_cycle::PodCycle;
use crate::status::Status;

/// What the plugin made of one pod, from PreEnqueue to Score.
#[derive(Debug)]
pub struct Attempt {
    /// Later hooks add their notes.
    cycle: RefCell<PodCycle>,
    pod_status: Status,
    statuses: Statuses,
    scores: BTreeMap<String, i64>,
}

impl Attempt {
    pub(super) fn run(host: &mut Host, pod: PodId) -> Self {
        let mut cycle = host.begin_cycle(pod);
        let nodes = host.world().node_names();
        let (pod_status, statuses) = match find_feasible(host, &mut cycle, &nodes) {
            Ok(statuses) => (Status::SUCCESS, statuses),
            Err(status) => (status.clone(), phases::same_status(&nodes, &status)),
        };
        let scores = phases::score(host, &mut cycle, &phases::passing(&nodes, &statuses), &[]);
        let scores = scores.unwrap_or_else(|failure| panic!("PreScore or Score failed: {}", failure.reason()));
        Self { cycle: RefCell::new(cycle), pod_status, statuses, scores }
    }

    pub(super) fn cycle(&self) -> RefMut<'_, PodCycle> {
        self.cycle.borrow_mut()
    }

    pub(super) fn statuses(&self) -> &Statuses {
        &self.statuses
    }

    /// Success, unless PreEnqueue or PreFilter rejected the pod as a whole, or a hook failed.
    pub fn pod_status(&self) -> &Status {
        &self.pod_status
    }

    /// The nodes that passed, by name.
    pub fn feasible(&self) -> Vec<&str> {
        self.statuses.iter().filter(|(_, status)| status.is_success()).map(|(name, _)| name.as_str()).collect()
    }

    /// The verdict on a node, which is the [pod's status](Self::pod_status) unless that is Success.
    pub fn status(&self, node: &str) -> &Status {
        &self.statuses[node]
    }

    /// A node's normalised score; `None` if the node was not scored.
    pub fn score(&self, node: &str) -> Option<i64> {
        self.scores.get(node).copied()
    }
}

/// `Err` is a status of the pod as a whole.
fn find_feasible(host: &mut Host, cycle: &mut PodCycle, nodes: &[String]) -> Result<Statuses, Status> {
    let mut admission = host.begin_cycle(cycle.pod());
    host.ask_plainly(&mut admission, Hook::PreEnqueue).accepted()?;
    let pre_filtered = phases::pre_filter(host, cycle, nodes, &[])?;
    if !pre_filtered.status.is_success() {
        return Err(pre_filtered.status);
    }
    let mut statuses = pre_filtered.rejections;
    statuses.extend(phases::filter(host, cycle, &pre_filtered.left)?);
    Ok(statuses)
}
