//! What an instance keeps between cycles. All of it can be worked out again.

use berth_sdk::{Cycle, Node};
use rustc_hash::FxHashMap;

use crate::demand::Demand;
use crate::gpu::Kinds;
use crate::room::{Assessment, Cost};
use crate::workload::Workload;

/// The workload is counted again after this long at the latest.
const RECOUNT_MILLIS: i64 = 60_000;
/// The number of cycles between counts of the workload doubles, up to this.
const MAX_CYCLES_PER_COUNT: u64 = 2048;
const MAX_DEMANDS: usize = 1024;
/// The limit is for all nodes together.
const MAX_COSTS: usize = 400_000;

/// Stands for a [`Demand`], until the memory is next [refreshed](Memory::refresh).
#[derive(Clone, Copy, Default, PartialEq, Eq, Hash)]
pub struct DemandId(usize);

struct KnownNode {
    revision: u64,
    assessment: Assessment,
    costs: FxHashMap<DemandId, Cost>,
}

#[derive(Default)]
pub struct Memory {
    workload: Workload,
    counted_at: i64,
    cycles: u64,
    next_count: u64,
    demands: FxHashMap<Demand, DemandId>,
    /// By index.
    nodes: Vec<Option<KnownNode>>,
    costs: usize,
}

impl Memory {
    pub fn workload(&self) -> &Workload {
        &self.workload
    }

    /// Once a cycle.
    pub fn refresh(&mut self, cycle: &Cycle, kinds: &Kinds) {
        let mut has_changed = false;
        if self.cycles >= self.next_count || cycle.now() - self.counted_at >= RECOUNT_MILLIS {
            let mut workload = Workload::observe(cycle.cluster(), kinds);
            workload.inherit(&self.workload);
            has_changed = workload != self.workload;
            self.workload = workload;
            self.counted_at = cycle.now();
            self.next_count = self.cycles + self.cycles.clamp(1, MAX_CYCLES_PER_COUNT);
        }
        self.cycles += 1;
        has_changed |= self.workload.learn(cycle, kinds);
        if has_changed || self.demands.len() > MAX_DEMANDS || self.costs > MAX_COSTS {
            self.demands.clear();
            self.nodes.clear();
            self.costs = 0;
        }
        self.nodes.resize_with(cycle.cluster().node_indexes(), || None);
    }

    pub fn id_of(&mut self, demand: &Demand) -> DemandId {
        let next = DemandId(self.demands.len());
        *self.demands.entry(demand.clone()).or_insert(next)
    }

    pub fn cost(&mut self, node: Node, kinds: &Kinds, id: DemandId, demand: &Demand) -> Cost {
        let slot = &mut self.nodes[node.index()];
        if let Some(outdated) = slot.take_if(|known| known.revision != node.revision()) {
            self.costs -= outdated.costs.len();
        }
        let known = slot.get_or_insert_with(|| KnownNode {
            revision: node.revision(),
            assessment: Assessment::new(node, &kinds.gpus_of(node), &self.workload),
            costs: FxHashMap::default(),
        });
        *known.costs.entry(id).or_insert_with(|| {
            self.costs += 1;
            known.assessment.cost_of(demand, &kinds.gpus_of(node), &self.workload)
        })
    }
}
