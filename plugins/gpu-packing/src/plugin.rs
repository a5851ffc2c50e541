//! The hooks.

use std::cell::RefCell;

use berth_sdk::{Cycle, Device, DeviceRequest, Interests, Kind, MAX_NODE_SCORE, Node, Nodes, Plugin, Status, plugin};

use crate::demand::{Demand, Request};
use crate::gpu::Kinds;
use crate::memory::Memory;
use crate::room::{Assessment, Cost, Room};
use crate::workload::CLAIMS;

pub struct GpuPacking {
    kinds: Kinds,
    memory: RefCell<Memory>,
}

#[derive(Clone, Default)]
pub struct State {
    /// The chosen node, less what the requests so far have taken.
    room: Option<Room>,
}

impl GpuPacking {
    fn costs(&self, cycle: &Cycle, nodes: Nodes) -> Vec<Cost> {
        let mut memory = self.memory.borrow_mut();
        memory.refresh(cycle, &self.kinds);
        let demand = Demand::of(cycle, &self.kinds);
        let id = memory.id_of(&demand);
        nodes.iter().map(|node| memory.cost(node, &self.kinds, id, &demand)).collect()
    }
}

#[plugin]
impl Plugin for GpuPacking {
    type Config = Kinds;
    type State = State;
    const READS: &'static [Kind<'static>] = &[CLAIMS];
    const READS_POD_DOCUMENT: bool = false;

    fn new(kinds: Kinds) -> Result<Self, String> {
        kinds.check()?;
        Ok(Self { kinds, memory: RefCell::default() })
    }

    fn interests(&self) -> Interests {
        if self.kinds.class().is_some() { Interests::all() } else { Interests::all().without_kind(CLAIMS) }
    }

    /// A cost means something only beside the others, so all the work is in the next hook.
    fn score(&self, _: &Cycle, _: &State, _: Node) -> Result<i64, Status> {
        Ok(0)
    }

    /// By rank: 100, 50, 33 and so on. Scores in proportion would round the best few nodes to the same.
    fn normalize_score(&self, cycle: &Cycle, _: &State, nodes: Nodes, scores: &mut [i64]) -> Status {
        let costs = self.costs(cycle, nodes);
        let mut best: Vec<Cost> = Vec::new();
        for cost in &costs {
            if let Err(rank) = best.binary_search(cost)
                && rank < MAX_NODE_SCORE as usize
            {
                best.insert(rank, *cost);
                best.truncate(MAX_NODE_SCORE as usize);
            }
        }
        for (score, cost) in scores.iter_mut().zip(&costs) {
            *score = best.binary_search(cost).map_or(0, |rank| MAX_NODE_SCORE / (rank as i64 + 1));
        }
        Status::SUCCESS
    }

    fn choose_devices(
        &self,
        cycle: &Cycle,
        state: &mut State,
        node: Node,
        request: DeviceRequest,
        devices: &mut Vec<&Device>,
    ) {
        let Some(request) = Request::new(request) else { return };
        let mut memory = self.memory.borrow_mut();
        if memory.workload().families.is_empty() {
            // Score does not run if only one node fits.
            memory.refresh(cycle, &self.kinds);
        }
        let gpus = self.kinds.gpus_of(node);
        let assessment = Assessment::new(node, &gpus, memory.workload());
        let room = state.room.get_or_insert_with(|| assessment.room());
        let taken = assessment.take(room, &request, &gpus, memory.workload()).unwrap_or_default();
        // The other devices follow the chosen ones, in case a constraint rules a chosen one out.
        let rank = |device: &&Device| taken.iter().position(|position| gpus[*position].is(device));
        devices.sort_by_key(|device| rank(device).unwrap_or(usize::MAX));
    }
}
