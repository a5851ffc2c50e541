//! What admission and the volume controllers do to new claims and volumes.

use std::cmp::Reverse;
use std::collections::{HashMap, HashSet};

use anyhow::{Context, Result};
use berth_objects::BuiltIn;
use serde_json::{Value, json};

use crate::read::defaults;
use crate::read::json::{default, default_all, items, set, text};
use crate::read::object::Object;

const CLAIM: &str = BuiltIn::PersistentVolumeClaim.name();
const IS_DEFAULT: [&str; 2] =
    ["storageclass.kubernetes.io/is-default-class", "storageclass.beta.kubernetes.io/is-default-class"];

#[derive(Clone)]
pub struct Volumes {
    default_class: Option<String>,
    /// The new claim that asks for a volume, by the volume's name.
    bindings: HashMap<String, ClaimRef>,
}

#[derive(Clone, PartialEq)]
struct ClaimRef {
    namespace: String,
    name: String,
}

impl ClaimRef {
    /// Reads a `claimRef`, or a claim's `metadata`.
    fn new(fields: &Value) -> Self {
        Self { namespace: text(&fields["namespace"]).into(), name: text(&fields["name"]).into() }
    }
}

impl Volumes {
    pub fn new(objects: &[Object]) -> Result<Self> {
        Ok(Self { default_class: default_class(objects)?, bindings: bindings(objects)? })
    }

    /// Takes a new object of any kind.
    pub fn admit(&self, tree: &mut Value) {
        match (text(&tree["apiVersion"]), text(&tree["kind"])) {
            ("v1", CLAIM) => self.admit_claim(tree),
            ("v1", "PersistentVolume") => {
                let claim = self.bindings.get(text(&tree["metadata"]["name"]));
                if let Some(ClaimRef { namespace, name }) = claim {
                    default(tree, &["spec"], "claimRef", json!({"kind": CLAIM, "namespace": namespace, "name": name}));
                }
                default(tree, &["status"], "phase", if claim.is_some() { "Bound" } else { "Available" });
            }
            _ => {}
        }
    }

    fn admit_claim(&self, claim: &mut Value) {
        let metadata = &claim["metadata"];
        let is_bound = self.bindings.get(text(&claim["spec"]["volumeName"])) == Some(&ClaimRef::new(metadata));
        if let Some(class) = &self.default_class
            && metadata["annotations"].get("volume.beta.kubernetes.io/storage-class").is_none()
        {
            default(claim, &["spec"], "storageClassName", &**class);
        }
        if is_bound {
            set(claim, &["metadata", "annotations"], "pv.kubernetes.io/bind-completed", "yes");
        }
        default(claim, &["status"], "phase", if is_bound { "Bound" } else { "Pending" });
    }
}

/// Of several default classes, the newest counts.
fn default_class(objects: &[Object]) -> Result<Option<String>> {
    let mut defaults = Vec::new();
    for class in objects.iter().filter(|object| object.is(BuiltIn::StorageClass)) {
        let metadata = &class.tree()?["metadata"];
        if IS_DEFAULT.iter().any(|key| metadata["annotations"][key] == "true") {
            let created = (!class.is_applied(), text(&metadata["creationTimestamp"]).to_owned());
            defaults.push((Reverse(created), class.name().to_owned()));
        }
    }
    Ok(defaults.into_iter().min().map(|(_, name)| name))
}

/// Binds each new claim to the volume that it names, if that is free or is reserved for it.
fn bindings(objects: &[Object]) -> Result<HashMap<String, ClaimRef>> {
    let mut free = HashSet::new();
    let mut reserved = HashMap::new();
    for volume in objects.iter().filter(|object| object.is(BuiltIn::PersistentVolume)) {
        if let Some(claim) = volume.tree()?["spec"].get("claimRef") {
            reserved.insert(volume.name(), ClaimRef::new(claim));
        } else {
            free.insert(volume.name());
        }
    }
    let mut bindings = HashMap::new();
    for claim in objects.iter().filter(|object| object.is(BuiltIn::PersistentVolumeClaim) && !object.is_applied()) {
        let tree = claim.tree()?;
        // A claim that states its phase is taken at its word.
        if tree["status"].get("phase").is_some() {
            continue;
        }
        let volume = text(&tree["spec"]["volumeName"]);
        let claim = ClaimRef::new(&tree["metadata"]);
        if free.remove(volume) || reserved.get(volume) == Some(&claim) {
            bindings.insert(volume.into(), claim);
        }
    }
    Ok(bindings)
}

/// A claim from a StatefulSet's or an ephemeral volume's template.
pub fn claim(template: &Value, namespace: &str, name: &str) -> Result<Value> {
    let mut claim = json!({"apiVersion": "v1", "kind": CLAIM, "metadata": {"namespace": namespace, "name": name}});
    for key in ["labels", "annotations"] {
        default_all(&mut claim, &["metadata", key], &template["metadata"][key]);
    }
    default_all(&mut claim, &["spec"], &template["spec"]);
    defaults::check(BuiltIn::PersistentVolumeClaim, &claim)?;
    defaults::apply(BuiltIn::PersistentVolumeClaim, &mut claim);
    Ok(claim)
}

/// The claims for the generic ephemeral volumes of a new object, if it is a pod.
pub fn ephemeral_claims(pod: &Value) -> Result<Vec<Value>> {
    if pod["apiVersion"] != "v1" || pod["kind"] != "Pod" {
        return Ok(Vec::new());
    }
    let namespace = text(&pod["metadata"]["namespace"]);
    let name = text(&pod["metadata"]["name"]);
    let mut claims = Vec::new();
    for volume in items(&pod["spec"]["volumes"]).iter().filter(|volume| volume.get("ephemeral").is_some()) {
        let volume_name = text(&volume["name"]);
        let mut claim = claim(&volume["ephemeral"]["volumeClaimTemplate"], namespace, &format!("{name}-{volume_name}"))
            .with_context(|| format!("ephemeral volume {volume_name}"))?;
        // This is the UID that a record gives to a pod that has none.
        let uid = format!("{namespace}/{name}");
        let owner = json!({"apiVersion": "v1", "kind": "Pod", "name": name, "uid": uid, "controller": true});
        set(&mut claim, &["metadata"], "ownerReferences", vec![owner]);
        claims.push(claim);
    }
    Ok(claims)
}
