//! Asking the API server whether it serves a kind. Discovery needs no RBAC rule.

use berth_abi::OwnedKind;
use serde::Deserialize;

use crate::api::Api;
use crate::error::ApiError;

#[derive(Clone, Copy, PartialEq)]
pub enum Offer {
    Absent,
    ListOnly,
    /// Also assumed when discovery fails.
    ListAndWatch,
}

#[derive(Deserialize)]
struct ResourceList {
    resources: Vec<Resource>,
}

#[derive(Deserialize)]
struct Resource {
    name: String,
    #[serde(default)]
    verbs: Vec<String>,
}

fn group_path(kind: &OwnedKind) -> String {
    let root = if kind.group().is_empty() { "api" } else { "apis" };
    format!("/{root}/{}", kind.api_version)
}

/// Where the kind's objects are: in one namespace, or if that is empty in all or none.
pub fn collection_path(kind: &OwnedKind, namespace: &str) -> String {
    let scope = if namespace.is_empty() { String::new() } else { format!("/namespaces/{namespace}") };
    format!("{}{scope}/{}", group_path(kind), kind.resource)
}

/// Whether the kind's status is written through a route of its own.
pub async fn has_status_route(api: &Api, kind: &OwnedKind) -> Result<bool, ApiError> {
    let list: ResourceList = api.get_unthrottled(&group_path(kind)).await?;
    Ok(list.resources.iter().any(|resource| resource.name.strip_suffix("/status") == Some(&kind.resource)))
}

pub async fn offer(api: &Api, kind: &OwnedKind) -> Offer {
    let resources = match api.get_unthrottled::<ResourceList>(&group_path(kind)).await {
        Ok(list) => list.resources,
        Err(error) if error.is_not_found() => return Offer::Absent,
        Err(_) => return Offer::ListAndWatch,
    };
    match resources.iter().find(|resource| resource.name == kind.resource) {
        None => Offer::Absent,
        Some(resource) if resource.verbs.iter().any(|verb| verb == "watch") => Offer::ListAndWatch,
        Some(_) => Offer::ListOnly,
    }
}
