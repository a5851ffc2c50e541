//! The nodes of one part of a test, and pods that can go only there.

use berth_tests::devices::{claim, gpus, slice};
use berth_tests::objects::{node, pod, set};
use berth_tests::{Api, ControlPlane, Value, json, wait_for};

use crate::rival::Rival;

pub const HOSTNAME: &str = "kubernetes.io/hostname";
pub const ZONE: &str = "topology.kubernetes.io/zone";

pub struct Site<'a> {
    pub plane: &'a ControlPlane,
    pub api: &'a Api,
    pub rival: Rival,
    name: String,
}

impl<'a> Site<'a> {
    pub fn new(plane: &'a ControlPlane, name: String) -> Self {
        Self { plane, api: &plane.api, rival: Rival::new(plane), name }
    }

    /// A name that no other site uses.
    pub fn name(&self, suffix: &str) -> String {
        format!("{}-{suffix}", self.name)
    }

    /// A node in the site's zone `a`, with the label `pool=berth`.
    pub fn node(&self, name: &str, cpus: u32) -> Value {
        let name = self.name(name);
        let labels = json!({HOSTNAME: name, ZONE: self.name("a"), "site": self.name, "pool": "berth"});
        set(node(&name, cpus), "metadata.labels", labels)
    }

    pub fn in_zone(&self, zone: &str, mut node: Value) -> Value {
        node["metadata"]["labels"][ZONE] = self.name(zone).into();
        node
    }

    /// Creates a node, and gives its name.
    pub fn add(&self, node: &Value) -> String {
        self.api.create(node)["metadata"]["name"].as_str().unwrap().into()
    }

    pub fn add_node(&self, cpus: u32) -> String {
        self.add(&self.node("node", cpus))
    }

    /// Creates a node with one device, `gpu-0`, and gives the node's name.
    pub fn add_gpu_node(&self, name: &str) -> String {
        let node = self.add(&self.node(name, 4));
        self.api.create(&slice(&node, gpus(1)));
        node
    }

    /// A pod for Berth.
    pub fn ours(&self, name: &str, cpus: u32) -> Value {
        set(pod(&self.name(name), cpus * 1000), "spec.nodeSelector.site", self.name.as_str())
    }

    /// A pod for the [`Rival`].
    pub fn theirs(&self, name: &str, cpus: u32) -> Value {
        set(self.ours(name, cpus), "spec.schedulerName", "by-hand")
    }

    /// A pod for kube-scheduler.
    pub fn stock(&self, name: &str, cpus: u32) -> Value {
        set(self.ours(name, cpus), "spec.schedulerName", "default-scheduler")
    }

    /// Another scheduler's pod of one CPU that already has a node.
    pub fn resident(&self, name: &str, node: &str) -> Value {
        set(self.stock(name, 1), "spec.nodeName", node)
    }

    /// A claim for one GPU.
    pub fn claim(&self, name: &str) -> Value {
        claim(&self.name(name), 1)
    }

    /// Has Berth bind a pod, and gives the pod.
    #[track_caller]
    pub fn place(&self, pod: &Value) -> Value {
        let pod = self.api.create(pod);
        self.api.wait_bound(&pod);
        pod
    }

    /// Has Berth bind a pod, and checks that the pod never waits for room or devices.
    #[track_caller]
    pub fn place_at_once(&self, pod: &Value) {
        self.api.create(pod);
        wait_for("a pod to be bound at once", || {
            let pod = self.api.get(pod);
            let conditions = pod["status"]["conditions"].to_string();
            // Berth may still see the pod before its new node.
            assert!(!conditions.contains("Insufficient") && !conditions.contains("GivingWay"), "{conditions}");
            pod["spec"]["nodeName"].as_str().map(drop)
        });
    }

    /// Whether a pod is gone or terminating.
    pub fn is_evicted(&self, pod: &Value) -> bool {
        let (status, body) = self.api.raw("GET", &Api::path(pod), &[], b"").unwrap();
        status == 404 || serde_json::from_slice::<Value>(&body).unwrap()["metadata"]["deletionTimestamp"].is_string()
    }

    /// Removes a terminating pod, as its kubelet would.
    pub fn finish_stopping(&self, pod: &Value) {
        self.api.call("DELETE", &format!("{}?gracePeriodSeconds=0", Api::path(pod)), None);
    }

    /// Gives a pod the label that [`term`](Self::term) selects.
    pub fn labelled(&self, pod: Value) -> Value {
        set(pod, "metadata.labels.app", self.name.as_str())
    }

    /// A term of affinity or spread for the [`labelled`](Self::labelled) pods.
    pub fn term(&self, topology_key: &str) -> Value {
        json!({"topologyKey": topology_key, "labelSelector": {"matchLabels": {"app": self.name}}})
    }

    /// Gives a pod required anti-affinity to the [`labelled`](Self::labelled) pods.
    pub fn avoiding(&self, topology_key: &str, pod: Value) -> Value {
        let path = "spec.affinity.podAntiAffinity.requiredDuringSchedulingIgnoredDuringExecution";
        set(pod, path, [self.term(topology_key)])
    }
}

pub fn pinned(node: &str, mut pod: Value) -> Value {
    pod["spec"]["nodeSelector"][HOSTNAME] = node.into();
    pod
}

pub fn ranked(class: &str, pod: Value) -> Value {
    set(pod, "spec.priorityClassName", class)
}

/// Once deleted, the pod stays until [`Site::finish_stopping`].
pub fn with_grace(seconds: u32, pod: Value) -> Value {
    set(pod, "spec.terminationGracePeriodSeconds", seconds)
}

pub fn using(claim: &Value, pod: Value) -> Value {
    set(pod, "spec.resourceClaims", json!([{"name": "gpu", "resourceClaimName": claim["metadata"]["name"]}]))
}
