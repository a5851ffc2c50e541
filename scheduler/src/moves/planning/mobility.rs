//! Which pods may move, what each move costs, and which pods move only together.

use std::collections::BTreeMap;
use std::rc::Rc;

use berth_abi::{Hook, Kind, NodeId, Pod, PodId};
use rustc_hash::FxHashMap;

use super::manifests::Manifests;
use super::pins::{exclusion_of, pin_of};
use crate::framework::move_cost::move_cost;
use crate::framework::{self, Cycle, Environment};
use crate::ingest;
use crate::moves::marks::{self, belongs_to_its_node};
use crate::plan::Limits;
use crate::preemption::Budgets;

#[derive(Clone)]
pub(super) enum Standing {
    /// The cost counts in evictions.
    Free { cost: u64 },
    /// The rest of a sentence that starts with the pod.
    Pinned(String),
}

/// The cluster before any move.
pub(super) struct Mobility {
    /// The nodes that take part, by name.
    nodes: Vec<NodeId>,
    /// Why each other node does not.
    exclusions: FxHashMap<NodeId, String>,
    /// Each node's pods by name, without those that go with the node or are leaving anyway.
    tenants: FxHashMap<NodeId, Vec<PodId>>,
    standings: FxHashMap<PodId, Standing>,
    /// For each member of a gang, all its placed members.
    gangs: FxHashMap<PodId, Rc<[PodId]>>,
}

impl Mobility {
    pub fn survey(limits: &Limits, manifests: &Manifests, env: &mut Environment) -> Self {
        let mut mobility = Self::of_nodes(limits, manifests, env);
        let mut budgets = Budgets::default();
        let mut gangs = BTreeMap::<String, Vec<PodId>>::new();
        for (node, pods) in &mobility.tenants {
            for &pod in pods {
                let standing = if mobility.exclusions.contains_key(node) {
                    Standing::Pinned("is on a node that does not take part".into())
                } else {
                    standing_of(pod, limits, manifests, &mut budgets, env)
                };
                mobility.standings.insert(pod, standing);
                if let Some(gang) = marks::gang_of(env.cluster().pod_at(pod)) {
                    gangs.entry(gang).or_default().push(pod);
                }
            }
        }
        for mut members in gangs.into_values() {
            members.sort_by_key(|member| env.cluster().pod_at(*member).name());
            mobility.join(members.into(), &mut budgets, env);
        }
        mobility
    }

    fn of_nodes(limits: &Limits, manifests: &Manifests, env: &Environment) -> Self {
        let mut all = Vec::from_iter(env.cluster().nodes());
        all.sort_by_key(|node| node.name());
        let mut nodes = Vec::new();
        let mut exclusions = FxHashMap::default();
        let mut tenants = FxHashMap::default();
        for node in all {
            match exclusion_of(node, limits, manifests, env) {
                Some(reason) => drop(exclusions.insert(node.id(), reason)),
                None => nodes.push(node.id()),
            }
            let mut pods =
                Vec::from_iter(node.pods().filter(|pod| !belongs_to_its_node(*pod) && !pod.is_terminating()));
            pods.sort_by_key(|pod| (pod.namespace(), pod.name()));
            tenants.insert(node.id(), pods.iter().map(Pod::id).collect());
        }
        Self { nodes, exclusions, tenants, standings: FxHashMap::default(), gangs: FxHashMap::default() }
    }

    /// A gang moves whole or not at all.
    fn join(&mut self, members: Rc<[PodId]>, budgets: &mut Budgets, env: &Environment) {
        let pods = Vec::from_iter(members.iter().map(|member| env.cluster().pod_at(*member)));
        let reason = if members.iter().any(|member| self.cost_of(*member).is_none()) {
            Some("is in a gang that cannot move whole")
        } else if !budgets.could_ever_allow(&pods, env.cluster()) {
            Some("is in a gang that its disruption budget never lets move whole")
        } else {
            None
        };
        for &member in members.iter() {
            if let Some(reason) = reason.filter(|_| self.cost_of(member).is_some()) {
                self.standings.insert(member, Standing::Pinned(reason.into()));
            }
            self.gangs.insert(member, Rc::clone(&members));
        }
    }

    pub fn nodes(&self) -> &[NodeId] {
        &self.nodes
    }

    pub fn exclusions(&self) -> impl Iterator<Item = (NodeId, &str)> {
        self.exclusions.iter().map(|(node, reason)| (*node, reason.as_str()))
    }

    pub fn tenants_of(&self, node: NodeId) -> &[PodId] {
        self.tenants.get(&node).map_or(&[], Vec::as_slice)
    }

    pub fn movable_pods(&self) -> impl Iterator<Item = PodId> {
        self.standings.keys().copied().filter(|pod| self.cost_of(*pod).is_some())
    }

    /// `None` if the pod must stay.
    pub fn cost_of(&self, pod: PodId) -> Option<u64> {
        match self.standings.get(&pod)? {
            Standing::Free { cost } => Some(*cost),
            Standing::Pinned(_) => None,
        }
    }

    pub fn pin_of(&self, pod: PodId) -> Option<&str> {
        match self.standings.get(&pod)? {
            Standing::Free { .. } => None,
            Standing::Pinned(reason) => Some(reason),
        }
    }

    /// The pods that must move if this one does, with itself.
    pub fn with_peers(&self, pod: PodId) -> Vec<PodId> {
        self.gangs.get(&pod).map_or_else(|| vec![pod], |members| members.to_vec())
    }
}

fn standing_of(
    id: PodId,
    limits: &Limits,
    manifests: &Manifests,
    budgets: &mut Budgets,
    env: &mut Environment,
) -> Standing {
    let pod = env.cluster().pod_at(id);
    let is_plain = || !pod.has_resource_claims() && pod.claims().is_empty() && marks::gang_of(pod).is_none();
    if limits.unstarted.contains(pod.uid()) {
        return if is_plain() {
            Standing::Free { cost: 0 }
        } else {
            Standing::Pinned("has only just been placed".into())
        };
    }
    if let Some(reason) = pin_of(pod, limits, manifests, env) {
        return Standing::Pinned(reason);
    }
    if !budgets.could_ever_allow(&[pod], env.cluster()) {
        return Standing::Pinned("has two disruption budgets, or one that never allows its eviction".into());
    }
    match ask_plugins(id, manifests, env) {
        Ok(extra) => Standing::Free { cost: 1 + extra },
        Err(reason) => Standing::Pinned(reason),
    }
}

/// What plugins add to the cost of moving the pod, or why one forbids it.
fn ask_plugins(pod: PodId, manifests: &Manifests, env: &mut Environment) -> Result<u64, String> {
    let Some(profile) = env.profile_of(pod).filter(|profile| !profile.at(Hook::MoveCost).is_empty()).cloned() else {
        return Ok(0);
    };
    let json = manifests.of_pod(env.cluster().pod_at(pod)).filter(|_| profile.reads_pod_document_at(&[Hook::MoveCost]));
    let document = json.map(|json| ingest::document(&Kind::POD.into(), json)).transpose();
    let document = document.map_err(|_| "cannot be read")?.map(Rc::new);
    let mut cycle = Cycle::new(env.ids.next_cycle(), Rc::clone(&profile), pod, document, env.now());
    let cost = framework::run(&mut cycle, env, move_cost);
    framework::end_cycle(cycle, env);
    cost.map_err(|status| {
        let plugin = status.plugin.map_or("Berth", |plugin| profile.plugin_name(plugin));
        format!("is kept by plugin {plugin}: {}", status.message())
    })
}
