//! Giving a new pod the `schedulerName` that its namespace's label names.

use serde::Deserialize;
use serde_json::json;

use super::lookups::Lookups;
use super::review::{Answer, Request};
use super::rulings::Rulings;

pub(super) const NAMESPACE_LABEL: &str = "berth/scheduler-name";
const DEFAULT_SCHEDULER: &str = "default-scheduler";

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

/// Any replica can answer, since this needs nothing of the leader.
pub(super) async fn answer(request: &Request, lookups: &Lookups, rulings: &Rulings) -> Answer {
    let names_no_other = |pod: Pod| matches!(pod.spec.scheduler_name.as_str(), "" | DEFAULT_SCHEDULER);
    if !serde_json::from_str(request.object.get()).is_ok_and(names_no_other) {
        return Answer::Allow;
    }
    match lookups.namespace_label(&request.namespace, NAMESPACE_LABEL).await {
        Ok(Some(name)) if !name.is_empty() => {
            let patch = json!([{"op": "add", "path": "/spec/schedulerName", "value": name}]);
            let mut warnings = Vec::new();
            if name != DEFAULT_SCHEDULER && rulings.lacks_profile(name.clone()).await {
                let warning =
                    format!("the namespace's label {NAMESPACE_LABEL} names {name:?}, which is no profile of Berth's");
                tracing::warn!(namespace = request.namespace, "{warning}");
                warnings.push(warning);
            }
            Answer::Patch { patch, warnings }
        }
        Ok(_) => Answer::Allow,
        Err(error) => {
            tracing::warn!(namespace = request.namespace, %error, "a new pod keeps the default scheduler");
            Answer::Allow
        }
    }
}
