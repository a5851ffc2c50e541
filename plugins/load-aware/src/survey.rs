//! The fresh samples of all nodes, read once for as long as they stay the same.

use std::cell::Cell;

use berth_sdk::{Cluster, Cycle, Node};

use crate::load::Load;
use crate::sample::{NODE_METRICS, Sample};

/// Changes when a sample or a node comes, changes or goes.
#[derive(Clone, Copy, PartialEq, Hash)]
struct Inputs {
    node_generation: u64,
    sample_count: usize,
    revision_sum: u64,
}

impl Inputs {
    fn of(cluster: Cluster) -> Self {
        let mut inputs = Self { node_generation: cluster.node_generation(), sample_count: 0, revision_sum: 0 };
        for object in cluster.objects(NODE_METRICS).iter() {
            inputs.sample_count += 1;
            inputs.revision_sum = inputs.revision_sum.wrapping_add(object.revision());
        }
        inputs
    }
}

/// Surveys of one edition give the same loads.
#[derive(Clone, Copy, Hash)]
pub struct Edition {
    inputs: Inputs,
    /// The last moment at which all the survey's samples are fresh.
    good_until: i64,
}

#[derive(Clone)]
struct Measured {
    sample: Sample,
    /// The node's load at one revision, which saves going through its pods in each cycle.
    last: Cell<Option<(u64, Load)>>,
}

pub struct Survey {
    pub edition: Edition,
    by_node_index: Vec<Option<Measured>>,
}

impl Survey {
    pub fn take(cycle: &Cycle, max_age_millis: i64) -> Self {
        let cluster = cycle.cluster();
        let mut by_node_index = vec![None; cluster.node_indexes()];
        let mut good_until = i64::MAX;
        for object in cluster.objects(NODE_METRICS).iter() {
            let Some((node, sample)) = cluster.node(object.name()).zip(Sample::read(object.document())) else {
                continue;
            };
            let fresh_until = sample.taken_at + max_age_millis;
            if cycle.now() <= fresh_until {
                good_until = good_until.min(fresh_until);
                by_node_index[node.index()] = Some(Measured { sample, last: Cell::new(None) });
            }
        }
        Self { edition: Edition { inputs: Inputs::of(cluster), good_until }, by_node_index }
    }

    pub fn is_current(&self, cycle: &Cycle) -> bool {
        cycle.now() <= self.edition.good_until && self.edition.inputs == Inputs::of(cycle.cluster())
    }

    /// `None` if the node has no fresh sample.
    pub fn load(&self, node: Node) -> Option<Load> {
        let Measured { sample, last } = self.by_node_index.get(node.index())?.as_ref()?;
        let known = last.get().filter(|(revision, _)| *revision == node.revision());
        let load = known.map_or_else(|| sample.with_newcomers(node), |(_, load)| load);
        last.set(Some((node.revision(), load)));
        Some(load)
    }
}
