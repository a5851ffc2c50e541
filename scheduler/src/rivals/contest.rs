//! Whether one of our pods and some rivals could all be given the same node.
//!
//! The other scheduler's config is unknown, so only the rules that a kubelet or every scheduler applies count. Where
//! that is not enough to tell, the node is contested, which costs only a wait.

use std::collections::BTreeMap;

use berth_abi::{Cluster, Node, NodeSelectorTerm, Pod, Resources, TaintEffect};

use super::classes::Class;
use crate::clashes::{anti_affinities, may_select, share_port, share_volume};

/// So many pods of a class have their labels tried against our pod's anti-affinity. More count as matching.
const MAX_LABEL_CHECKS: usize = 64;

/// What one rival takes from a node.
#[derive(PartialEq)]
pub(super) struct Demand {
    /// Each resource with an amount above zero, `pods` among them.
    amounts: Vec<(String, i64)>,
    needs_devices: bool,
}

impl Demand {
    pub fn of(pod: Pod) -> Self {
        let amounts = requested_amounts(pod.requests()).map(|(name, amount)| (name.into(), amount)).collect();
        Self { amounts, needs_devices: pod.has_resource_claims() }
    }
}

fn requested_amounts<'a>(requests: Resources<'a>) -> impl Iterator<Item = (&'a str, i64)> + Clone {
    let standard = [("cpu", requests.cpu_millis), ("memory", requests.memory), ("pods", 1)];
    let storage = [("ephemeral-storage", requests.ephemeral_storage)];
    let scalars = requests.scalars().iter().map(|amount| (amount.name(), amount.value()));
    standard.into_iter().chain(storage).chain(scalars).filter(|(_, amount)| *amount > 0)
}

/// What our pod has to lose.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Stake {
    /// All that it would take of a node that it has yet to get.
    Room,
    /// The devices that it has just been allocated, and that another scheduler may still take to be free.
    NewDevices,
}

/// Adds up what rivals could take of one node.
pub(super) struct Contest<'a> {
    stake: Stake,
    pod: Pod<'a>,
    node: Node<'a>,
    cluster: Cluster<'a>,
    taken: BTreeMap<&'a str, i64>,
    /// A rival wants something that cannot be shared, whatever the amounts.
    has_clash: bool,
    /// Both schedulers pick the first free device, however many there are.
    has_rival_for_devices: bool,
}

impl<'a> Contest<'a> {
    pub fn new(stake: Stake, pod: Pod<'a>, node: Node<'a>, cluster: Cluster<'a>) -> Self {
        Self { stake, pod, node, cluster, taken: BTreeMap::new(), has_clash: false, has_rival_for_devices: false }
    }

    pub fn add_class(&mut self, class: &Class) {
        let Some(rival) = class.first().map(|first| self.cluster.pod_at(*first)) else { return };
        let amounts = requested_amounts(rival.requests());
        let copies = self.copies_that_fit(amounts.clone(), rival.has_resource_claims()).min(class.len() as i64);
        if copies > 0 && is_allowed_on(rival, self.node) {
            self.take(amounts, copies, rival.has_resource_claims());
            self.has_clash |= share_port(self.pod, rival) || share_volume(self.pod, rival) || self.repels(rival, class);
        }
    }

    /// Counts pods that have yet to be created.
    pub fn add_expected(&mut self, demand: &'a Demand, expected: i64) {
        let amounts = demand.amounts.iter().map(|(name, amount)| (name.as_str(), *amount));
        let copies = self.copies_that_fit(amounts.clone(), demand.needs_devices).min(expected);
        if copies > 0 {
            self.take(amounts, copies, demand.needs_devices);
        }
    }

    /// Whether our pod might collide with the rivals so far.
    pub fn is_contested(&self) -> bool {
        let is_short = |(name, amount): (&str, i64)| {
            self.taken.get(name).is_some_and(|taken| taken.saturating_add(amount) > self.free(name))
        };
        let are_devices_contested = self.has_rival_for_devices && self.pod.has_resource_claims();
        match self.stake {
            Stake::Room => {
                are_devices_contested || self.has_clash || requested_amounts(self.pod.requests()).any(is_short)
            }
            Stake::NewDevices => are_devices_contested,
        }
    }

    fn free(&self, resource: &str) -> i64 {
        self.node.allocatable().get(resource).saturating_sub(self.node.requested().get(resource))
    }

    fn seems_to_have_a_free_device(&self) -> bool {
        self.stake == Stake::NewDevices || self.node.devices().any(|device| device.is_available())
    }

    fn copies_that_fit<'n>(&self, amounts: impl Iterator<Item = (&'n str, i64)>, needs_devices: bool) -> i64 {
        if needs_devices && !self.seems_to_have_a_free_device() {
            return 0;
        }
        amounts.map(|(name, amount)| self.free(name) / amount).min().unwrap_or(0)
    }

    fn take(&mut self, amounts: impl Iterator<Item = (&'a str, i64)>, copies: i64, needs_devices: bool) {
        for (name, amount) in amounts {
            let taken = self.taken.entry(name).or_default();
            *taken = taken.saturating_add(amount.saturating_mul(copies));
        }
        self.has_rival_for_devices |= needs_devices;
    }

    /// Whether our pod or the class has a required anti-affinity to the other. Such rules are alike within a class.
    fn repels(&self, rival: Pod, class: &Class) -> bool {
        let repels_member = |term| {
            class.len() > MAX_LABEL_CHECKS || class.iter().any(|member| may_select(term, self.cluster.pod_at(*member)))
        };
        anti_affinities(rival).any(|term| may_select(term, self.pod)) || anti_affinities(self.pod).any(repels_member)
    }
}

fn is_allowed_on(pod: Pod, node: Node) -> bool {
    let has_labels = pod.node_selector().iter().all(|(key, value)| node.label(key) == Some(value));
    let has_affinity = pod.required_node_affinity().is_none_or(|terms| terms.iter().any(|term| selects(term, node)));
    let mut taints = node.taints().iter().filter(|taint| taint.effect() != TaintEffect::PreferNoSchedule);
    has_labels && has_affinity && taints.all(|taint| pod.tolerates(taint))
}

fn selects(term: &NodeSelectorTerm, node: Node) -> bool {
    term.match_expressions().iter().all(|requirement| requirement.matches(node.labels()))
        && term.match_fields().iter().all(|requirement| requirement.allows(Some(node.name())))
}
