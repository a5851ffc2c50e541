//! What is free on one node, and how much of its GPU would go to waste.

use berth_sdk::Node;

use crate::demand::{Demand, Request};
use crate::gpu::Gpu;
use crate::workload::{Family, Size, Workload};

/// Of placing a pod on a node. The least is best.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub struct Cost {
    added_waste: i64,
    /// Filling a node up keeps others whole.
    gpu_left: i64,
}

/// What a family's pods take of each of the node's GPUs; `None` for a GPU that the pods cannot have.
type Parts = Vec<Option<u32>>;

/// What is free on a node. Lists are in the order of its GPUs.
#[derive(Clone)]
pub struct Room {
    size: Size,
    gpus: Vec<u32>,
}

/// A node, as the workload sees it.
pub struct Assessment {
    room: Room,
    /// By family.
    parts: Vec<Parts>,
    waste: i64,
}

fn parts_of(family: &Family, gpus: &[Gpu]) -> Parts {
    gpus.iter().map(|gpu| family.part_of(gpu)).collect()
}

impl Room {
    fn gpu_left(&self) -> i64 {
        self.gpus.iter().map(|free| i64::from(*free)).sum()
    }

    /// How many pods of this size the CPU and the memory have room for, if that is fewer than `limit`.
    fn pods_that_fit(&self, size: Size, limit: i64) -> i64 {
        let by =
            |free: i64, need: i64| if need.saturating_mul(limit) <= free { limit } else { free.max(0) / need.max(1) };
        by(self.size.cpu_millis, size.cpu_millis).min(by(self.size.memory, size.memory))
    }

    /// Adds up two measures for each of the family's pods: the free GPU that one such pod could not use, and
    /// what would be left after filling the node with them.
    fn waste_for(&self, family: &Family, parts: &Parts, free: i64) -> i64 {
        let mut usable = 0;
        let mut usable_gpus = 0;
        let mut slots = 0;
        let mut in_slots = 0;
        for (&free, part) in self.gpus.iter().zip(parts) {
            if let Some(part) = part.filter(|part| *part <= free) {
                usable += i64::from(free);
                usable_gpus += 1;
                slots += i64::from(free / part);
                in_slots += i64::from(free - free % part);
            }
        }
        let count = family.wish.amounts.count;
        let most_pods = if usable_gpus >= count { slots / count as i64 } else { 0 };
        let per_pod = count as i64 * in_slots / slots.max(1);
        let waste_of = |size: Size| match self.pods_that_fit(size, most_pods) {
            0 => 2 * free,
            pods => (free - usable) + (free - pods * per_pod),
        };
        family.sizes.iter().map(|(size, pods)| pods * waste_of(*size)).sum()
    }
}

impl Assessment {
    pub fn new(node: Node, gpus: &[Gpu], workload: &Workload) -> Self {
        let size = Size {
            cpu_millis: node.allocatable().cpu_millis.saturating_sub(node.requested().cpu_millis),
            memory: node.allocatable().memory.saturating_sub(node.requested().memory),
        };
        let room = Room { size, gpus: gpus.iter().map(Gpu::free_part).collect() };
        let parts = workload.families.iter().map(|family| parts_of(family, gpus)).collect();
        let mut assessment = Self { room, parts, waste: 0 };
        assessment.waste = assessment.waste_of(&assessment.room, workload);
        assessment
    }

    pub fn room(&self) -> Room {
        self.room.clone()
    }

    fn waste_of(&self, room: &Room, workload: &Workload) -> i64 {
        let free = room.gpu_left();
        if free == 0 {
            return 0;
        }
        workload.families.iter().zip(&self.parts).map(|(family, parts)| room.waste_for(family, parts, free)).sum()
    }

    pub fn cost_of(&self, demand: &Demand, gpus: &[Gpu], workload: &Workload) -> Cost {
        let mut room = self.room();
        room.size.cpu_millis = room.size.cpu_millis.saturating_sub(demand.cpu_millis);
        room.size.memory = room.size.memory.saturating_sub(demand.memory);
        for alternatives in &demand.requests {
            // A request for other devices takes none of these.
            alternatives.iter().find_map(|request| self.take(&mut room, request, gpus, workload));
        }
        Cost { added_waste: self.waste_of(&room, workload) - self.waste, gpu_left: room.gpu_left() }
    }

    /// Takes the GPUs for a request, each where it adds least waste, and gives their positions. `None` if too few fit.
    pub fn take(&self, room: &mut Room, request: &Request, gpus: &[Gpu], workload: &Workload) -> Option<Vec<usize>> {
        let fits = |position: usize| {
            Some((position, request.part_of(&gpus[position]).filter(|part| *part <= room.gpus[position])?))
        };
        let mut options: Vec<(usize, u32)> = (0..gpus.len()).filter_map(fits).collect();
        if options.len() < request.amounts.count {
            return None;
        }
        let mut taken = Vec::new();
        for _ in 0..request.amounts.count {
            let (position, part) = options.remove(self.best_option(room, &options, workload));
            room.gpus[position] -= part;
            taken.push(position);
        }
        Some(taken)
    }

    fn best_option(&self, room: &mut Room, options: &[(usize, u32)], workload: &Workload) -> usize {
        let are_alike = |one: usize, other: usize| {
            room.gpus[one] == room.gpus[other] && self.parts.iter().all(|parts| parts[one] == parts[other])
        };
        let is_first_of_its_like =
            |at: &usize| !options[..*at].iter().any(|(other, _)| are_alike(options[*at].0, *other));
        let distinct: Vec<usize> = (0..options.len()).filter(is_first_of_its_like).collect();
        if let [only] = distinct[..] {
            return only;
        }
        let cost = |at: &usize| {
            let (position, part) = options[*at];
            room.gpus[position] -= part;
            let cost = Cost { added_waste: self.waste_of(room, workload), gpu_left: room.gpus[position].into() };
            room.gpus[position] += part;
            cost
        };
        distinct.into_iter().min_by_key(cost).unwrap_or(0)
    }
}
