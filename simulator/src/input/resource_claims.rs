//! The ResourceClaims that the controller makes from a pod's templates.

use std::collections::HashMap;

use anyhow::Result;
use serde_json::{Value, json};

use super::json::{default_all, items, list, set, text};
use super::key::Key;
use super::names::Names;
use super::object::Object;

const TEMPLATE: &str = "ResourceClaimTemplate";
const CLAIM: &str = "ResourceClaim";

/// Each template's `spec`.
#[derive(Clone)]
pub struct ClaimTemplates(HashMap<Key, Value>);

impl ClaimTemplates {
    pub fn new(objects: &[Object]) -> Result<Self> {
        let mut specs = HashMap::new();
        for template in objects.iter().filter(|object| object.is(TEMPLATE)) {
            specs.insert(template.key(), template.tree()?["spec"].clone());
        }
        Ok(Self(specs))
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    /// Takes an object of any kind. If it is a pod that has no node and lacks claims, they are made and named in its status.
    pub fn make_claims(&self, pod: &mut Value, names: &mut Names) -> Vec<Value> {
        if pod["apiVersion"] != "v1" || pod["kind"] != "Pod" || !text(&pod["spec"]["nodeName"]).is_empty() {
            return Vec::new();
        }
        let mut claims = Vec::new();
        for entry in items(&pod["spec"]["resourceClaims"]).to_vec() {
            let namespace = text(&pod["metadata"]["namespace"]);
            let template = self.0.get(&Key::new(TEMPLATE, namespace, text(&entry["resourceClaimTemplateName"])));
            let has_claim = items(&pod["status"]["resourceClaimStatuses"]).iter().any(|it| it["name"] == entry["name"]);
            let Some(template) = template.filter(|_| !has_claim) else { continue };

            let stem = format!("{}-{}", text(&pod["metadata"]["name"]), text(&entry["name"]));
            let is_free = names.take(CLAIM, namespace, &stem);
            let name = if is_free { stem } else { names.generate(CLAIM, namespace, &format!("{stem}-")) };
            claims.push(claim(template, &name, text(&entry["name"]), &pod["metadata"]));
            if let Some(statuses) = list(pod, &["status"], "resourceClaimStatuses") {
                statuses.push(json!({"name": entry["name"], "resourceClaimName": name}));
            }
        }
        claims
    }
}

fn claim(template: &Value, name: &str, name_in_pod: &str, pod: &Value) -> Value {
    let namespace = text(&pod["namespace"]);
    // The scheduler knows a pod that has no UID by its name.
    let uid = pod["uid"].as_str().map_or_else(|| format!("{namespace}/{}", text(&pod["name"])), String::from);
    let owner = json!({"apiVersion": "v1", "kind": "Pod", "name": pod["name"], "uid": uid, "controller": true});
    let metadata = json!({"namespace": namespace, "name": name, "ownerReferences": [owner]});
    let mut claim = json!({"apiVersion": "resource.k8s.io/v1", "kind": CLAIM, "metadata": metadata});
    for key in ["labels", "annotations"] {
        default_all(&mut claim, &["metadata", key], &template["metadata"][key]);
    }
    set(&mut claim, &["metadata", "annotations"], "resource.kubernetes.io/pod-claim-name", name_in_pod);
    default_all(&mut claim, &["spec"], &template["spec"]);
    claim
}
