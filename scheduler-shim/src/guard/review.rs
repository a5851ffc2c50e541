//! Kubernetes' AdmissionReview, as far as the guard reads and writes it.

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use serde::Deserialize;
use serde_json::value::RawValue;
use serde_json::{Value, json};

#[derive(Deserialize)]
pub(super) struct Review {
    pub request: Request,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub(super) struct Request {
    pub uid: String,
    pub kind: GroupVersionKind,
    #[serde(default)]
    pub namespace: String,
    #[serde(default)]
    pub dry_run: bool,
    pub object: Box<RawValue>,
}

#[derive(Deserialize)]
pub(super) struct GroupVersionKind {
    pub kind: String,
}

pub(super) enum Answer {
    Allow,
    /// Allow, with this JSON patch applied. The client shows the warnings.
    Patch {
        patch: Value,
        warnings: Vec<String>,
    },
    Refuse(String),
}

impl Answer {
    /// The AdmissionReview that answers the request with this UID.
    pub fn to_review(&self, uid: &str) -> Value {
        let response = match self {
            Self::Allow => json!({"uid": uid, "allowed": true}),
            Self::Patch { patch, warnings } => {
                let patch = BASE64_STANDARD.encode(patch.to_string());
                json!({"uid": uid, "allowed": true, "patchType": "JSONPatch", "patch": patch, "warnings": warnings})
            }
            // Not the reason `Conflict`, after which kube-scheduler writes the same allocation again at once.
            Self::Refuse(message) => {
                json!({"uid": uid, "allowed": false, "status": {"code": 409, "reason": "Forbidden", "message": message}})
            }
        };
        json!({"apiVersion": "admission.k8s.io/v1", "kind": "AdmissionReview", "response": response})
    }
}
