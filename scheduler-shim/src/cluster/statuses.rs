//! Writing the status of custom resources.

use berth_abi::OwnedKind;
use berth_client::{Api, ApiError, LeaderClient, Verb, collection_path, has_status_route};
use berth_scheduler::ObjectRef;
use parking_lot::Mutex;
use rustc_hash::FxHashMap;
use serde_json::{Value, json};

pub struct Statuses {
    api: Api,
    client: LeaderClient,
    /// Whether each kind has a route for its status. That is up to whoever installed the kind.
    has_route: Mutex<FxHashMap<OwnedKind, bool>>,
}

impl Statuses {
    pub fn new(api: Api, client: LeaderClient) -> Self {
        Self { api, client, has_route: Mutex::default() }
    }

    /// An object that is gone, or has been replaced, needs no status.
    pub async fn write(&self, object: &ObjectRef, status: Value) -> Result<(), ApiError> {
        let route = if self.has_route(&object.kind).await? { "/status" } else { "" };
        let path = format!("{}/{}{route}", collection_path(&object.kind, &object.namespace), object.name);
        let patch = json!({"metadata": {"uid": object.uid}, "status": status});
        let Err(error) = self.client.send(Verb::MergePatch(&patch), &path).await else { return Ok(()) };
        // The kind may have been installed anew.
        self.has_route.lock().remove(&object.kind);
        if error.is_not_found() || error.is_conflict() { Ok(()) } else { Err(error) }
    }

    async fn has_route(&self, kind: &OwnedKind) -> Result<bool, ApiError> {
        if let Some(known) = self.has_route.lock().get(kind) {
            return Ok(*known);
        }
        let has_route = has_status_route(&self.api, kind).await?;
        self.has_route.lock().insert(kind.clone(), has_route);
        Ok(has_route)
    }
}
