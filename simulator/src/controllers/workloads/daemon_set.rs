//! Which nodes a DaemonSet's pods go to.

use anyhow::{Context, Result};
use berth_abi::OwnedNodeSelectorTerm;
use berth_abi::raw::tolerates_value;
use serde_json::{Value, json};

use crate::read::json::{self, items, set, text};

const REQUIRED: &str = "requiredDuringSchedulingIgnoredDuringExecution";

/// Adds the tolerations with which a DaemonSet's pods run on nodes in trouble.
pub fn tolerate_trouble(pod: &mut Value) {
    let mut troubles = vec![("not-ready", "NoExecute"), ("unreachable", "NoExecute")];
    troubles.extend(["disk-pressure", "memory-pressure", "pid-pressure", "unschedulable"].map(|it| (it, "NoSchedule")));
    if pod["spec"]["hostNetwork"] == true {
        troubles.push(("network-unavailable", "NoSchedule"));
    }
    let Some(tolerations) = json::list(pod, &["spec"], "tolerations") else { return };
    for (trouble, effect) in troubles {
        tolerations
            .push(json!({"key": format!("node.kubernetes.io/{trouble}"), "operator": "Exists", "effect": effect}));
    }
}

/// The controller looks at labels and taints, and leaves room and ports to the scheduler.
pub fn suitable_nodes<'a>(pod: &Value, nodes: &'a [Value]) -> Result<Vec<&'a str>> {
    let spec = &pod["spec"];
    let terms = &spec["affinity"]["nodeAffinity"][REQUIRED]["nodeSelectorTerms"];
    let terms: Option<Vec<OwnedNodeSelectorTerm>> = json::typed(terms).context("pod template: nodeSelectorTerms")?;
    let is_suitable = |node: &&Value| {
        let metadata = &node["metadata"];
        let label = |key: &str| metadata["labels"][key].as_str();
        let mut selector = spec["nodeSelector"].as_object().into_iter().flatten();
        let mut taints = items(&node["spec"]["taints"]).iter().filter(|taint| taint["effect"] != "PreferNoSchedule");
        spec.get("nodeName").is_none_or(|name| *name == "" || *name == metadata["name"])
            && selector.all(|(key, value)| metadata["labels"][key] == *value)
            && terms
                .as_ref()
                .is_none_or(|terms| terms.iter().any(|term| term.matches_by(text(&metadata["name"]), label)))
            && taints.all(|taint| items(&spec["tolerations"]).iter().any(|it| tolerates(it, taint)))
    };
    Ok(nodes.iter().filter(is_suitable).map(|node| text(&node["metadata"]["name"])).collect())
}

fn tolerates(toleration: &Value, taint: &Value) -> bool {
    let covers = |field: &str| ["", text(&taint[field])].contains(&text(&toleration[field]));
    let compares = |sign: &str| tolerates_value(&[sign, text(&toleration["value"])].concat(), text(&taint["value"]));
    let has_value = match text(&toleration["operator"]) {
        "Exists" => true,
        "Gt" => compares(">"),
        "Lt" => compares("<"),
        _ => compares(""),
    };
    covers("key") && covers("effect") && has_value
}

/// Lets the pod go to this node alone.
pub fn pin(pod: &mut Value, node: &str) {
    let term = OwnedNodeSelectorTerm::of_node(node);
    set(pod, &["spec", "affinity", "nodeAffinity"], REQUIRED, json!({"nodeSelectorTerms": [term]}));
}

/// The node that the pod is on, or is pinned to.
pub fn node_of(pod: &Value) -> Option<&str> {
    let term = &pod["spec"]["affinity"]["nodeAffinity"][REQUIRED]["nodeSelectorTerms"][0];
    pod["spec"]["nodeName"].as_str().or(term["matchFields"][0]["values"][0].as_str())
}
