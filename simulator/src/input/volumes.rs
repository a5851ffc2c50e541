//! What admission and the volume controllers do to new claims and volumes. No provisioner runs.

use std::cmp::Reverse;
use std::collections::{HashMap, HashSet};

use anyhow::Result;
use serde_json::{Value, json};

use super::defaults;
use super::json::{default, default_all, items, set, text};
use super::object::Object;

const CLAIM: &str = "PersistentVolumeClaim";
const IS_DEFAULT: [&str; 2] =
    ["storageclass.kubernetes.io/is-default-class", "storageclass.beta.kubernetes.io/is-default-class"];

#[derive(Default)]
pub struct Volumes {
    default_class: Option<String>,
    /// The namespace and name of the new claim that asks for a volume, by the volume's name.
    bindings: HashMap<String, (String, String)>,
}

impl Volumes {
    pub fn new(objects: &[Object]) -> Result<Self> {
        let mut defaults = Vec::new();
        for class in objects.iter().filter(|object| object.is("StorageClass")) {
            let metadata = &class.tree()?["metadata"];
            if IS_DEFAULT.iter().any(|key| metadata["annotations"][key] == "true") {
                let age = (!class.is_applied, text(&metadata["creationTimestamp"]).to_owned());
                defaults.push((Reverse(age), class.name.clone()));
            }
        }
        // Of several, the newest counts.
        let mut this = Self { default_class: defaults.into_iter().min().map(|(_, name)| name), ..Self::default() };

        let mut free = HashSet::new();
        let mut reserved = HashSet::new();
        for volume in objects.iter().filter(|object| object.is("PersistentVolume")) {
            match volume.tree()?["spec"].get("claimRef") {
                Some(to) => {
                    reserved.insert([&volume.name, text(&to["namespace"]), text(&to["name"])].map(String::from))
                }
                None => free.insert(&*volume.name),
            };
        }
        for claim in objects.iter().filter(|object| object.is(CLAIM) && !object.is_applied) {
            let tree = claim.tree()?;
            let volume = text(&tree["spec"]["volumeName"]);
            // A claim that states its phase is taken at its word.
            if tree["status"].get("phase").is_none()
                && (free.remove(volume)
                    || reserved.contains(&[volume, &claim.namespace, &claim.name].map(String::from)))
            {
                this.bindings.insert(volume.into(), (claim.namespace.clone(), claim.name.clone()));
            }
        }
        Ok(this)
    }

    /// Takes a new object of any kind.
    pub fn admit(&self, tree: &mut Value) {
        match (text(&tree["apiVersion"]), text(&tree["kind"])) {
            ("v1", CLAIM) => self.admit_claim(tree),
            ("v1", "PersistentVolume") => {
                let claim = self.bindings.get(text(&tree["metadata"]["name"]));
                if let Some((namespace, name)) = claim {
                    default(tree, &["spec"], "claimRef", json!({"kind": CLAIM, "namespace": namespace, "name": name}));
                }
                default(tree, &["status"], "phase", if claim.is_some() { "Bound" } else { "Available" });
            }
            _ => {}
        }
    }

    fn admit_claim(&self, claim: &mut Value) {
        let metadata = &claim["metadata"];
        let is_bound = self
            .bindings
            .get(text(&claim["spec"]["volumeName"]))
            .is_some_and(|(namespace, name)| metadata["namespace"] == **namespace && metadata["name"] == **name);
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

/// A claim from a StatefulSet's or an ephemeral volume's template.
pub fn claim(template: &Value, namespace: &str, name: &str) -> Result<Value> {
    let mut claim = json!({"apiVersion": "v1", "kind": CLAIM, "metadata": {"namespace": namespace, "name": name}});
    for key in ["labels", "annotations"] {
        default_all(&mut claim, &["metadata", key], &template["metadata"][key]);
    }
    default_all(&mut claim, &["spec"], &template["spec"]);
    defaults::check(CLAIM, &claim)?;
    defaults::apply(CLAIM, &mut claim);
    Ok(claim)
}

/// The claims for the generic ephemeral volumes of a new object, if it is a pod.
pub fn ephemeral_claims(pod: &Value) -> Result<Vec<Value>> {
    if pod["apiVersion"] != "v1" || pod["kind"] != "Pod" {
        return Ok(Vec::new());
    }
    let (namespace, name) = (text(&pod["metadata"]["namespace"]), text(&pod["metadata"]["name"]));
    let volumes = items(&pod["spec"]["volumes"]).iter().filter(|volume| volume.get("ephemeral").is_some());
    let claims = volumes.map(|volume| {
        let volume_name = text(&volume["name"]);
        let mut claim = claim(&volume["ephemeral"]["volumeClaimTemplate"], namespace, &format!("{name}-{volume_name}"))
            .map_err(|error| error.context(format!("ephemeral volume {volume_name}")))?;
        // This is the UID that a record gives to a pod that has none.
        let uid = format!("{namespace}/{name}");
        let owner = json!({"apiVersion": "v1", "kind": "Pod", "name": name, "uid": uid, "controller": true});
        set(&mut claim, &["metadata"], "ownerReferences", vec![owner]);
        Ok(claim)
    });
    claims.collect()
}
