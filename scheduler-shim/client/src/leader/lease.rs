//! The Lease object. Every write is conditional on the version last seen.

use std::collections::BTreeMap;
use std::time::Duration;

use serde::{Deserialize, Serialize};
use serde_json::{Map, Value, json};

use crate::api::{self, Api, Verb};
use crate::error::ApiError;
use crate::identity::micro_time;

#[derive(Clone, Default, Deserialize, Serialize)]
#[serde(default)]
pub struct Lease {
    metadata: Map<String, Value>,
    spec: Spec,
    #[serde(flatten)]
    others: Map<String, Value>,
}

#[derive(Clone, Default, Deserialize, PartialEq, Serialize)]
#[serde(default, rename_all = "camelCase")]
struct Spec {
    holder_identity: Option<String>,
    lease_duration_seconds: Option<u64>,
    lease_transitions: Option<i32>,
    acquire_time: Option<String>,
    renew_time: Option<String>,
    #[serde(flatten)]
    others: Map<String, Value>,
}

impl Lease {
    /// Empty if nobody holds the Lease.
    pub fn holder(&self) -> &str {
        self.spec.holder_identity.as_deref().unwrap_or_default()
    }

    pub fn duration(&self) -> Duration {
        Duration::from_secs(self.spec.lease_duration_seconds.unwrap_or(0))
    }

    pub fn renew_time(&self) -> &str {
        self.spec.renew_time.as_deref().unwrap_or_default()
    }

    pub fn has_same_spec(&self, other: &Self) -> bool {
        self.spec == other.spec
    }

    /// A deleted Lease says nothing of its holder, who may not have noticed yet, so the spec stays.
    pub fn deleted(&self) -> Self {
        Self { spec: self.spec.clone(), ..Self::default() }
    }

    /// The Lease as it should be once `identity` has taken or renewed it.
    pub fn claimed_by(&self, identity: &str, duration: Duration) -> Self {
        let mut claimed = self.clone();
        let spec = &mut claimed.spec;
        if self.holder() != identity {
            spec.holder_identity = Some(identity.into());
            spec.lease_transitions = Some(spec.lease_transitions.map_or(0, |count| count.saturating_add(1)));
            spec.acquire_time = Some(micro_time());
        }
        spec.lease_duration_seconds = Some(duration.as_secs_f64().ceil() as u64);
        spec.renew_time = Some(micro_time());
        claimed
    }

    pub fn annotated(mut self, annotations: &BTreeMap<String, String>) -> Self {
        for (key, value) in annotations {
            let all = self.metadata.entry("annotations").or_insert_with(|| json!({}));
            if let Some(all) = all.as_object_mut() {
                all.insert(key.clone(), value.as_str().into());
            }
        }
        self
    }

    pub fn released(&self) -> Self {
        let mut released = self.clone();
        released.spec.holder_identity = Some(String::new());
        released
    }
}

pub fn collection_path(namespace: &str) -> String {
    format!("/apis/coordination.k8s.io/v1/namespaces/{namespace}/leases")
}

/// Reads and writes one Lease, outside the rate limit.
#[derive(Clone)]
pub struct LeaseClient {
    api: Api,
    collection: String,
    name: String,
}

impl LeaseClient {
    pub fn new(api: Api, namespace: &str, name: &str) -> Self {
        Self { api, collection: collection_path(namespace), name: name.into() }
    }

    fn path(&self) -> String {
        format!("{}/{}", self.collection, self.name)
    }

    pub async fn read(&self) -> Result<Lease, ApiError> {
        self.api.get_unthrottled(&self.path()).await
    }

    /// Creates the Lease if `lease` has no version.
    pub async fn write(&self, lease: &Lease) -> Result<Lease, ApiError> {
        let mut body = json!(lease);
        body["metadata"]["name"] = self.name.as_str().into();
        let written = if lease.metadata.contains_key("resourceVersion") {
            self.api.call_unthrottled(Verb::Update(&body), &self.path()).await?
        } else {
            self.api.call_unthrottled(Verb::Create(&body), &self.collection).await?
        };
        api::parse(&written)
    }

    /// Hands the Lease on at once, if `identity` still holds it.
    pub async fn release(&self, last_seen: &Lease, identity: &str) -> Result<(), ApiError> {
        match self.write(&last_seen.released()).await {
            Ok(_) => return Ok(()),
            // A renewal that was on its way may have landed.
            Err(error) if error.is_conflict() => {}
            Err(error) => return Err(error),
        }
        let current = self.read().await?;
        if current.holder() == identity {
            self.write(&current.released()).await?;
        }
        Ok(())
    }
}
