//! The webhooks, as the API server is told of them. The chart has the same, with a Service in place of the URL.

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use berth_client::Election;
use berth_scheduler::NAME_LABEL;
use serde_json::{Value, json};
use sha2::{Digest, Sha256};

use super::scheduler_name::NAMESPACE_LABEL;
use crate::tls::Identity;

pub(super) const REVIEW: &str = "review";
pub(super) const SCHEDULER_NAME: &str = "scheduler-name";
const TIMEOUT_SECONDS: u32 = 3;
/// The API server refuses a longer one.
const MAX_FIELD_MANAGER: usize = 128;

/// What every path begins with. Managed API servers send no client certificate, so this tells them from other callers.
pub(super) fn secret_prefix(identity: &Identity) -> String {
    let digest = Sha256::new().chain_update("berth-guard:").chain_update(identity.key_pem.trim_ascii()).finalize();
    format!("/guard/{}/", hex::encode(digest))
}

/// Marks this installation's own writes, about which the API server need not ask.
pub fn field_manager(election: &Election) -> String {
    format!("berth/{}/{}", election.namespace, election.name).chars().take(MAX_FIELD_MANAGER).collect()
}

/// A List for `kubectl apply`.
pub(super) fn manifests(address: &str, identity: &Identity, election: &Election) -> Value {
    let webhook = |name: &str, path: &str, rule: Value, conditions: Value| {
        json!({
            "name": format!("{name}.guard.berth.dev"),
            "clientConfig": {
                "url": format!("https://{address}{}{path}", secret_prefix(identity)),
                "caBundle": BASE64_STANDARD.encode(&identity.chain_pem),
            },
            "rules": [rule],
            "matchConditions": conditions,
            "failurePolicy": "Ignore",
            "timeoutSeconds": TIMEOUT_SECONDS,
            "sideEffects": if path == REVIEW { "NoneOnDryRun" } else { "None" },
            "admissionReviewVersions": ["v1"],
        })
    };
    let own = Value::from(field_manager(election));
    let not_ours =
        condition("not-berth", &format!("!has(request.options.fieldManager) || request.options.fieldManager != {own}"));
    let allocates = condition(
        "allocates",
        "has(object.status) && has(object.status.allocation) && !(has(oldObject.status) && has(oldObject.status.allocation))",
    );
    let names_no_other = condition(
        "names-no-scheduler",
        "!has(object.spec.schedulerName) || object.spec.schedulerName == 'default-scheduler'",
    );

    let bindings = webhook("bindings", REVIEW, rule("CREATE", "", &["pods/binding", "bindings"]), json!([not_ours]));
    let claims_rule = rule("UPDATE", "resource.k8s.io", &["resourceclaims/status"]);
    let claims = webhook("claims", REVIEW, claims_rule, json!([not_ours, allocates]));
    let mut pods = webhook("scheduler-name", SCHEDULER_NAME, rule("CREATE", "", &["pods"]), json!([names_no_other]));
    pods["namespaceSelector"] = json!({"matchExpressions": [{"key": NAMESPACE_LABEL, "operator": "Exists"}]});
    // Berth cannot place its own replicas while none is running.
    pods["objectSelector"] =
        json!({"matchExpressions": [{"key": NAME_LABEL, "operator": "NotIn", "values": ["berth"]}]});

    let configuration = |kind: &str, webhooks: Value| {
        let metadata = json!({"name": format!("{}-guard", election.name)});
        json!({"apiVersion": "admissionregistration.k8s.io/v1", "kind": kind, "metadata": metadata, "webhooks": webhooks})
    };
    let items = [
        configuration("ValidatingWebhookConfiguration", json!([bindings, claims])),
        configuration("MutatingWebhookConfiguration", json!([pods])),
    ];
    json!({"apiVersion": "v1", "kind": "List", "items": items})
}

fn rule(operation: &str, group: &str, resources: &[&str]) -> Value {
    json!({"operations": [operation], "apiGroups": [group], "apiVersions": ["v1"], "resources": resources})
}

fn condition(name: &str, expression: &str) -> Value {
    json!({"name": name, "expression": expression})
}
