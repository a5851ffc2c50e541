//! Plugins on the public SDK that make each promise, and one that makes none.

use std::cell::Cell;
use std::time::Duration;

use berth_sdk::{Cycle, Node, Nodes, Plugin, Reuse, Signature, Status, normalize, plugin};

use crate::configuration::{PluginSpec, SandboxPolicy};
use crate::default_plugins::native_spec;

thread_local!(static NODES_SCORED: Cell<u64> = const { Cell::new(0) });

#[derive(Clone, Copy)]
pub enum Guests {
    None,
    Signing,
    /// With no guest that groups nodes, so that often the best node alone is asked about.
    OnlyFickle,
    /// Beside those that sign.
    OneFickle,
    /// Beside those that sign.
    OneSilent,
}

impl Guests {
    pub fn specs(self) -> Vec<PluginSpec> {
        let mut specs = vec![spec::<Meter>("meter")];
        if matches!(self, Self::OnlyFickle | Self::OneFickle) {
            specs.push(spec::<Fickle>("fickle"));
        }
        if matches!(self, Self::Signing | Self::OneFickle | Self::OneSilent) {
            specs.extend([spec::<SameRack>("same-rack"), spec::<FewestPods>("fewest-pods"), spec::<Cap>("cap")]);
        }
        if matches!(self, Self::OneSilent) {
            specs.push(spec::<ByName>("by-name"));
        }
        specs
    }
}

fn spec<P: Plugin>(name: &str) -> PluginSpec {
    let sandbox = SandboxPolicy { timeout: Duration::from_secs(1), ignores_failure: false };
    PluginSpec { sandbox: Some(sandbox), ..native_spec::<P>(name, "{}").unwrap() }
}

/// Since it was last asked.
pub fn take_nodes_scored() -> u64 {
    NODES_SCORED.take()
}

/// Counts the nodes that it is asked to score, and decides nothing.
#[derive(Default)]
struct Meter;

#[plugin(library)]
impl Plugin for Meter {
    fn sign(&self, _: &Cycle, _: &mut (), _: &mut Signature) -> Reuse {
        Reuse::PerNode
    }

    fn score(&self, _: &Cycle, _: &(), _: Node) -> Result<i64, Status> {
        NODES_SCORED.set(NODES_SCORED.get() + 1);
        Ok(0)
    }
}

/// Keeps a pod off the rack that it shuns, and prefers nodes with an odd number of pods.
#[derive(Default)]
struct SameRack;

#[plugin(library)]
impl Plugin for SameRack {
    fn sign(&self, cycle: &Cycle, _: &mut (), signature: &mut Signature) -> Reuse {
        signature.add(cycle.pod().label("shuns"));
        Reuse::PerNode
    }

    fn filter(&self, cycle: &Cycle, _: &(), node: Node) -> Status {
        let is_shunned = node.label("rack").is_some() && node.label("rack") == cycle.pod().label("shuns");
        if is_shunned { Status::unresolvable("node(s) were in the wrong rack") } else { Status::SUCCESS }
    }

    fn score(&self, _: &Cycle, _: &(), node: Node) -> Result<i64, Status> {
        Ok(node.requested().pods % 2 * 7)
    }
}

/// Its score depends on the fullest feasible node.
#[derive(Default)]
struct FewestPods;

#[plugin(library)]
impl Plugin for FewestPods {
    fn sign(&self, _: &Cycle, _: &mut (), _: &mut Signature) -> Reuse {
        Reuse::ScorePerGroup
    }

    fn node_group(&self, _: &Cycle, _: &(), node: Node) -> i32 {
        node.requested().pods as i32
    }

    fn score(&self, _: &Cycle, _: &(), node: Node) -> Result<i64, Status> {
        Ok(node.requested().pods)
    }

    fn normalize_score(&self, _: &Cycle, _: &(), _: Nodes, scores: &mut [i64]) -> Status {
        normalize(scores, true);
        Status::SUCCESS
    }
}

/// Its verdict depends on other nodes: no node may get far more pods than the average.
#[derive(Default)]
struct Cap;

#[plugin(library)]
impl Plugin for Cap {
    type State = i64;

    fn pre_filter(&self, cycle: &Cycle, cap: &mut i64) -> Status {
        let pods: i64 = cycle.cluster().nodes().map(|node| node.requested().pods).sum();
        *cap = pods / cycle.cluster().nodes().len().max(1) as i64 + 3;
        Status::SUCCESS
    }

    fn sign(&self, _: &Cycle, _: &mut i64, _: &mut Signature) -> Reuse {
        Reuse::PerGroup
    }

    fn node_group(&self, _: &Cycle, _: &i64, node: Node) -> i32 {
        node.requested().pods as i32
    }

    fn filter(&self, _: &Cycle, cap: &i64, node: Node) -> Status {
        if node.requested().pods < *cap { Status::SUCCESS } else { Status::unschedulable("node(s) were crowded") }
    }
}

/// Answers differently for each replica, and says nothing of that.
#[derive(Default)]
struct ByName;

fn affinity_by_name(cycle: &Cycle, node: Node) -> i64 {
    cycle.pod().name().bytes().chain(node.name().bytes()).map(i64::from).sum::<i64>() % 11
}

#[plugin(library)]
impl Plugin for ByName {
    fn filter(&self, cycle: &Cycle, _: &(), node: Node) -> Status {
        if affinity_by_name(cycle, node) == 0 {
            Status::unresolvable("node(s) had a bad name")
        } else {
            Status::SUCCESS
        }
    }

    fn score(&self, cycle: &Cycle, _: &(), node: Node) -> Result<i64, Status> {
        Ok(affinity_by_name(cycle, node))
    }
}

/// Rejects other nodes for each replica.
#[derive(Default)]
struct Fickle;

#[plugin(library)]
impl Plugin for Fickle {
    fn sign(&self, _: &Cycle, _: &mut (), _: &mut Signature) -> Reuse {
        Reuse::ScoreOnly
    }

    fn filter(&self, cycle: &Cycle, _: &(), node: Node) -> Status {
        if affinity_by_name(cycle, node) > 8 {
            Status::unschedulable("node(s) were out of favour")
        } else {
            Status::SUCCESS
        }
    }

    fn score(&self, _: &Cycle, _: &(), node: Node) -> Result<i64, Status> {
        Ok(node.requested().pods % 3)
    }
}
