//! NodeResourcesBalancedAllocation.

use std::cell::OnceCell;

use berth_sdk::{Cycle, Events, MAX_NODE_SCORE, Node, Nodes, Plugin, Reuse, Signature, Status, plugin};
use serde::Deserialize;

use super::resource::{Resource, ResourceSpec, ScoredRequest, with_defaults};
use crate::args::nullable;
use crate::arithmetic::truncate;

/// From this Kubernetes version on, the score is the change in balance, and not the balance that results.
const SCORES_THE_CHANGE_FROM: u32 = 36;

/// Prefers the nodes on which the pod would leave each resource about equally used.
pub struct NodeResourcesBalancedAllocation {
    resources: Vec<Resource>,
    is_cpu_and_memory: bool,
}

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Args {
    #[serde(deserialize_with = "nullable")]
    resources: Vec<ResourceSpec>,
}

#[inline]
fn fraction(used: i64, capacity: i64) -> f64 {
    used.min(capacity) as f64 / capacity as f64
}

/// Whether a node's use counts the pod that is being placed.
#[derive(Clone, Copy, PartialEq)]
enum Use {
    WithPod,
    WithoutPod,
}

impl Use {
    #[inline]
    fn added(self, request: i64) -> i64 {
        if self == Self::WithPod { request } else { 0 }
    }
}

impl NodeResourcesBalancedAllocation {
    /// Empty if the pod asks for none of the resources.
    fn requests(&self, cycle: &Cycle) -> Vec<ScoredRequest> {
        let request =
            |resource: &Resource| ScoredRequest::new(cycle, resource.name(), resource.of(cycle.pod().requests()));
        let requests = Vec::from_iter(self.resources.iter().map(request));
        if requests.iter().all(|request| request.amount() == 0) { Vec::new() } else { requests }
    }

    /// From 50, for one resource full and another unused, to 100.
    #[inline(always)]
    fn balance(&self, requests: &[ScoredRequest], node: Node, counted: Use) -> i64 {
        let (requested, allocatable) = (node.requested(), node.allocatable());
        let deviation = match requests {
            [cpu, memory] if self.is_cpu_and_memory && allocatable.cpu_millis > 0 && allocatable.memory > 0 => {
                let cpu =
                    fraction(requested.cpu_millis.saturating_add(counted.added(cpu.amount())), allocatable.cpu_millis);
                let memory =
                    fraction(requested.memory.saturating_add(counted.added(memory.amount())), allocatable.memory);
                (cpu - memory).abs() / 2.0
            }
            requests => self.deviation(requests, node, counted),
        };
        truncate((1.0 - deviation) * MAX_NODE_SCORE as f64)
    }

    /// The standard deviation of the fractions used, in kube-scheduler's order of operations.
    #[inline(never)]
    fn deviation(&self, requests: &[ScoredRequest], node: Node, counted: Use) -> f64 {
        let usage = self.resources.iter().zip(requests).map(|(resource, request)| {
            let (with_pod, capacity) = request.usage(resource, node);
            (with_pod - request.amount() + counted.added(request.amount()), capacity)
        });
        let fractions = usage.filter(|(_, capacity)| *capacity > 0).map(|(used, capacity)| fraction(used, capacity));
        let (count, sum) = fractions.clone().fold((0, 0.0), |(count, sum), each| (count + 1, sum + each));
        match count {
            0 | 1 => 0.0,
            2 => fractions.reduce(|a, b| (a - b).abs() / 2.0).unwrap_or(0.0),
            _ => {
                let mean = sum / f64::from(count);
                (fractions.map(|each| (each - mean) * (each - mean)).sum::<f64>() / f64::from(count)).sqrt()
            }
        }
    }
}

#[plugin(library)]
impl Plugin for NodeResourcesBalancedAllocation {
    type Config = Args;
    /// The pod's requests. Filled on first use, since a profile may leave PreScore out.
    type State = OnceCell<Vec<ScoredRequest>>;
    const EVENTS: Events = Events::empty();

    fn new(args: Args) -> Result<Self, String> {
        let mut resources = Vec::new();
        for (at, ResourceSpec { name, weight }) in with_defaults(args.resources).into_iter().enumerate() {
            if weight != 1 {
                return Err(format!("resources[{at}].weight: it must be 1, not {weight}"));
            }
            if resources.contains(&Resource::new(&name)) {
                return Err(format!("resources[{at}].name: {name:?} is listed twice"));
            }
            resources.push(Resource::new(&name));
        }
        Ok(Self { is_cpu_and_memory: resources == [Resource::Cpu, Resource::Memory], resources })
    }

    fn sign(&self, cycle: &Cycle, state: &mut Self::State, signature: &mut Signature) -> Reuse {
        signature.add(state.get_or_init(|| self.requests(cycle)));
        Reuse::PerNode
    }

    fn pre_score(&self, cycle: &Cycle, state: &mut Self::State, _: Nodes) -> Status {
        if state.get_or_init(|| self.requests(cycle)).is_empty() { Status::SKIP } else { Status::SUCCESS }
    }

    #[inline]
    fn score(&self, cycle: &Cycle, state: &Self::State, node: Node) -> Result<i64, Status> {
        let requests = state.get_or_init(|| self.requests(cycle));
        if requests.is_empty() {
            return Ok(0);
        }
        let balance = self.balance(requests, node, Use::WithPod);
        if !cycle.cluster().is_at_least(SCORES_THE_CHANGE_FROM) {
            return Ok(balance);
        }
        // No change scores 75.
        let change = balance - self.balance(requests, node, Use::WithoutPod);
        Ok(MAX_NODE_SCORE / 2 + (MAX_NODE_SCORE / 2 + change) / 2)
    }
}
