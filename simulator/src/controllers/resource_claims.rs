//! The ResourceClaims that the controller makes from templates, for a pod or for its PodGroup.

use std::collections::HashMap;

use anyhow::Result;
use berth_devices::api::is_pod_group;
use berth_objects::BuiltIn;
use serde_json::{Value, json};

use super::names::Names;
use crate::read::json::{default_all, items, list, set, text};
use crate::read::key::Key;
use crate::read::object::Object;

const TEMPLATE: &str = BuiltIn::ResourceClaimTemplate.name();
const CLAIM: &str = BuiltIn::ResourceClaim.name();
const POD_GROUP: &str = "PodGroup";

#[derive(Clone)]
pub struct ClaimTemplates {
    /// Each template's `spec`.
    specs: HashMap<Key, Value>,
    /// Each PodGroup, whose status names the claims that have been made for it.
    pod_groups: HashMap<Key, Value>,
}

impl ClaimTemplates {
    pub fn new(objects: &[Object]) -> Result<Self> {
        let mut templates = Self { specs: HashMap::new(), pod_groups: HashMap::new() };
        for object in objects {
            if object.is(BuiltIn::ResourceClaimTemplate) {
                templates.specs.insert(object.key(), object.tree()?["spec"].take());
            } else if is_pod_group(object.api_version(), object.kind()) {
                templates.pod_groups.insert(Key::new(POD_GROUP, object.namespace(), object.name()), object.tree()?);
            }
        }
        Ok(templates)
    }

    pub fn is_empty(&self) -> bool {
        self.specs.is_empty()
    }

    /// Makes the claims that a pod with no node lacks, and names them in its status. Any other object gets none.
    pub fn make_claims(&mut self, pod: &mut Value, names: &mut Names) -> Vec<Value> {
        if pod["apiVersion"] != "v1" || pod["kind"] != "Pod" || !text(&pod["spec"]["nodeName"]).is_empty() {
            return Vec::new();
        }
        let mut claims = Vec::new();
        for entry in items(&pod["spec"]["resourceClaims"]).to_vec() {
            let namespace = text(&pod["metadata"]["namespace"]);
            let template = self.specs.get(&Key::new(TEMPLATE, namespace, text(&entry["resourceClaimTemplateName"])));
            let Some(template) = template.filter(|_| status_of(pod, &entry).is_none()) else { continue };

            let group_name = text(&pod["spec"]["schedulingGroup"]["podGroupName"]);
            let group = self.pod_groups.get_mut(&Key::new(POD_GROUP, namespace, group_name));
            let Some(group) = group.filter(|group| items(&group["spec"]["resourceClaims"]).contains(&entry)) else {
                claims.push(make_claim(pod, &entry, template, names));
                continue;
            };
            if status_of(group, &entry).is_none() {
                claims.push(make_claim(group, &entry, template, names));
            }
            if let Some(status) = status_of(group, &entry) {
                add_status(pod, status.clone());
            }
        }
        claims
    }
}

/// What names the claim that was made for an entry of `spec.resourceClaims`.
fn status_of<'a>(owner: &'a Value, entry: &Value) -> Option<&'a Value> {
    items(&owner["status"]["resourceClaimStatuses"]).iter().find(|status| status["name"] == entry["name"])
}

fn add_status(owner: &mut Value, status: Value) {
    if let Some(statuses) = list(owner, &["status"], "resourceClaimStatuses") {
        statuses.push(status);
    }
}

/// Makes the claim, and names it in the owner's status.
fn make_claim(owner: &mut Value, entry: &Value, template: &Value, names: &mut Names) -> Value {
    let namespace = text(&owner["metadata"]["namespace"]);
    let stem = format!("{}-{}", text(&owner["metadata"]["name"]), text(&entry["name"]));
    let is_free = names.take(CLAIM, namespace, &stem);
    let name = if is_free { stem } else { names.generate(CLAIM, namespace, &format!("{stem}-")) };

    let metadata = json!({"namespace": namespace, "name": name, "ownerReferences": [reference_to(owner)]});
    let mut claim = json!({"apiVersion": "resource.k8s.io/v1", "kind": CLAIM, "metadata": metadata});
    for key in ["labels", "annotations"] {
        default_all(&mut claim, &["metadata", key], &template["metadata"][key]);
    }
    set(&mut claim, &["metadata", "annotations"], "resource.kubernetes.io/pod-claim-name", text(&entry["name"]));
    default_all(&mut claim, &["spec"], &template["spec"]);

    add_status(owner, json!({"name": entry["name"], "resourceClaimName": name}));
    claim
}

fn reference_to(owner: &Value) -> Value {
    let metadata = &owner["metadata"];
    let name = text(&metadata["name"]);
    // The scheduler knows a pod that has no UID by its name.
    let uid = metadata["uid"].as_str().map_or_else(|| format!("{}/{name}", text(&metadata["namespace"])), String::from);
    json!({"apiVersion": owner["apiVersion"], "kind": owner["kind"], "name": name, "uid": uid, "controller": true})
}
