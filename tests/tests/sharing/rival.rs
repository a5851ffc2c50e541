//! The test as another scheduler, with kube-scheduler's rights.

use berth_tests::devices::allocated;
use berth_tests::objects::set;
use berth_tests::{Api, ControlPlane, Value, json};

pub struct Rival(Api);

/// The API server's reply to a write.
#[derive(Debug)]
#[must_use]
pub struct Reply {
    status: u16,
    body: String,
}

impl Reply {
    pub fn is_stored(&self) -> bool {
        self.status < 300
    }

    #[track_caller]
    pub fn assert_admitted(self) {
        assert!(self.is_stored(), "not admitted: {self:?}");
    }

    #[track_caller]
    pub fn assert_refused(self) {
        assert!(self.status == 409 && self.body.contains("Berth"), "not refused by the guard: {self:?}");
    }

    /// The write failed, but not at the guard.
    #[track_caller]
    pub fn assert_lost(self) {
        assert!(!self.is_stored() && !self.body.contains("Berth"), "not lost after admission: {self:?}");
    }
}

/// `pod` is as the API server gave it, with its UID.
pub fn binding(pod: &Value, node: &str) -> Value {
    let metadata = &pod["metadata"];
    json!({
        "apiVersion": "v1",
        "kind": "Binding",
        "metadata": {"name": metadata["name"], "namespace": metadata["namespace"], "uid": metadata["uid"]},
        "target": {"kind": "Node", "name": node},
    })
}

impl Rival {
    pub fn new(plane: &ControlPlane) -> Self {
        Self(plane.scheduler_api())
    }

    pub fn bind(&self, pod: &Value, node: &str) -> Reply {
        self.send("POST", &format!("{}/binding", Api::path(pod)), &binding(pod, node))
    }

    pub fn bind_dry(&self, pod: &Value, node: &str) -> Reply {
        self.send("POST", &format!("{}/binding?dryRun=All", Api::path(pod)), &binding(pod, node))
    }

    /// Through the older `bindings` resource, and with no UID, as simple schedulers do.
    pub fn bind_by_name(&self, pod: &Value, node: &str) -> Reply {
        let binding = set(binding(pod, node), "metadata.uid", Value::Null);
        self.send("POST", "/api/v1/namespaces/default/bindings", &binding)
    }

    /// A binding that never lands: the API server checks its stale version only after admission.
    #[track_caller]
    pub fn bind_in_vain(&self, pod: &Value, node: &str) {
        let binding = set(binding(pod, node), "metadata.resourceVersion", "1");
        self.send("POST", &format!("{}/binding", Api::path(pod)), &binding).assert_lost();
    }

    pub fn allocate(&self, claim: &Value, node: &str, device: &str) -> Reply {
        self.patch_status(claim, "", allocated(node, device))
    }

    pub fn allocate_dry(&self, claim: &Value, node: &str, device: &str) -> Reply {
        self.patch_status(claim, "?dryRun=All", allocated(node, device))
    }

    pub fn patch_status(&self, object: &Value, query: &str, status: Value) -> Reply {
        self.send("PATCH", &format!("{}/status{query}", Api::path(object)), &json!({"status": status}))
    }

    fn send(&self, method: &str, path: &str, body: &Value) -> Reply {
        let content_type = if method == "PATCH" { "application/merge-patch+json" } else { "application/json" };
        let headers = [("Content-Type", content_type)];
        let (status, body) = self.0.raw(method, path, &headers, body.to_string().as_bytes()).unwrap();
        Reply { status, body: String::from_utf8_lossy(&body).into() }
    }
}
