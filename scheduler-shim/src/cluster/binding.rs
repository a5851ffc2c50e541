//! Binding a pod.
//!
//! A failure is reported only once the pod is known not to be on the node, since the room is then
//! given to another. The Binding names the pod's version: if it is delayed until after we or the
//! next leader have given it up and said so in the pod's status, the API server refuses it.

use std::collections::BTreeMap;

use berth_scheduler::PodRef;
use http::Method;
use serde_json::json;

use super::client::{Client, TRIES};
use super::error::ApiError;
use super::inbox::Inbox;
use super::labels::Labels;
use super::pod::{self, Pod};

pub struct Binding {
    pub client: Client,
    pub inbox: Inbox,
    pub pod: PodRef,
    pub node: String,
    pub annotations: BTreeMap<String, String>,
}

/// What the watches show, while a binding is being tried.
#[derive(PartialEq)]
enum Watched {
    Pending,
    NodeDeleted,
    /// Bound or deleted, so the scheduler has ended the binding itself.
    NoLongerPending,
}

impl Binding {
    /// The error is the message for the pod's condition.
    pub async fn run(&self, resource_version: String, labels: &BTreeMap<String, String>) -> Result<(), String> {
        if labels.is_empty() {
            return self.bind(resource_version).await;
        }
        let known = self.known_pod().await.ok_or("the pod is no longer pending")?;
        let mut labels = Labels::new(&self.client, &self.pod, labels);
        let outcome = match labels.write(known).await {
            Ok(resource_version) => self.bind(resource_version).await,
            Err(error) => Err(format!("setting the labels that a plugin asked for: {error}")),
        };
        if outcome.is_err()
            && let Err(error) = labels.undo(&self.node).await
        {
            tracing::warn!(pod = self.pod.to_string(), %error, "the labels of a failed binding could not be removed");
        }
        outcome
    }

    async fn bind(&self, resource_version: String) -> Result<(), String> {
        let outcome = self.post_until_known(resource_version).await;
        outcome.map_err(|refusal| format!("running Bind plugin \"DefaultBinder\": {refusal}"))
    }

    async fn post_until_known(&self, mut resource_version: String) -> Result<(), ApiError> {
        let mut tries = 0_u32;
        let mut may_have_landed = false;
        loop {
            let Err(refusal) = self.post(&resource_version).await else { return Ok(()) };
            tries = tries.saturating_add(1);
            may_have_landed |= refusal.may_have_landed();
            if refusal.is_transient() || tries > 1 {
                refusal.back_off(tries).await;
            }

            let watched = self.watched().await;
            let is_worth_repeating = refusal.is_unanswered() || refusal.is_transient() && tries < TRIES;
            match watched {
                Watched::NoLongerPending => return Err(refusal),
                Watched::Pending if is_worth_repeating => continue,
                _ if !may_have_landed && !refusal.is_conflict() => return Err(refusal),
                _ => {}
            }

            let current = match pod::get(&self.client, &self.pod).await {
                Ok(Some(current)) => current,
                // Even a 403 passes: an API server that has just started has yet to load its roles.
                Err(_) if may_have_landed => continue,
                Ok(None) | Err(_) => return Err(refusal),
            };
            if current.is_on(&self.node) {
                return Ok(());
            }
            let was_only_edited = refusal.is_conflict()
                && current.spec.node_name.is_none()
                && current.metadata.resource_version != resource_version;
            if watched == Watched::NodeDeleted || !was_only_edited {
                return Err(refusal);
            }
            resource_version = current.metadata.resource_version;
        }
    }

    async fn post(&self, resource_version: &str) -> Result<(), ApiError> {
        let binding = json!({
            "metadata": {
                "name": self.pod.name,
                "uid": self.pod.uid,
                "resourceVersion": resource_version,
                "annotations": self.annotations,
            },
            "target": {"kind": "Node", "name": self.node},
        });
        self.client.send_once(Method::POST, &format!("{}/binding", pod::path(&self.pod)), Some(&binding)).await?;
        Ok(())
    }

    /// The pod as the watch last showed it, if it is pending.
    async fn known_pod(&self) -> Option<Pod> {
        let uid = self.pod.uid.clone();
        let json = self.inbox.ask(move |scheduler| scheduler.pending_json(&uid)).await??;
        serde_json::from_str(&json).ok()
    }

    async fn watched(&self) -> Watched {
        let uid = self.pod.uid.clone();
        let node = self.node.clone();
        let answer = self.inbox.ask(move |scheduler| {
            if scheduler.pending_json(&uid).is_none() {
                Watched::NoLongerPending
            } else if scheduler.cluster().node(&node).is_none() {
                Watched::NodeDeleted
            } else {
                Watched::Pending
            }
        });
        answer.await.unwrap_or(Watched::NoLongerPending)
    }
}
