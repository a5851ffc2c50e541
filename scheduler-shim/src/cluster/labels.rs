//! The labels that plugins ask for. A Binding carries annotations but not labels, so the labels are
//! written just before the Binding, and taken back if the Binding fails.

use std::collections::BTreeMap;

use berth_client::{ApiError, LeaderClient, TRIES, parse};
use berth_scheduler::PodRef;
use serde_json::json;

use super::pod::{self, Pod};

pub struct Labels<'a> {
    client: &'a LeaderClient,
    pod: &'a PodRef,
    wanted: &'a BTreeMap<String, String>,
    /// For each label that we may have changed, its value before, or `None` if it was absent.
    replaced: BTreeMap<&'a str, Option<String>>,
}

impl<'a> Labels<'a> {
    pub fn new(client: &'a LeaderClient, pod: &'a PodRef, wanted: &'a BTreeMap<String, String>) -> Self {
        Self { client, pod, wanted, replaced: BTreeMap::new() }
    }

    /// Gives the pod's version afterwards. Each write is conditional, so that what it replaces is known.
    pub async fn write(&mut self, mut known: Pod) -> Result<String, ApiError> {
        let mut tries = 0;
        loop {
            tries += 1;
            self.note_replaced(&known);
            let metadata = json!({"resourceVersion": known.metadata.resource_version, "labels": self.wanted});
            let conflict = match pod::patch(self.client, self.pod, &json!({"metadata": metadata})).await {
                Ok(reply) => return Ok(parse::<Pod>(&reply)?.metadata.resource_version),
                Err(error) if error.is_conflict() && tries < TRIES => error,
                Err(error) => return Err(error),
            };
            match pod::get(self.client, self.pod).await? {
                Some(current) if current.spec.node_name.is_none() => known = current,
                _ => return Err(conflict),
            }
        }
    }

    fn note_replaced(&mut self, known: &Pod) {
        for (key, wanted) in self.wanted {
            let current = known.metadata.labels.get(key);
            // A value that is already ours may come from an earlier try, whose note then stands.
            if current != Some(wanted) {
                self.replaced.insert(key, current.cloned());
            }
        }
    }

    /// Restores the earlier values, unless the pod is on `node` after all. A label that somebody else
    /// has changed since stays.
    pub async fn undo(&self, node: &str) -> Result<(), ApiError> {
        if self.replaced.is_empty() {
            return Ok(());
        }
        let mut tries = 0;
        loop {
            tries += 1;
            let Some(current) = pod::get(self.client, self.pod).await? else { return Ok(()) };
            let mut restored = self.replaced.clone();
            restored.retain(|key, _| current.metadata.labels.get(*key) == self.wanted.get(*key));
            if restored.is_empty() || current.is_on(node) {
                return Ok(());
            }
            let metadata = json!({"resourceVersion": current.metadata.resource_version, "labels": restored});
            match pod::patch(self.client, self.pod, &json!({"metadata": metadata})).await {
                Ok(_) => return Ok(()),
                Err(error) if error.is_conflict() && tries < TRIES => {}
                Err(error) => return Err(error),
            }
        }
    }
}
