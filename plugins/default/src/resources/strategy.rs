//! NodeResourcesFit's scoring strategies.

use berth_sdk::{ContainerKind, Cycle, Node, Pod};
use serde::Deserialize;

use super::resource::{Resource, ResourceSpec, ScoredRequest, amount, with_defaults};
use crate::args::{check_range, nullable};
use crate::arithmetic::{percent, quotient};
use crate::shape::{Point, tabulate};

#[derive(Default, Deserialize)]
#[serde(deny_unknown_fields, rename_all = "camelCase")]
pub struct StrategyArgs {
    r#type: Type,
    #[serde(default, deserialize_with = "nullable")]
    resources: Vec<ResourceSpec>,
    requested_to_capacity_ratio: Option<Ratio>,
}

#[derive(Clone, Copy, Default, Deserialize, PartialEq)]
enum Type {
    #[default]
    LeastAllocated,
    MostAllocated,
    RequestedToCapacityRatio,
}

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
struct Ratio {
    #[serde(deserialize_with = "nullable")]
    shape: Vec<Point>,
}

pub struct Strategy {
    r#type: Type,
    shape: Vec<i64>,
    /// CPU and memory stand apart from the other resources, so that the usual case has no loop.
    cpu_weight: i64,
    memory_weight: i64,
    others: Vec<(ResourceSpec, Resource)>,
}

/// What the pod asks of each resource of a [`Strategy`].
#[derive(Clone, Hash)]
pub struct Requests {
    cpu: i64,
    memory: i64,
    others: Vec<ScoredRequest>,
}

/// The pod's request as this plugin scores it: kube-scheduler 1.34 leaves pod-level resources out
/// here, though not in Filter. A container that does not name the resource counts as `default`.
fn scored_request(pod: Pod, name: &str, default: i64) -> i64 {
    let (mut running, mut init_peak) = (0_i64, 0);
    for container in pod.containers() {
        let with_it = running.saturating_add(amount(container.requests(), name).unwrap_or(default));
        match container.kind() {
            ContainerKind::Init => init_peak = init_peak.max(with_it),
            _ => running = with_it,
        }
    }
    let sum = running.max(init_peak).saturating_add(amount(pod.overhead(), name).unwrap_or(0));
    // Fractions of a byte, as in 0.3Gi, were rounded up for each term of this sum, but are due only once.
    let total = pod.non_zero_requests().get(name);
    let is_rounding = (0..=pod.containers().len() as i64).contains(&sum.saturating_sub(total));
    if is_rounding && matches!(name, "memory" | "ephemeral-storage") { total } else { sum }
}

impl Strategy {
    pub fn new(args: StrategyArgs) -> Result<Self, String> {
        let shape = match args.requested_to_capacity_ratio {
            None if args.r#type != Type::RequestedToCapacityRatio => Vec::new(),
            ratio => tabulate("scoringStrategy.requestedToCapacityRatio.shape", &ratio.unwrap_or_default().shape)?,
        };
        let mut strategy = Self { r#type: args.r#type, shape, cpu_weight: 0, memory_weight: 0, others: Vec::new() };
        for (at, spec) in with_defaults(args.resources).into_iter().enumerate() {
            check_range(format_args!("scoringStrategy.resources[{at}].weight"), spec.weight, 1..=100)?;
            match Resource::new(&spec.name) {
                Resource::Cpu => strategy.cpu_weight += spec.weight,
                Resource::Memory => strategy.memory_weight += spec.weight,
                resource => strategy.others.push((spec, resource)),
            }
        }
        Ok(strategy)
    }

    pub fn requests(&self, cycle: &Cycle) -> Requests {
        let pod = cycle.pod();
        let other = |name: &str| ScoredRequest::new(cycle, name, scored_request(pod, name, 0));
        Requests {
            cpu: scored_request(pod, "cpu", 100),
            memory: scored_request(pod, "memory", 200 << 20),
            others: self.others.iter().map(|(spec, _)| other(&spec.name)).collect(),
        }
    }

    /// One resource's weighted score, and the weight that it adds to the mean.
    #[inline]
    fn weigh(&self, used: i64, capacity: i64, weight: i64) -> (i64, i64) {
        if capacity <= 0 {
            return (0, 0);
        }
        let used = used.clamp(0, capacity);
        let score = match self.r#type {
            Type::LeastAllocated => percent(capacity - used, capacity),
            Type::MostAllocated => percent(used, capacity),
            Type::RequestedToCapacityRatio => match self.shape.get(percent(used, capacity) as usize) {
                None | Some(0) => return (0, 0),
                Some(score) => *score,
            },
        };
        (score * weight, weight)
    }

    #[inline(never)]
    fn weigh_others(&self, requests: &Requests, node: Node) -> (i64, i64) {
        self.others.iter().zip(&requests.others).fold((0, 0), |sum, ((spec, resource), request)| {
            let (used, capacity) = request.usage(resource, node);
            let (score, weight) = self.weigh(used, capacity, spec.weight);
            (sum.0 + score, sum.1 + weight)
        })
    }

    #[inline]
    pub fn score(&self, requests: &Requests, node: Node) -> i64 {
        let (used, allocatable) = (node.non_zero_requested(), node.allocatable());
        let cpu = self.weigh(used.cpu_millis.saturating_add(requests.cpu), allocatable.cpu_millis, self.cpu_weight);
        let memory = self.weigh(used.memory.saturating_add(requests.memory), allocatable.memory, self.memory_weight);
        let others = if self.others.is_empty() { (0, 0) } else { self.weigh_others(requests, node) };
        let (sum, weights) = (cpu.0 + memory.0 + others.0, cpu.1 + memory.1 + others.1);
        match weights {
            0 => 0,
            // This strategy alone rounds to the nearest.
            _ if self.r#type == Type::RequestedToCapacityRatio => quotient(2 * sum + weights, 2 * weights),
            2 => sum >> 1,
            _ => quotient(sum, weights),
        }
    }
}
