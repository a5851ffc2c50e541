//! Which evictions would violate a PodDisruptionBudget.

use berth_abi::{Cluster, Object, OwnedSelector, Pod};

use crate::configuration::BUDGETS;

struct Budget<'a> {
    object: Object<'a>,
    selector: OwnedSelector,
    disruptions_allowed: i64,
}

impl<'a> Budget<'a> {
    /// In preemption, a selector that is empty or invalid matches nothing.
    fn read(object: Object<'a>) -> Option<Self> {
        let selector = OwnedSelector::read(object.document().path("spec.selector")).ok()??;
        let disruptions_allowed = object.document().path("status.disruptionsAllowed").as_i64().unwrap_or(0);
        (!selector.is_empty()).then_some(Self { object, selector, disruptions_allowed })
    }

    /// A pod that the API server has already counted as disrupted costs nothing more.
    fn covers(&self, pod: Pod) -> bool {
        self.object.namespace() == pod.namespace()
            && !pod.labels().is_empty()
            && self.selector.matches(pod.labels())
            && self.object.document().path("status.disruptedPods").get(pod.name()).is_null()
    }
}

/// What is left of the budgets as pods are evicted one after another.
pub(super) struct Budgets<'a> {
    cluster: Cluster<'a>,
    /// Those whose budgets have been read.
    namespaces: Vec<&'a str>,
    budgets: Vec<Budget<'a>>,
}

impl<'a> Budgets<'a> {
    pub fn new(cluster: Cluster<'a>) -> Self {
        Self { cluster, namespaces: Vec::new(), budgets: Vec::new() }
    }

    /// Counts the pod's eviction, and tells whether it violates a budget.
    pub fn evict(&mut self, pod: Pod<'a>) -> bool {
        if !self.namespaces.contains(&pod.namespace()) {
            self.namespaces.push(pod.namespace());
            let objects = self.cluster.objects(BUDGETS).in_namespace(pod.namespace());
            self.budgets.extend(objects.filter_map(Budget::read));
        }
        let mut violates = false;
        for budget in self.budgets.iter_mut().filter(|budget| budget.covers(pod)) {
            budget.disruptions_allowed = budget.disruptions_allowed.saturating_sub(1);
            violates |= budget.disruptions_allowed < 0;
        }
        violates
    }
}
