//! A blocking client of the API server.

use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::time::Duration;

use serde_json::{Value, json};
use ureq::tls::{Certificate, RootCerts, TlsConfig};
use ureq::{Agent, http};

use crate::{wait_for, wait_until};

#[derive(Clone)]
pub struct Api {
    agent: Agent,
    pub server: String,
    pub token: String,
}

/// The collection of a manifest's kind, in its namespace if it names one.
fn collection(manifest: &Value) -> String {
    let (version, kind) = (manifest["apiVersion"].as_str().unwrap(), manifest["kind"].as_str().unwrap().to_lowercase());
    let plural = match kind.strip_suffix('y') {
        Some(stem) => format!("{stem}ies"),
        None => format!("{kind}{}", if kind.ends_with('s') { "es" } else { "s" }),
    };
    let namespace = manifest["metadata"]["namespace"].as_str().map(|name| format!("/namespaces/{name}"));
    format!(
        "/{}/{version}{}/{plural}",
        if version.contains('/') { "apis" } else { "api" },
        namespace.unwrap_or_default()
    )
}

impl Api {
    pub fn new(server: &str, token: &str, certificate: &[u8]) -> Self {
        #[allow(deprecated, reason = "the provider that the scheduler uses")]
        let _ = rustls::crypto::ring::default_provider().install_default();
        let roots = RootCerts::Specific(Arc::new(vec![Certificate::from_pem(certificate).unwrap()]));
        let config = Agent::config_builder()
            .tls_config(TlsConfig::builder().root_certs(roots).build())
            .proxy(None)
            .http_status_as_error(false)
            .max_idle_connections(32)
            .max_idle_connections_per_host(32)
            .timeout_global(Some(Duration::from_secs(120)));
        Self { agent: config.build().into(), server: server.into(), token: token.into() }
    }

    /// Any request; the reply's status and body.
    pub fn raw(
        &self,
        method: &str,
        path: &str,
        headers: &[(&str, &str)],
        body: &[u8],
    ) -> Result<(u16, Vec<u8>), ureq::Error> {
        let mut response = self.open(method, path, headers, body)?;
        Ok((response.status().as_u16(), response.body_mut().with_config().limit(u64::MAX).read_to_vec()?))
    }

    /// Any request; the reply, with its body still to be read.
    pub fn open(
        &self,
        method: &str,
        path: &str,
        headers: &[(&str, &str)],
        body: &[u8],
    ) -> Result<http::Response<ureq::Body>, ureq::Error> {
        let request = http::Request::builder().method(method).uri(format!("{}{path}", self.server));
        let request = request.header("Authorization", format!("Bearer {}", self.token));
        let request = headers.iter().fold(request, |request, (name, value)| request.header(*name, *value));
        self.agent.run(request.body(body)?)
    }

    /// A JSON request that must succeed. A PATCH is a merge patch.
    #[track_caller]
    pub fn call(&self, method: &str, path: &str, body: Option<&Value>) -> Value {
        let content_type = if method == "PATCH" { "application/merge-patch+json" } else { "application/json" };
        let body = body.map(Value::to_string).unwrap_or_default();
        let (status, reply) = self.raw(method, path, &[("Content-Type", content_type)], body.as_bytes()).unwrap();
        assert!(status < 300, "{method} {path}: {}", String::from_utf8_lossy(&reply));
        serde_json::from_slice(&reply).unwrap()
    }

    /// The path of the object that a manifest describes.
    pub fn path(manifest: &Value) -> String {
        format!("{}/{}", collection(manifest), manifest["metadata"]["name"].as_str().unwrap())
    }

    #[track_caller]
    pub fn create(&self, manifest: &Value) -> Value {
        let created = self.call("POST", &collection(manifest), Some(manifest));
        if manifest["kind"] == "PriorityClass" {
            self.wait_admitted(manifest);
        }
        created
    }

    /// Admission looks priority classes up in a cache, which lags behind their creation.
    fn wait_admitted(&self, priority_class: &Value) {
        let name = &priority_class["metadata"]["name"];
        let spec = json!({"priorityClassName": name, "containers": [{"name": "app", "image": "app:1"}]});
        let pod = json!({"metadata": {"name": "admission-probe"}, "spec": spec});
        let path = "/api/v1/namespaces/default/pods?dryRun=All";
        let headers = [("Content-Type", "application/json")];
        wait_until("admission to know the priority class", || {
            let (status, _) = self.raw("POST", path, &headers, pod.to_string().as_bytes()).unwrap();
            status == 201
        });
    }

    /// Whether a user may list a resource everywhere. The answer lags behind changes to roles.
    pub fn may_list(&self, user: &str, group: &str, resource: &str) -> bool {
        self.may(user, "list", group, resource)
    }

    /// As [`may_list`](Self::may_list), for any verb.
    pub fn may(&self, user: &str, verb: &str, group: &str, resource: &str) -> bool {
        let request = json!({"verb": verb, "group": group, "resource": resource});
        let review = json!({
            "apiVersion": "authorization.k8s.io/v1",
            "kind": "SubjectAccessReview",
            "spec": {"user": user, "resourceAttributes": request},
        });
        self.create(&review)["status"]["allowed"] == true
    }

    /// Waits until a collection, such as that of a new custom resource, can be listed.
    #[track_caller]
    pub fn wait_served(&self, path: &str) {
        wait_until(path, || self.raw("GET", path, &[], b"").unwrap().0 == 200);
    }

    /// Creates many objects, several at a time and so in no exact order.
    pub fn create_all(&self, manifests: &[Value]) {
        Self::concurrently(manifests, |manifest| {
            self.create(manifest);
        });
    }

    pub fn delete_all(&self, manifests: &[Value]) {
        Self::concurrently(manifests, |manifest| self.delete(manifest));
    }

    fn concurrently(manifests: &[Value], request: impl Fn(&Value) + Sync) {
        let next = AtomicUsize::new(0);
        std::thread::scope(|scope| {
            for _ in 0..16 {
                scope.spawn(|| {
                    while let Some(manifest) = manifests.get(next.fetch_add(1, Ordering::Relaxed)) {
                        request(manifest);
                    }
                });
            }
        });
    }

    #[track_caller]
    pub fn get(&self, manifest: &Value) -> Value {
        self.call("GET", &Self::path(manifest), None)
    }

    /// `subresource` is empty, or such as `/status`.
    #[track_caller]
    pub fn patch(&self, manifest: &Value, subresource: &str, patch: &Value) -> Value {
        self.call("PATCH", &(Self::path(manifest) + subresource), Some(patch))
    }

    #[track_caller]
    pub fn delete(&self, manifest: &Value) {
        self.call("DELETE", &Self::path(manifest), None);
    }

    #[track_caller]
    pub fn list(&self, path: &str) -> Vec<Value> {
        serde_json::from_value::<Option<_>>(self.call("GET", path, None)["items"].take()).unwrap().unwrap_or_default()
    }

    /// The pods of every namespace.
    pub fn pods(&self) -> Vec<Value> {
        self.list("/api/v1/pods")
    }

    /// Waits for a pod to be bound, and gives its node.
    #[track_caller]
    pub fn wait_bound(&self, pod: &Value) -> String {
        wait_for(&format!("{} to be bound", Self::path(pod)), || {
            self.get(pod)["spec"]["nodeName"].as_str().map(String::from)
        })
    }

    /// Waits for a pod's `PodScheduled` condition to be false with `text` in its message, and gives it.
    #[track_caller]
    pub fn wait_unschedulable(&self, pod: &Value, text: &str) -> Value {
        wait_for(&format!("{} to be refused with {text:?}", Self::path(pod)), || {
            let pod = self.get(pod);
            assert!(
                pod["spec"]["nodeName"].is_null(),
                "{} was bound to {}",
                pod["metadata"]["name"],
                pod["spec"]["nodeName"]
            );
            let is_refusal = |it: &&Value| {
                it["type"] == "PodScheduled" && it["message"].as_str().is_some_and(|it| it.contains(text))
            };
            pod["status"]["conditions"].as_array()?.iter().find(is_refusal).cloned()
        })
    }

    /// Waits for an event with this reason about a pod, and gives it.
    #[track_caller]
    pub fn wait_event(&self, pod: &Value, reason: &str) -> Value {
        wait_for(&format!("a {reason} event about {}", Self::path(pod)), || {
            self.events(pod).into_iter().find(|event| event["reason"] == reason)
        })
    }

    /// The events about a pod so far, in the core API's form.
    pub fn events(&self, pod: &Value) -> Vec<Value> {
        let [namespace, name] = ["namespace", "name"].map(|field| pod["metadata"][field].as_str().unwrap());
        self.list(&format!("/api/v1/namespaces/{namespace}/events?fieldSelector=involvedObject.name%3D{name}"))
    }
}
