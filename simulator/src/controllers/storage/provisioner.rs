//! The volume that a class's provisioner makes for a claim.

use berth_abi::Node;
use berth_objects::BuiltIn;
use berth_scheduler::Scheduler;
use serde_json::{Value, json};

use super::{capacity, store};
use crate::read::json::{items, set, text};

/// These make a folder on one node, and are no CSI drivers, so no CSINode says so.
const LOCAL_PROVISIONERS: [&str; 2] = ["rancher.io/local-path", "openebs.io/local"];
const ZONAL_PROVISIONERS: [&str; 6] = [
    "ebs.csi.aws.com",
    "disk.csi.azure.com",
    "pd.csi.storage.gke.io",
    "kubernetes.io/aws-ebs",
    "kubernetes.io/azure-disk",
    "kubernetes.io/gce-pd",
];

/// A provisioner also leaves alone a claim that has a selector.
pub fn serves(class: &Value, claim: &Value) -> bool {
    !["", "kubernetes.io/no-provisioner"].contains(&text(&class["provisioner"]))
        && claim["spec"].get("selector").is_none()
}

fn allowed_terms(class: &Value) -> impl Iterator<Item = &[Value]> {
    items(&class["allowedTopologies"]).iter().map(|term| items(&term["matchLabelExpressions"]))
}

/// The labels that the nodes which reach a volume have in common.
fn topology_keys(scheduler: &Scheduler, class: &Value, node: &str) -> Vec<String> {
    let provisioner = text(&class["provisioner"]);
    let csi_node = store::get(scheduler, BuiltIn::CSINode, "", node).unwrap_or_default();
    if let Some(driver) = items(&csi_node["spec"]["drivers"]).iter().find(|driver| driver["name"] == provisioner) {
        items(&driver["topologyKeys"]).iter().map(|key| text(key).into()).collect()
    } else if let Some(keys) = capacity::topology_keys(scheduler, class, node) {
        keys
    } else if LOCAL_PROVISIONERS.contains(&provisioner) {
        vec!["kubernetes.io/hostname".into()]
    } else if ZONAL_PROVISIONERS.contains(&provisioner) {
        vec!["topology.kubernetes.io/zone".into()]
    } else {
        allowed_terms(class).take(1).flatten().map(|expression| text(&expression["key"]).into()).collect()
    }
}

fn terms_near(scheduler: &Scheduler, class: &Value, node: Node) -> Vec<Value> {
    let keys = topology_keys(scheduler, class, node.name());
    let same = |key: &String| Some(json!({"key": key, "operator": "In", "values": [node.label(key)?]}));
    let expressions = Vec::from_iter(keys.iter().filter_map(same));
    Vec::from_iter((!expressions.is_empty()).then(|| json!({"matchExpressions": expressions})))
}

fn terms_allowed(class: &Value) -> Vec<Value> {
    let among = |it: &Value| json!({"key": it["key"], "operator": "In", "values": it["values"]});
    allowed_terms(class).map(|term| json!({"matchExpressions": Vec::from_iter(term.iter().map(among))})).collect()
}

/// Without a node, the volume is taken to be wherever its class allows.
pub fn volume_for(scheduler: &Scheduler, claim: &Value, class: &Value, node: Option<&str>) -> Value {
    let metadata = &claim["metadata"];
    let spec = &claim["spec"];
    let name = format!("pvc-{}.{}", text(&metadata["namespace"]), text(&metadata["name"]));
    let mut volume = json!({
        "apiVersion": "v1",
        "kind": "PersistentVolume",
        "metadata": {"name": name},
        "spec": {
            "accessModes": spec["accessModes"],
            "capacity": {"storage": spec["resources"]["requests"]["storage"]},
            "csi": {"driver": class["provisioner"], "volumeHandle": name},
            "storageClassName": class["metadata"]["name"],
            "volumeMode": spec["volumeMode"],
        },
    });
    let terms = match node.and_then(|name| scheduler.cluster().node(name)) {
        Some(node) => terms_near(scheduler, class, node),
        None => terms_allowed(class),
    };
    if !terms.is_empty() {
        set(&mut volume, &["spec", "nodeAffinity", "required"], "nodeSelectorTerms", terms);
    }
    volume
}
