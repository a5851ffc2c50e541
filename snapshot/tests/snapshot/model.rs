//! A cluster kept in plain maps, beside a snapshot that gets the same random updates.

use std::collections::BTreeMap;

use berth_abi::{Kind, PodId, PodState};
use berth_objects::{NodeRecord, PodRecord};
use berth_snapshot::Snapshot;
use fastrand::Rng;
use serde_json::{Value, json};

use crate::document;

pub const KINDS: [Kind; 2] =
    [Kind::new("v1", "Service", "services"), Kind::new("apps/v1", "ReplicaSet", "replicasets")];
pub const NAMESPACES: [&str; 2] = ["default", "a-longer-namespace"];
pub const KEYS: [&str; 3] = ["app", "zone", "example.com/a-long-key"];
pub const VALUES: [&str; 3] = ["", "a", "a-value-that-is-not-inline"];
pub const IMAGES: [&str; 3] = ["web:1", "web:2", "example.com/database:latest"];
pub const CLAIMS: [&str; 2] = ["data", "logs"];
pub const GPU: &str = "example.com/gpu";
pub const PODS: usize = 30;
/// Every pod's creation time, and the time at which it is assumed.
const NOW: i64 = 1000;

pub type Labels = BTreeMap<&'static str, &'static str>;

#[derive(Clone)]
pub struct ModelNode {
    pub labels: Labels,
    pub images: Vec<&'static str>,
    pub cpu: i64,
    is_tainted: bool,
    is_cordoned: bool,
}

#[derive(Clone, Default)]
pub struct ModelPod {
    pub id: PodId,
    pub labels: Labels,
    pub cpu: i64,
    pub gpus: i64,
    pub has_port: bool,
    pub claims: Vec<&'static str>,
    /// Anti-affinity to a label's key with one of some values, or with any.
    pub terms: Vec<(&'static str, Vec<&'static str>)>,
    pub is_terminating: bool,
    phase: &'static str,
    bound: Option<String>,
    assumed: Option<String>,
    is_waiting: bool,
}

pub fn pod_name(number: usize) -> (&'static str, String) {
    (NAMESPACES[number % 2], format!("pod-{}", number / 2))
}

fn some<T: Copy>(rng: &mut Rng, all: &[T]) -> Vec<T> {
    all.iter().copied().filter(|_| rng.bool()).collect()
}

fn labels(rng: &mut Rng) -> Labels {
    some(rng, &KEYS).into_iter().map(|key| (key, rng.choice(VALUES).unwrap())).collect()
}

impl ModelNode {
    fn record(&self, name: &str) -> NodeRecord {
        let images = self.images.iter().map(|name| json!({"names": [name], "sizeBytes": name.len()}));
        let manifest = json!({
            "metadata": {"name": name, "labels": self.labels, "annotations": {"cpu": self.cpu.to_string()}},
            "spec": {
                "unschedulable": self.is_cordoned,
                "taints": Vec::from_iter(self.is_tainted.then(|| json!({"key": name, "effect": "NoSchedule"}))),
            },
            "status": {
                "allocatable": {"cpu": self.cpu, "pods": 110, GPU: self.cpu / 2},
                "conditions": [{"type": "Ready", "status": if self.is_tainted { "False" } else { "True" }}],
                "images": Vec::from_iter(images),
            },
        });
        let mut record = crate::node(&manifest);
        record.document = Some(document(&manifest));
        record.protobuf = Some(vec![1; self.cpu as usize]);
        record
    }
}

impl ModelPod {
    pub fn state(&self) -> PodState {
        match (&self.bound, &self.assumed) {
            _ if ["Succeeded", "Failed"].contains(&self.phase) => PodState::Finished,
            (Some(_), _) => PodState::Bound,
            (_, Some(_)) if self.is_waiting => PodState::Waiting,
            (_, Some(_)) => PodState::Assumed,
            _ => PodState::Pending,
        }
    }

    pub fn node(&self) -> Option<&str> {
        self.bound.as_deref().or(self.assumed.as_deref())
    }

    fn record(&self, number: usize) -> PodRecord {
        let (namespace, name) = pod_name(number);
        let terms = self.terms.iter().map(|(key, values)| {
            let operator = if values.is_empty() { "Exists" } else { "In" };
            let selector = json!({"matchExpressions": [{"key": key, "operator": operator, "values": values}]});
            json!({"topologyKey": "zone", "namespaces": ["default"], "labelSelector": selector})
        });
        let volumes = self.claims.iter().map(|claim| json!({"persistentVolumeClaim": {"claimName": claim}}));
        let mut requests = json!({"cpu": format!("{}m", self.cpu)});
        if self.gpus > 0 {
            requests[GPU] = self.gpus.into();
        }
        let manifest = json!({
            "metadata": {
                "namespace": namespace, "name": name, "labels": self.labels,
                "creationTimestamp": "1970-01-01T00:00:01Z",
                "deletionTimestamp": self.is_terminating.then_some("2020-01-01T00:00:00Z"),
            },
            "spec": {
                "nodeName": self.bound.as_deref().unwrap_or(""),
                "containers": [{"resources": {"requests": requests}, "ports": [{"hostPort": u8::from(self.has_port)}]}],
                "affinity": {"podAntiAffinity": {"requiredDuringSchedulingIgnoredDuringExecution": Vec::from_iter(terms)}},
                "volumes": Vec::from_iter(volumes),
            },
            "status": {"phase": self.phase},
        });
        let mut record = crate::pod(&manifest);
        record.document = Some(document(&manifest));
        record.protobuf = Some(vec![2; self.cpu as usize]);
        record
    }

    /// Changes one thing, so that the writer's short cuts are taken too.
    fn change(&mut self, rng: &mut Rng, node: String) {
        match rng.u8(..11) {
            0 => self.labels = labels(rng),
            1 => self.cpu = rng.i64(0..500),
            2 => self.gpus = rng.i64(0..3),
            3 => self.has_port ^= true,
            4 => self.claims = some(rng, &CLAIMS),
            5 => {
                let count = rng.u8(..3);
                self.terms = (0..count).map(|_| (KEYS[rng.usize(..2)], some(rng, &VALUES[1..]))).collect();
            }
            6 => self.is_terminating ^= true,
            7 => self.phase = rng.choice(["Pending", "Running", "Running", "Succeeded", "Failed"]).unwrap(),
            8 => self.bound = self.bound.take().or(Some(node)),
            9 => self.bound = self.node().map(String::from),
            _ => {}
        }
        if matches!(self.state(), PodState::Bound | PodState::Finished) {
            self.assumed = None;
            self.is_waiting = false;
        }
    }
}

pub struct World {
    pub snapshot: Snapshot,
    pub node_names: Vec<String>,
    pub nodes: BTreeMap<String, ModelNode>,
    pub pods: BTreeMap<usize, ModelPod>,
    /// By kind, namespace and name.
    pub objects: BTreeMap<(usize, &'static str, String), Value>,
    pub store: BTreeMap<String, Vec<u8>>,
    /// Removed, and not yet released.
    absent: Vec<PodId>,
}

impl World {
    pub fn new(nodes: usize) -> Self {
        let node_names = (0..nodes).map(|number| format!("node-{number}")).collect();
        Self {
            snapshot: Snapshot::new().unwrap(),
            node_names,
            nodes: BTreeMap::new(),
            pods: BTreeMap::new(),
            objects: BTreeMap::new(),
            store: BTreeMap::new(),
            absent: Vec::new(),
        }
    }

    pub fn step(&mut self, rng: &mut Rng) {
        let node = rng.choice(&self.node_names).unwrap().clone();
        let number = rng.usize(..PODS);
        let snapshot = &mut self.snapshot;
        let len = rng.usize(..300);
        let object = (rng.usize(..2), rng.choice(NAMESPACES).unwrap(), format!("object-{}", rng.u8(..8)));
        match (rng.u8(..24), self.pods.get_mut(&number)) {
            (0..4, _) => self.set_node(rng, node),
            (4, _) => assert_eq!(snapshot.remove_node(&node), self.nodes.remove(&node).is_some()),
            (5, _) => {
                let value = json!({"text": "x".repeat(len % 3 * 100), "list": [1, 1.5, true, null]});
                let changed = snapshot.set_object(KINDS[object.0], object.1, &object.2, &document(&value)).unwrap();
                assert_eq!(changed, self.objects.insert(object, value.clone()) != Some(value));
            }
            (6, _) => {
                let removed = snapshot.remove_object(KINDS[object.0], object.1, &object.2);
                assert_eq!(removed, self.objects.remove(&object).is_some());
            }
            (7, _) => {
                let store = snapshot.store("store");
                let value = rng.bool().then(|| vec![rng.u8(..); len]);
                snapshot.write_store(store, &object.2, value.as_deref()).unwrap();
                self.store.remove(&object.2);
                self.store.extend(value.map(|value| (object.2, value)));
            }
            (8, _) => {
                for pod in self.absent.drain(..) {
                    snapshot.release_pod(pod);
                }
            }
            (_, None) => {
                let mut pod = ModelPod { phase: "Pending", ..ModelPod::default() };
                for _ in 0..rng.u8(..12) {
                    pod.change(rng, node.clone());
                }
                pod.id = snapshot.add_pod(&pod.record(number)).unwrap();
                self.pods.insert(number, pod);
            }
            (9..11, Some(pod)) => {
                snapshot.remove_pod(pod.id);
                snapshot.set_cycle_document(pod.id, Some(&document(&json!(node))));
                assert!(snapshot.update_pod(pod.id, &pod.record(number)).unwrap().is_empty());
                assert_eq!(snapshot.cluster().pod_at(pod.id).state(), PodState::Absent);
                self.absent.extend(self.pods.remove(&number).map(|pod| pod.id));
            }
            (11..14, Some(pod)) => {
                snapshot.assume(pod.id, &node, NOW);
                pod.assumed = if pod.state() == PodState::Pending { Some(node) } else { pod.assumed.take() };
            }
            (14..16, Some(pod)) => {
                let waiting = rng.u8(..3) > 0;
                snapshot.set_waiting(pod.id, waiting);
                pod.is_waiting = waiting && pod.assumed.is_some();
            }
            (16, Some(pod)) => {
                assert_eq!(snapshot.forget(pod.id), pod.assumed.take().is_some());
                pod.is_waiting = false;
            }
            (_, Some(pod)) => {
                pod.change(rng, node);
                snapshot.update_pod(pod.id, &pod.record(number)).unwrap();
            }
        }
    }

    pub fn set_node(&mut self, rng: &mut Rng, name: String) {
        let labels = labels(rng);
        let images = some(rng, &IMAGES);
        let mut node =
            ModelNode { labels, images, cpu: rng.i64(0..8), is_tainted: rng.bool(), is_cordoned: rng.bool() };
        if let Some(old) = self.nodes.get(&name).filter(|_| rng.bool()) {
            (node.labels, node.images) = (old.labels.clone(), old.images.clone());
        }
        self.snapshot.set_node(&node.record(&name)).unwrap();
        self.nodes.insert(name, node);
    }

    /// A new snapshot of the same cluster.
    pub fn rebuild(&self) -> Snapshot {
        let mut snapshot = Snapshot::new().unwrap();
        for (name, node) in &self.nodes {
            snapshot.set_node(&node.record(name)).unwrap();
        }
        for (number, pod) in &self.pods {
            let id = snapshot.add_pod(&pod.record(*number)).unwrap();
            if let Some(node) = &pod.assumed {
                snapshot.assume(id, node, NOW);
            }
            snapshot.set_waiting(id, pod.is_waiting);
        }
        for ((kind, namespace, name), value) in &self.objects {
            snapshot.set_object(KINDS[*kind], namespace, name, &document(value)).unwrap();
        }
        snapshot
    }

    /// Deletes everything.
    pub fn clear(&mut self) {
        let store = self.snapshot.store("store");
        let snapshot = &mut self.snapshot;
        let pods = std::mem::take(&mut self.pods).into_values().map(|pod| pod.id);
        for name in std::mem::take(&mut self.nodes).keys() {
            assert!(snapshot.remove_node(name));
        }
        for pod in pods.chain(self.absent.drain(..)) {
            snapshot.release_pod(pod);
        }
        for key in std::mem::take(&mut self.store).keys() {
            snapshot.write_store(store, key, None).unwrap();
        }
        for (kind, namespace, name) in std::mem::take(&mut self.objects).into_keys() {
            assert!(snapshot.remove_object(KINDS[kind], namespace, &name));
        }
    }
}
