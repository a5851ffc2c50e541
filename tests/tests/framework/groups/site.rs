//! One part of a test on the control plane: a namespace, and nodes that only its pods go to.

use std::thread;

use berth_tests::objects::{node, priority_class};
use berth_tests::{Api, ControlPlane, Shim, Value, json, wait_for, wait_until};

use super::objects::*;
use crate::support::*;

pub struct Site<'a> {
    pub api: &'a Api,
    pub name: &'static str,
}

pub type Part = (&'static str, fn(&Site));

/// Has the class `high`.
pub fn start_plane() -> ControlPlane {
    let plane = plane_with_crds();
    plane.api.create(&priority_class("high", 10));
    plane
}

/// With `gang` and `quota`, and these settings for the first.
pub fn start_berth(plane: &ControlPlane, gang: Value) -> Shim {
    let mut config = quota_config();
    config["profiles"][0]["pluginConfig"][0]["args"]["guestConfig"] = gang;
    start(plane, &config)
}

pub fn run_side_by_side(api: &Api, parts: &[Part]) {
    thread::scope(|scope| {
        for (name, part) in parts {
            thread::Builder::new()
                .name((*name).into())
                .spawn_scoped(scope, move || part(&Site::new(api, name)))
                .unwrap();
        }
    });
}

pub fn high(objects: Vec<Value>) -> Vec<Value> {
    each_pod(objects, |pod| set(pod, "spec.priorityClassName", "high"))
}

/// An evicted pod stays until the test removes it.
pub fn with_grace(seconds: u32, objects: Vec<Value>) -> Vec<Value> {
    each_pod(objects, |pod| set(pod, "spec.terminationGracePeriodSeconds", seconds))
}

impl<'a> Site<'a> {
    pub fn new(api: &'a Api, name: &'static str) -> Self {
        let site = Self { api, name };
        site.add_team("");
        site
    }

    /// Creates a further namespace, and gives its name.
    pub fn add_team(&self, suffix: &str) -> String {
        let name = format!("{}{suffix}", self.name);
        self.api.create(&json!({"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": name}}));
        name
    }

    pub fn node(&self, number: usize) -> String {
        format!("{}-{number}", self.name)
    }

    /// They are numbered from 0.
    pub fn add_nodes(&self, count: usize, cpus: u32) -> Vec<Value> {
        let nodes = (0..count).map(|number| set(node(&self.node(number), cpus), "metadata.labels.site", self.name));
        nodes.map(|node| self.api.create(&node)).collect()
    }

    /// Creates the objects in order, in the site's namespace unless they name another, and gives the pods.
    pub fn create(&self, objects: Vec<Value>) -> Vec<Value> {
        let mut created = Vec::new();
        for mut object in each_pod(objects, |pod| set(pod, "spec.nodeSelector.site", self.name)) {
            if object["metadata"]["namespace"] == "default" {
                object["metadata"]["namespace"] = self.name.into();
            }
            created.push(self.api.create(&object));
        }
        created.retain(|object| object["kind"] == "Pod");
        created
    }

    /// Creates the pods on the nodes 0, 1 and so on.
    pub fn add_residents(&self, pods: Vec<Value>) -> Vec<Value> {
        self.create(pods.into_iter().enumerate().map(|(number, pod)| on(&self.node(number), pod)).collect())
    }

    pub fn wait_all_bound(&self, pods: &[Value]) {
        for pod in pods {
            self.api.wait_bound(pod);
        }
    }

    pub fn is_bound(&self, pod: &Value) -> bool {
        self.api.get(pod)["spec"]["nodeName"].is_string()
    }

    /// The positions of the pods that are terminating. None may be gone.
    pub fn evicted(&self, pods: &[Value]) -> Vec<usize> {
        (0..pods.len()).filter(|at| self.api.get(&pods[*at])["metadata"]["deletionTimestamp"].is_string()).collect()
    }

    #[track_caller]
    pub fn wait_evicted(&self, pods: &[Value], count: usize) -> Vec<usize> {
        let evicted = wait_for("the evictions", || Some(self.evicted(pods)).filter(|evicted| evicted.len() >= count));
        assert_eq!(evicted.len(), count, "{evicted:?}");
        evicted
    }

    /// Deletes the pod as its kubelet would, at once.
    pub fn remove(&self, pod: &Value) {
        self.api.call("DELETE", &format!("{}?gracePeriodSeconds=0", Api::path(pod)), None);
    }

    /// Has the API server refuse some requests in the site's namespace. `probe` is a dry run of one. Gives the policy.
    pub fn forbid(&self, operation: &str, resource: &str, expression: &str, probe: impl Fn() -> u16) -> Value {
        let object = |kind: &str, spec: Value| json!({"apiVersion": "admissionregistration.k8s.io/v1", "kind": kind, "metadata": {"name": self.name}, "spec": spec});
        let rule =
            json!({"apiGroups": [""], "apiVersions": ["v1"], "operations": [operation], "resources": [resource]});
        let allowed = format!("request.namespace != '{}' || !({expression})", self.name);
        let validation = json!({"expression": allowed, "reason": "Forbidden", "message": "barred by policy"});
        let policy = json!({"matchConstraints": {"resourceRules": [rule]}, "validations": [validation]});
        self.api.create(&object("ValidatingAdmissionPolicy", policy));
        let binding = json!({"policyName": self.name, "validationActions": ["Deny"]});
        let binding = self.api.create(&object("ValidatingAdmissionPolicyBinding", binding));
        wait_until("the policy to work", || probe() == 403);
        binding
    }
}
