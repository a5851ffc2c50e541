//! What the guard asks the API server, where the watch may lag. Each read but a namespace's is of the present state.

use berth_client::{Api, ApiError, Verb, parse};
use berth_devices::ClaimKey;
use berth_devices::api::Claim;
use berth_objects::{Deep, Depth, Metadata, Shallow};
use bytes::Bytes;
use serde::Deserialize;
use serde_json::json;

use crate::cluster::{claim_path, pod_path};

/// The name of the pod, and of the node, in a probe. Neither exists.
pub(super) const PROBE: &str = "berth-guard-probe";

#[derive(Deserialize)]
#[serde(bound = "")]
struct List<D: Depth> {
    items: Vec<Item<D>>,
}

#[derive(Deserialize)]
#[serde(bound = "")]
struct Item<D: Depth> {
    metadata: Metadata<D>,
}

#[derive(Clone)]
pub(super) struct Lookups {
    api: Api,
}

fn field_selector(selector: &str) -> String {
    form_urlencoded::Serializer::new(String::new()).append_pair("fieldSelector", selector).finish()
}

impl Lookups {
    pub fn new(api: Api) -> Self {
        Self { api }
    }

    /// The pod's JSON, or `None` if there is no such pod.
    pub async fn pod(&self, namespace: &str, name: &str) -> Result<Option<String>, ApiError> {
        self.get_text(&pod_path(namespace, name)).await
    }

    /// `None` if there is no such claim.
    pub async fn claim(&self, key: &ClaimKey) -> Result<Option<Claim>, ApiError> {
        let json = self.get_text(&claim_path(key)).await?;
        json.map(|json| Claim::parse(&json).map_err(ApiError::transport)).transpose()
    }

    /// The UIDs of the pods that take room on the node.
    pub async fn pods_on(&self, node: &str) -> Result<Vec<String>, ApiError> {
        let query = field_selector(&format!("spec.nodeName={node},status.phase!=Succeeded,status.phase!=Failed"));
        let list: List<Shallow> = parse(&self.api.call(Verb::Get, &format!("/api/v1/pods?{query}")).await?)?;
        Ok(list.items.into_iter().map(|item| item.metadata.uid).collect())
    }

    /// A label of the namespace, from the API server's cache. Listing needs no right beyond that to watch.
    pub async fn namespace_label(&self, namespace: &str, key: &str) -> Result<Option<String>, ApiError> {
        let path =
            format!("/api/v1/namespaces?resourceVersion=0&{}", field_selector(&format!("metadata.name={namespace}")));
        let mut list: List<Deep> = parse(&self.api.call(Verb::Get, &path).await?)?;
        Ok(list.items.pop().and_then(|mut item| item.metadata.labels.remove(key)))
    }

    /// Sends a binding that can change nothing, for the API server to ask the guard about.
    pub async fn probe(&self, namespace: &str) -> Result<(), ApiError> {
        let binding = json!({"metadata": {"name": PROBE}, "target": {"kind": "Node", "name": PROBE}});
        let path = format!("{}/binding?dryRun=All", pod_path(namespace, PROBE));
        found(self.api.call(Verb::Create(&binding), &path).await).map(|_| ())
    }

    async fn get_text(&self, path: &str) -> Result<Option<String>, ApiError> {
        let reply = found(self.api.call(Verb::Get, path).await)?;
        Ok(reply.map(|json| berth_client::into_text(json.into())))
    }
}

fn found(reply: Result<Bytes, ApiError>) -> Result<Option<Bytes>, ApiError> {
    match reply {
        Err(error) if error.is_not_found() => Ok(None),
        reply => reply.map(Some),
    }
}
