//! The truth about the cluster, and what its controllers, kubelets and provisioner do.

use std::collections::{BTreeMap, BTreeSet};

use berth_tests::objects::set;
use berth_tests::{Value, devices, json};
use fastrand::Rng;

use super::store::{Key, Store};
use crate::MIN_RUNTIME;
use crate::manifests::{self, namespace, node_name, pod_name, workload_name};
use crate::model::{Amounts, CPU, Cluster, Pod, generate};

const FIRST_START: i64 = 1_800_000_000_000;
/// Runs share the plugins' instances. Each starts this much later than the seed before, by when those have forgotten it.
const BETWEEN_RUNS: i64 = 200_000_000;
const GRACE_SECONDS: i64 = 30;

/// How a workload's pods behave, of which the scheduler knows only the owner and any deadline.
struct Habits {
    /// A ReplicaSet's pods are known never to end. Some Jobs' do not either.
    owner: &'static str,
    seconds: Option<i64>,
    states_deadline: bool,
    has_volume: bool,
}

enum Chore {
    Replace { workload: usize, rank: usize },
    Succeed { pod: usize },
    Stop { pod: usize },
    FreeClaim(Key),
    Provision(Key),
}

pub struct World {
    pub cluster: Cluster,
    pub store: Store,
    pub now: i64,
    /// When a pod last came, went or was bound.
    pub changed_at: i64,
    /// A policy refuses the deletion of these workloads' pods.
    pub protected: BTreeSet<usize>,
    rng: Rng,
    habits: Vec<Habits>,
    pod_count: usize,
    /// When each pod of a tree has had its least running time, as its start is written: to the second.
    grown_at: BTreeMap<usize, i64>,
    /// By time, and then in the order of their making.
    chores: BTreeMap<(i64, usize), Chore>,
    chore_count: usize,
}

fn timestamp(time: i64) -> String {
    jiff::Timestamp::from_second(time / 1000).unwrap().to_string()
}

impl World {
    pub fn new(seed: u64, empty: generate::Start, mut rng: Rng) -> Self {
        let start = FIRST_START + (seed % 1_000_000) as i64 * BETWEEN_RUNS;
        let cluster = empty(&mut rng);
        let mut store = Store::default();
        let class = json!({
            "apiVersion": "storage.k8s.io/v1", "kind": "StorageClass", "metadata": {"name": "files"},
            "provisioner": "files.example.com", "volumeBindingMode": "WaitForFirstConsumer",
        });
        let sample = json!({
            "apiVersion": "metrics.k8s.io/v1beta1", "kind": "NodeMetrics", "metadata": {"name": node_name(0)},
            "timestamp": timestamp(start), "window": "30s", "usage": {"cpu": "0", "memory": "0"},
        });
        let room = cluster.nodes[0].capacity[CPU].to_string();
        let cpus = json!({"name": "cpu", "capacity": room, "allocatable": room, "available": room});
        let report = json!({
            "apiVersion": "topology.node.k8s.io/v1alpha2", "kind": "NodeResourceTopology", "metadata": {"name": node_name(0)},
            "attributes": [{"name": "topologyManagerPolicy", "value": "single-numa-node"}],
            "zones": [{"name": "node-0", "type": "Node", "resources": [cpus]}],
        });
        for object in manifests::infrastructure(&cluster).into_iter().chain([class, sample, report]) {
            store.put(object);
        }
        Self {
            cluster,
            store,
            now: start,
            changed_at: start,
            protected: BTreeSet::new(),
            rng,
            habits: Vec::new(),
            pod_count: 0,
            grown_at: BTreeMap::new(),
            chores: BTreeMap::new(),
            chore_count: 0,
        }
    }

    pub fn set_time(&mut self, now: i64) {
        self.now = now;
        for pod in &mut self.cluster.pods {
            pod.is_young = self.grown_at.get(&pod.id).is_some_and(|time| now < *time);
        }
    }

    pub fn find(&self, id: usize) -> Option<&Pod> {
        self.cluster.pods.iter().find(|pod| pod.id == id)
    }

    pub fn key_of(&self, kind: &str, pod: &Pod) -> Key {
        Key::new(kind, &namespace(self.cluster.workload_of(pod).team), &pod_name(pod.id))
    }

    pub fn has_node(&self, node: usize) -> bool {
        self.store.get(&Key::new("Node", "", &node_name(node))).is_some()
    }

    /// What the pod would hold if it were bound now.
    pub fn holdings_of(&self, pod: &Pod) -> Amounts {
        let mut holds = [pod.holds[CPU], 0, 0];
        for device in self.store.get(&self.key_of("ResourceClaim", pod)).into_iter().flat_map(devices::devices_of) {
            holds[manifests::class_of_device(device.split_once('/').unwrap().1)] += 1;
        }
        holds
    }

    pub fn next_chore_at(&self) -> Option<i64> {
        self.chores.keys().next().map(|(time, _)| *time)
    }

    fn plan(&mut self, delay: i64, chore: Chore) {
        self.chore_count += 1;
        self.chores.insert((self.now + delay, self.chore_count), chore);
    }

    fn plan_soon(&mut self, chore: Chore) {
        let delay = if self.rng.bool() { 0 } else { self.rng.i64(0..3000) };
        self.plan(delay, chore);
    }

    /// Does one chore that is due, and tells whether there was one.
    pub fn do_chore(&mut self) -> bool {
        let Some(due) = self.chores.first_entry().filter(|first| first.key().0 <= self.now) else { return false };
        match due.remove() {
            Chore::Replace { workload, rank } => self.create_pod(workload, rank),
            Chore::Succeed { pod } => self.finish(pod, "Succeeded"),
            Chore::Stop { pod } => self.remove(pod),
            Chore::FreeClaim(key) => self.store.delete(&key),
            Chore::Provision(key) => self.provision(&key),
        }
        true
    }
}

/// Workloads.
impl World {
    pub fn add_workload(&mut self) {
        let position = self.cluster.workloads.len();
        let workload = generate::workload(&mut self.rng, &self.cluster);
        let kind = self.rng.u8(..8);
        let habits = Habits {
            owner: if kind == 0 { "ReplicaSet" } else { "Job" },
            seconds: (kind > 1).then(|| self.rng.i64(20..900)),
            states_deadline: kind == 2,
            has_volume: self.rng.u8(..6) == 0,
        };
        if workload.is_gang() {
            self.store.put(set(
                manifests::pod_group(position, &workload),
                "metadata.creationTimestamp",
                timestamp(self.now),
            ));
        }
        if habits.has_volume {
            let name = workload_name(position);
            self.store.put(json!({
                "apiVersion": "v1", "kind": "PersistentVolumeClaim",
                "metadata": {"name": name, "uid": name, "namespace": namespace(workload.team)},
                "spec": {"storageClassName": "files", "accessModes": ["ReadWriteMany"], "resources": {"requests": {"storage": "1Gi"}}},
            }));
        }
        let size = workload.cpus.len();
        self.cluster.workloads.push(workload);
        self.habits.push(habits);
        for rank in 0..size {
            self.create_pod(position, rank);
        }
    }

    fn create_pod(&mut self, workload: usize, rank: usize) {
        let pod = generate::pod(self.pod_count, workload, rank, &self.cluster);
        self.pod_count += 1;
        let habits = &self.habits[workload];
        let name = workload_name(workload);
        let mut manifest = set(manifests::pod(&pod, &self.cluster), "metadata.creationTimestamp", timestamp(self.now));
        manifest["metadata"]["ownerReferences"] =
            json!([{"apiVersion": "v1", "kind": habits.owner, "name": name, "uid": name, "controller": true}]);
        if habits.states_deadline {
            manifest["spec"]["activeDeadlineSeconds"] = habits.seconds.into();
        }
        if habits.has_volume {
            manifest["spec"]["volumes"] = json!([{"name": "data", "persistentVolumeClaim": {"claimName": name}}]);
        }
        for object in manifests::claim(&pod, &self.cluster).into_iter().chain([manifest]) {
            self.store.put(object);
        }
        self.cluster.pods.push(pod);
        self.changed_at = self.now;
    }

    pub fn bind(&mut self, pod: &Pod, node: usize, annotations: &BTreeMap<String, String>) {
        self.cluster = self.cluster.with_placed(pod.id, node, self.holdings_of(pod));
        let condition = json!({"type": "PodScheduled", "status": "True", "lastTransitionTime": timestamp(self.now)});
        self.store.edit(&self.key_of("Pod", pod), |manifest| {
            manifest["spec"]["nodeName"] = node_name(node).into();
            for (key, value) in annotations {
                manifest["metadata"]["annotations"][key] = value.as_str().into();
            }
            manifest["status"] = json!({"phase": "Running", "conditions": [condition]});
        });
        if self.cluster.has_tree() {
            let start = timestamp(self.now);
            self.store.edit(&self.key_of("Pod", pod), |manifest| manifest["status"]["startTime"] = start.into());
            self.grown_at.insert(pod.id, (self.now / 1000 + MIN_RUNTIME) * 1000);
            self.set_time(self.now);
        }
        if let Some(seconds) = self.habits[pod.workload].seconds {
            self.plan(seconds * 1000, Chore::Succeed { pod: pod.id });
        }
        self.changed_at = self.now;
    }

    /// Ends a running pod. One that has failed is replaced.
    pub fn finish(&mut self, id: usize, phase: &str) {
        let Some(pod) = self.find(id).filter(|pod| !pod.is_leaving).cloned() else { return };
        self.store.edit(&self.key_of("Pod", &pod), |manifest| manifest["status"]["phase"] = phase.into());
        if phase == "Succeeded" {
            let workload = &mut self.cluster.workloads[pod.workload];
            workload.succeeded += 1;
            self.store.put(json!({
                "apiVersion": "batch/v1", "kind": "Job",
                "metadata": {"name": workload_name(pod.workload), "namespace": namespace(workload.team)},
                "status": {"succeeded": workload.succeeded},
            }));
        } else {
            self.plan_soon(Chore::Replace { workload: pod.workload, rank: pod.rank });
        }
        self.vacate(&pod);
    }

    /// A victim that is stuck never stops. `reason` is that of its condition.
    pub fn evict(&mut self, id: usize, reason: &str, is_stuck: bool) {
        let Some(pod) = self.find(id).filter(|pod| !pod.is_leaving).cloned() else { return };
        if pod.node.is_none() {
            return self.remove(id);
        }
        let mark = json!({"type": "DisruptionTarget", "status": "True", "reason": reason});
        let deadline = timestamp(self.now + GRACE_SECONDS * 1000);
        self.store.edit(&self.key_of("Pod", &pod), |manifest| {
            manifest["status"]["conditions"].as_array_mut().unwrap().push(mark);
            manifest["metadata"]["deletionTimestamp"] = deadline.into();
            manifest["metadata"]["deletionGracePeriodSeconds"] = GRACE_SECONDS.into();
        });
        self.cluster.pods.iter_mut().find(|pod| pod.id == id).unwrap().is_leaving = true;
        self.plan_soon(Chore::Replace { workload: pod.workload, rank: pod.rank });
        if !is_stuck {
            let delay = self.rng.i64(0..=GRACE_SECONDS * 1000);
            self.plan(delay, Chore::Stop { pod: id });
        }
        self.changed_at = self.now;
    }

    /// Deletes a pod at once.
    pub fn remove(&mut self, id: usize) {
        let Some(pod) = self.find(id).cloned() else { return };
        self.store.delete(&self.key_of("Pod", &pod));
        if !pod.is_leaving {
            self.plan_soon(Chore::Replace { workload: pod.workload, rank: pod.rank });
        }
        self.vacate(&pod);
    }

    fn vacate(&mut self, pod: &Pod) {
        self.plan_soon(Chore::FreeClaim(self.key_of("ResourceClaim", pod)));
        self.cluster.pods.retain(|other| other.id != pod.id);
        self.changed_at = self.now;
    }

    /// Gives a running pod one more CPU in place, if its node has one. No quota is asked.
    pub fn resize(&mut self, id: usize) {
        let mut pod = self.cluster.pod(id).clone();
        if self.cluster.free_on(pod.node.unwrap())[CPU] > 0 {
            pod.holds[CPU] += 1;
            self.cluster = self.cluster.with_placed(id, pod.node.unwrap(), pod.holds);
            self.store.edit(&self.key_of("Pod", &pod), |manifest| {
                manifest["spec"]["containers"][0]["resources"]["requests"]["cpu"] = pod.holds[CPU].to_string().into();
            });
        }
    }
}

/// Nodes and volumes.
impl World {
    /// Also brings back a node that was deleted.
    pub fn set_open(&mut self, node: usize, is_open: bool) {
        self.cluster.nodes[node].is_open = is_open;
        self.store.put(manifests::node(node, &self.cluster.nodes[node]));
    }

    pub fn delete_node(&mut self, node: usize) {
        for id in Vec::from_iter(self.cluster.pods.iter().filter(|pod| pod.node == Some(node)).map(|pod| pod.id)) {
            self.remove(id);
        }
        let finished = self.store.all("Pod").filter(|pod| pod["spec"]["nodeName"] == node_name(node));
        for key in Vec::from_iter(finished.map(Key::of)) {
            self.store.delete(&key);
        }
        self.cluster.nodes[node].is_open = false;
        self.store.delete(&Key::new("Node", "", &node_name(node)));
    }

    pub fn select_node(&mut self, claim: Key, annotations: Value) {
        self.store.edit(&claim, |manifest| manifest["metadata"]["annotations"] = annotations);
        self.plan_soon(Chore::Provision(claim));
    }

    fn provision(&mut self, key: &Key) {
        let metadata = self.store.get(key).unwrap()["metadata"].clone();
        let reference = json!({"name": metadata["name"], "namespace": metadata["namespace"], "uid": metadata["uid"]});
        self.store.put(json!({
            "apiVersion": "v1", "kind": "PersistentVolume", "metadata": {"name": metadata["name"]},
            "spec": {"storageClassName": "files", "accessModes": ["ReadWriteMany"], "capacity": {"storage": "1Gi"}, "claimRef": reference},
            "status": {"phase": "Bound"},
        }));
        self.store.edit(key, |claim| {
            claim["metadata"]["annotations"]["pv.kubernetes.io/bind-completed"] = "yes".into();
            claim["spec"]["volumeName"] = metadata["name"].clone();
            claim["status"] = json!({"phase": "Bound"});
        });
    }
}
