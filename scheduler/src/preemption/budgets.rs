//! Which evictions would violate a PodDisruptionBudget.

use berth_abi::{Cluster, Object, Operator, OwnedSelector, Pod};
use rustc_hash::FxHashMap;

use crate::configuration::BUDGETS;

struct Budget {
    name: String,
    selector: OwnedSelector,
    disruptions_allowed: i64,
    /// How many it would allow with every pod healthy.
    most_disruptions: i64,
    has_disrupted_pods: bool,
}

impl Budget {
    /// A selector that is missing or invalid matches nothing. An empty one matches the whole namespace.
    fn read(object: Object) -> Option<Self> {
        let document = object.document();
        let selector = OwnedSelector::read(document.path("spec.selector")).ok()??;
        let count = |field: &str| document.get("status").get(field).as_i64().unwrap_or(0);
        Some(Self {
            name: object.name().into(),
            selector,
            disruptions_allowed: count("disruptionsAllowed"),
            most_disruptions: count("disruptionsAllowed")
                .max(count("expectedPods").saturating_sub(count("desiredHealthy"))),
            has_disrupted_pods: !document.path("status.disruptedPods").is_null(),
        })
    }

    /// A pod that the API server has already counted as disrupted costs nothing more.
    fn covers(&self, pod: Pod, cluster: Cluster) -> bool {
        let lists_pod = |object: Object| !object.document().path("status.disruptedPods").get(pod.name()).is_null();
        let is_disrupted = || cluster.objects(BUDGETS).get(pod.namespace(), &self.name).is_some_and(lists_pod);
        self.selector.matches(pod.labels()) && !(self.has_disrupted_pods && is_disrupted())
    }
}

/// One namespace's budgets. The indexes hold positions in `budgets`.
#[derive(Default)]
struct Index {
    budgets: Vec<Budget>,
    /// By the key and value of a label that their pods must have.
    by_label: FxHashMap<String, FxHashMap<String, Vec<usize>>>,
    others: Vec<usize>,
}

impl Index {
    fn read(cluster: Cluster, namespace: &str) -> Self {
        let mut index = Self::default();
        for budget in cluster.objects(BUDGETS).in_namespace(namespace).filter_map(Budget::read) {
            index.add(budget);
        }
        index
    }

    fn filed_under(&self, key: &str, value: &str) -> &[usize] {
        self.by_label.get(key).and_then(|by_value| by_value.get(value)).map_or(&[], Vec::as_slice)
    }

    /// Files the budget under the label that it shares with the fewest others.
    fn add(&mut self, budget: Budget) {
        let position = self.budgets.len();
        let required = budget.selector.requirements().iter().filter(|it| it.operator == Operator::In);
        let rarest =
            required.min_by_key(|it| it.values.iter().map(|value| self.filed_under(&it.key, value).len()).max());
        match rarest {
            Some(requirement) => {
                let by_value = self.by_label.entry(requirement.key.clone()).or_default();
                for value in &requirement.values {
                    let positions = by_value.entry(value.clone()).or_default();
                    if positions.last() != Some(&position) {
                        positions.push(position);
                    }
                }
            }
            None => self.others.push(position),
        }
        self.budgets.push(budget);
    }

    fn may_cover(&self, pod: Pod) -> impl Iterator<Item = usize> {
        let by_label = pod.labels().iter().flat_map(|(key, value)| self.filed_under(key, value));
        by_label.chain(&self.others).copied()
    }
}

/// The budgets, as one attempt or plan reads them: a namespace at a time.
#[derive(Default)]
pub(crate) struct Budgets {
    by_namespace: FxHashMap<String, Index>,
}

impl Budgets {
    /// Whether evicting each pod, after those before it, violates a budget.
    pub fn violations(&mut self, pods: &[Pod], cluster: Cluster) -> Vec<bool> {
        let mut evictions = FxHashMap::<(&str, usize), i64>::default();
        let mut violations = Vec::with_capacity(pods.len());
        for pod in pods {
            let index = self.index(pod.namespace(), cluster);
            let mut violates = false;
            for position in index.may_cover(*pod) {
                let budget = &index.budgets[position];
                if budget.covers(*pod, cluster) {
                    let evicted = evictions.entry((pod.namespace(), position)).or_default();
                    *evicted += 1;
                    violates |= *evicted > budget.disruptions_allowed;
                }
            }
            violations.push(violates);
        }
        violations
    }

    /// Whether the Eviction API would evict these pods of one namespace together, once all pods are healthy. It refuses a
    /// pod that has two budgets.
    pub fn could_ever_allow(&mut self, pods: &[Pod], cluster: Cluster) -> bool {
        let Some(first) = pods.first() else { return true };
        let index = self.index(first.namespace(), cluster);
        let mut evictions = FxHashMap::<usize, i64>::default();
        for pod in pods {
            let mut covering =
                index.may_cover(*pod).filter(|position| index.budgets[*position].selector.matches(pod.labels()));
            let Some(position) = covering.next() else { continue };
            let evicted = evictions.entry(position).or_default();
            *evicted += 1;
            if covering.next().is_some() || *evicted > index.budgets[position].most_disruptions {
                return false;
            }
        }
        true
    }

    /// Counts a pod as evicted.
    pub fn spend(&mut self, pod: Pod, cluster: Cluster) {
        let positions = Vec::from_iter(self.index(pod.namespace(), cluster).may_cover(pod));
        let Some(index) = self.by_namespace.get_mut(pod.namespace()) else { return };
        for position in positions {
            let budget = &mut index.budgets[position];
            budget.disruptions_allowed = budget.disruptions_allowed.saturating_sub(budget.covers(pod, cluster).into());
        }
    }

    fn index(&mut self, namespace: &str, cluster: Cluster) -> &Index {
        if !self.by_namespace.contains_key(namespace) {
            self.by_namespace.insert(namespace.into(), Index::read(cluster, namespace));
        }
        &self.by_namespace[namespace]
    }
}
