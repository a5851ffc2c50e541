//! Which disruption budgets would keep the removed nodes from being drained.

use std::collections::{BTreeSet, HashMap};

use anyhow::Result;
use berth_abi::OwnedSelector;
use berth_objects::Document;
use serde_json::Value;

use super::changes::Displaced;
use super::outcomes::Outcomes;
use crate::read::Manifest;
use crate::read::json::items;
use crate::report::BlockingBudget;

struct Budget {
    name: String,
    selector: OwnedSelector,
    allowed: u64,
    lets_unready_pods_go: bool,
    /// The pods that the drain must evict.
    pods: usize,
    /// Those of them whose replacement never runs, so that the budget never recovers.
    lost: u64,
    /// The other budgets of those pods.
    overlaps: BTreeSet<String>,
}

impl Budget {
    fn read(manifest: &Manifest) -> Result<Option<Self>> {
        let Value::Object(tree) = manifest.tree()? else { return Ok(None) };
        let [spec, status] = ["spec", "status"].map(|key| tree.get(key).unwrap_or(&Value::Null));
        let selector = Document::parse(&spec["selector"].to_string())?;
        let Ok(Some(selector)) = OwnedSelector::read(selector.value()) else { return Ok(None) };
        let [current, desired] = ["currentHealthy", "desiredHealthy"].map(|key| status[key].as_u64().unwrap_or(0));
        let is_healthy = current >= desired && desired > 0;
        Ok(Some(Self {
            name: format!("{}/{}", manifest.namespace, manifest.name),
            selector,
            allowed: status["disruptionsAllowed"].as_u64().unwrap_or(0),
            lets_unready_pods_go: is_healthy || spec["unhealthyPodEvictionPolicy"] == "AlwaysAllow",
            pods: 0,
            lost: 0,
            overlaps: BTreeSet::new(),
        }))
    }

    fn into_blocker(self) -> Option<BlockingBudget> {
        let reason = if let Some(other) = self.overlaps.first() {
            format!("{other} covers a pod too, and no pod with two budgets can be evicted")
        } else if self.pods > 0 && self.allowed == 0 {
            "it allows no disruption".into()
        } else if self.lost > self.allowed {
            format!("{} of its pods get no replacement that runs, and it allows {}", self.lost, self.allowed)
        } else {
            return None;
        };
        Some(BlockingBudget { name: self.name, pods: self.pods, reason })
    }
}

fn is_unready(pod: &Value) -> bool {
    items(&pod["status"]["conditions"])
        .iter()
        .any(|condition| condition["type"] == "Ready" && condition["status"] != "True")
}

/// `drained` are the pods of the removed nodes, and `outcomes` says where they have gone.
pub fn blocking_budgets(
    manifests: &[Manifest],
    drained: &[&Displaced],
    outcomes: &Outcomes,
) -> Result<Vec<BlockingBudget>> {
    let mut by_namespace = HashMap::<&str, Vec<Budget>>::new();
    for manifest in manifests.iter().filter(|it| it.api_version == "policy/v1" && it.kind == "PodDisruptionBudget") {
        by_namespace.entry(&manifest.namespace).or_default().extend(Budget::read(manifest)?);
    }
    for displaced in drained {
        let manifest = &manifests[displaced.position];
        let Some(budgets) = by_namespace.get_mut(&*manifest.namespace) else { continue };
        let pod = manifest.tree()?;
        let covers = |budget: &&mut Budget| budget.selector.matches_by(|key| pod["metadata"]["labels"][key].as_str());
        let covering = Vec::from_iter(budgets.iter_mut().filter(covers));
        let names = Vec::from_iter(covering.iter().map(|budget| budget.name.clone()));
        let is_replaced = displaced.has_controller && outcomes.get(&displaced.uid).is_some_and(|it| it.node.is_some());
        for budget in covering {
            budget.overlaps.extend(names.iter().filter(|name| **name != budget.name).cloned());
            if !(is_unready(&pod) && budget.lets_unready_pods_go) {
                budget.pods += 1;
                budget.lost += u64::from(!is_replaced);
            }
        }
    }
    let mut blockers = Vec::from_iter(by_namespace.into_values().flatten().filter_map(Budget::into_blocker));
    blockers.sort_by(|one, other| one.name.cmp(&other.name));
    Ok(blockers)
}
