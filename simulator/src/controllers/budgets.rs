//! The status that the disruption controller gives a new PodDisruptionBudget.

use std::collections::{HashMap, HashSet};

use anyhow::{Context, Result};
use berth_abi::OwnedSelector;
use berth_objects::Document;
use serde::Deserialize;
use serde_json::Value;

use super::workloads::Share;
use crate::read::Manifest;
use crate::read::json::{self, items};

#[derive(Deserialize)]
struct Budget {
    #[serde(default)]
    spec: Spec,
}

#[derive(Deserialize, Default)]
#[serde(default, rename_all = "camelCase", expecting = "a mapping")]
struct Spec {
    min_available: Option<Share>,
    max_unavailable: Option<Share>,
    selector: Value,
}

struct CountedPod {
    labels: Value,
    is_healthy: bool,
    has_controller: bool,
}

pub fn count_disruptions(manifests: &mut [Manifest]) -> Result<()> {
    let mut budgets = Vec::new();
    for (position, manifest) in manifests.iter().enumerate() {
        if manifest.api_version == "policy/v1" && manifest.kind == "PodDisruptionBudget" {
            let tree = manifest.tree()?;
            if tree["status"].get("disruptionsAllowed").is_none() || is_unobserved(&tree) {
                budgets.push((position, tree));
            }
        }
    }
    let namespaces = HashSet::from_iter(budgets.iter().map(|(position, _)| manifests[*position].namespace.clone()));
    let pods = pods_by_namespace(manifests, &namespaces)?;
    for (position, mut tree) in budgets {
        let manifest = &mut manifests[position];
        let pods = pods.get(&manifest.namespace).map_or(&[][..], Vec::as_slice);
        let Health { current, desired } = health_of(&tree, pods).with_context(|| manifest.origin.clone())?;
        json::set(&mut tree, &["status"], "currentHealthy", current);
        json::set(&mut tree, &["status"], "desiredHealthy", desired);
        json::set(&mut tree, &["status"], "disruptionsAllowed", current.saturating_sub(desired));
        manifest.json = json::compact(&tree);
    }
    Ok(())
}

/// `kubectl create --dry-run` prints a status of zeros, which no controller wrote.
fn is_unobserved(budget: &Value) -> bool {
    budget["metadata"].get("uid").is_none() && budget["status"]["expectedPods"] == 0
}

fn pods_by_namespace(manifests: &[Manifest], wanted: &HashSet<String>) -> Result<HashMap<String, Vec<CountedPod>>> {
    let mut pods = HashMap::<_, Vec<_>>::new();
    for manifest in manifests.iter().filter(|it| it.is_core("Pod") && wanted.contains(&it.namespace)) {
        let pod = manifest.tree()?;
        if json::has_finished(&pod) {
            continue;
        }
        let ready = items(&pod["status"]["conditions"]).iter().find(|condition| condition["type"] == "Ready");
        let is_ready = ready.map_or(pod["spec"].get("nodeName").is_some(), |ready| ready["status"] == "True");
        pods.entry(manifest.namespace.clone()).or_default().push(CountedPod {
            labels: pod["metadata"]["labels"].clone(),
            is_healthy: is_ready && pod["metadata"].get("deletionTimestamp").is_none(),
            has_controller: items(&pod["metadata"]["ownerReferences"]).iter().any(|it| it["controller"] == true),
        });
    }
    Ok(pods)
}

/// How many healthy pods a budget has, and needs.
#[derive(Default)]
struct Health {
    current: usize,
    desired: usize,
}

fn health_of(budget: &Value, pods: &[CountedPod]) -> Result<Health> {
    let Budget { spec } = json::typed(budget)?;
    let selector = Document::parse(&spec.selector.to_string())?;
    // Preemption ignores a budget whose selector is invalid.
    let Ok(Some(selector)) = OwnedSelector::read(selector.value()) else { return Ok(Health::default()) };
    let pods = Vec::from_iter(pods.iter().filter(|pod| selector.matches_by(|key| pod.labels[key].as_str())));
    let healthy = pods.iter().filter(|pod| pod.is_healthy).count();
    // A percentage, and `maxUnavailable`, count against the replicas of the pods' controllers.
    let replicas = pods.iter().filter(|pod| pod.has_controller).count();
    let needed = match spec {
        Spec { max_unavailable: Some(most), .. } if replicas > 0 => replicas.saturating_sub(most.rounded_up(replicas)),
        Spec { min_available: Some(Share::Pods(least)), .. } => least,
        Spec { min_available: Some(least), .. } if replicas > 0 => least.rounded_up(replicas),
        _ => healthy,
    };
    Ok(Health { current: healthy, desired: needed })
}
