//! Which pods the API server takes while a simulation runs. A controller tries a refused pod again when another goes.

use std::collections::HashMap;

use serde_json::Value;

use super::limits::Quotas;
use super::load::NewPod;
use crate::error::Error;
use crate::read::Manifest;
use crate::read::json::has_finished;

#[derive(Clone, Default)]
pub struct Gate {
    /// They count pods by UID.
    quotas: Quotas,
    /// The pods that a quota has refused, by namespace.
    refused: HashMap<String, Vec<NewPod>>,
}

pub enum Admitted {
    Yes(NewPod),
    /// With the reason.
    No(String),
}

fn exists(pod: &Value) -> bool {
    pod["metadata"].get("uid").is_some()
}

impl Gate {
    /// In a replay, a pod without a node counts only once it has arrived.
    pub fn new(manifests: &[Manifest], is_replay: bool) -> Result<Self, Error> {
        let mut quotas = Quotas::default();
        for quota in manifests.iter().filter(|manifest| manifest.is_core("ResourceQuota")) {
            quotas.add(&quota.tree()?);
        }
        for manifest in manifests.iter().filter(|manifest| manifest.is_core("Pod")) {
            if !quotas.apply_to(&manifest.namespace) {
                continue;
            }
            let pod = manifest.tree()?;
            if !has_finished(&pod) && (pod["spec"].get("nodeName").is_some() || (exists(&pod) && !is_replay)) {
                let by_name = || format!("{}/{}", manifest.namespace, manifest.name);
                quotas.count(&pod["metadata"]["uid"].as_str().map_or_else(by_name, String::from), &pod);
            }
        }
        Ok(Self { quotas, refused: HashMap::new() })
    }

    pub fn admit(&mut self, pod: NewPod) -> Result<Admitted, Error> {
        let uid = pod.record.uid().to_owned();
        if let Some(why) = pod.turn.refusal.clone() {
            return Ok(Admitted::No(why));
        }
        if !self.quotas.apply_to(pod.record.namespace()) {
            return Ok(Admitted::Yes(pod));
        }
        let tree = serde_json::from_str(&pod.json)?;
        if exists(&tree) {
            self.quotas.count(&uid, &tree);
        }
        let Err(why) = self.quotas.admit(&uid, &tree) else { return Ok(Admitted::Yes(pod)) };
        self.refused.entry(pod.record.namespace().into()).or_default().push(pod);
        Ok(Admitted::No(why))
    }

    /// Notes that a pod has gone, and gives the refused pods that may be admitted now.
    pub fn release(&mut self, uid: &str) -> Vec<NewPod> {
        self.quotas.release(uid).and_then(|namespace| self.refused.remove(&namespace)).unwrap_or_default()
    }
}
