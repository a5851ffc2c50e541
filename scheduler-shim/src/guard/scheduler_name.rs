//! Giving a new pod the `schedulerName` that its namespace's label names.

use serde::Deserialize;
use serde_json::json;

use super::lookups::Lookups;
use super::review::{Answer, Request};

pub(super) const NAMESPACE_LABEL: &str = "berth/scheduler-name";

#[derive(Default, Deserialize)]
#[serde(default)]
struct Pod {
    spec: Spec,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Spec {
    scheduler_name: String,
}

/// Any replica can answer, since this needs nothing of the scheduler.
pub(super) async fn answer(request: &Request, lookups: &Lookups) -> Answer {
    let names_no_other = |pod: Pod| matches!(pod.spec.scheduler_name.as_str(), "" | "default-scheduler");
    if !serde_json::from_str(request.object.get()).is_ok_and(names_no_other) {
        return Answer::Allow;
    }
    match lookups.namespace_label(&request.namespace, NAMESPACE_LABEL).await {
        Ok(Some(name)) if !name.is_empty() => {
            Answer::Patch(json!([{"op": "add", "path": "/spec/schedulerName", "value": name}]))
        }
        Ok(_) => Answer::Allow,
        Err(error) => {
            tracing::warn!(namespace = request.namespace, %error, "a new pod keeps the default scheduler");
            Answer::Allow
        }
    }
}
