//! Driving one plugin through its hooks.

use std::collections::{BTreeMap, HashMap};

use berth_abi::device_request::{device_indexes, put_devices};
use berth_abi::frame::{self, Call, Reply, Tag};
use berth_abi::group::VictimRecord;
use berth_abi::{Cluster, Code, DeviceRequest, Hook, Kind, NodeId, PodId, Reuse, StoreId};
use berth_objects::{Document, NodeRecord, PodRecord};
use berth_snapshot::Snapshot;
use serde_json::Value as Json;

use super::attempt::Attempt;
use super::devices;
use super::group::FormedGroup;
use super::reply::{request, status, status_of, text, texts};
use crate::plugin::Plugin;
use crate::runner::{Dispatch, Runner};
use crate::share::Share;
use crate::status::Status;

/// One plugin and a cluster.
pub struct Harness<P: Plugin> {
    runner: Runner<P>,
    snapshot: Snapshot,
    store: StoreId,
    pods: HashMap<String, PodId>,
    /// Of each pod that has been attempted.
    documents: HashMap<PodId, Document>,
    /// Every device that has been set, by index.
    devices: Vec<Json>,
    /// As records.
    device_requests: Vec<u8>,
    cycles: u64,
    now: i64,
    requests: Vec<Vec<String>>,
}

fn key(manifest: &Json) -> (&str, &str) {
    let field = |name| manifest["metadata"][name].as_str().unwrap_or_default();
    (field("namespace"), field("name"))
}

fn pod_key(manifest: &Json) -> String {
    let (namespace, name) = key(manifest);
    format!("{}/{name}", if namespace.is_empty() { "default" } else { namespace })
}

impl<P: Plugin> Harness<P> {
    /// An empty cluster, and the plugin with this `guestConfig`, or its reason for refusing it.
    pub fn new(config: &Json) -> Result<Self, String> {
        let config = config.as_str().map_or_else(|| config.to_string(), str::to_owned);
        let mut snapshot = Snapshot::new().map_err(|error| error.to_string())?;
        let store = snapshot.store("test");
        let runner = Runner::new(config.as_bytes())?;
        Ok(Self {
            runner,
            snapshot,
            store,
            pods: HashMap::new(),
            documents: HashMap::new(),
            devices: Vec::new(),
            device_requests: Vec::new(),
            cycles: 0,
            now: 0,
            requests: Vec::new(),
        })
    }

    /// The cluster.
    pub fn cluster(&self) -> Cluster<'_> {
        self.snapshot.cluster()
    }

    /// Sets what [`Cycle::now`](crate::Cycle::now) gives. It starts at 0.
    pub fn set_time(&mut self, now: i64) {
        self.now = now;
    }

    fn declared(manifest: &Json) -> Option<Kind<'static>> {
        let mut kinds = P::READS.iter().chain(P::OPTIONAL_READS).copied().filter(|it| manifest["kind"] == it.kind());
        kinds.clone().find(|kind| manifest["apiVersion"] == kind.api_version()).or_else(|| kinds.next())
    }

    /// Adds or replaces an object. As in a scheduler, kinds that are not declared are left out.
    pub fn apply(&mut self, manifest: &Json) {
        let json = manifest.to_string();
        let document = Self::declared(manifest).map(|_| Document::parse(&json).unwrap());
        if manifest["kind"] == "Node" {
            let mut node = NodeRecord::parse(&json).unwrap();
            node.document = document;
            self.snapshot.set_node(&node).unwrap();
        } else if manifest["kind"] == "Pod" {
            let mut pod = PodRecord::parse(&json).unwrap();
            pod.document = document;
            if let Some(id) = self.pods.get(&pod_key(manifest)) {
                self.snapshot.update_pod(*id, &pod).unwrap();
            } else {
                let id = self.snapshot.add_pod(&pod).unwrap();
                self.pods.insert(pod_key(manifest), id);
            }
        } else if let Some((kind, document)) = Self::declared(manifest).zip(document) {
            let (namespace, name) = key(manifest);
            self.snapshot.set_object(kind, namespace, name, &document).unwrap();
        }
    }

    /// Deletes the object with this manifest's kind and name.
    pub fn delete(&mut self, manifest: &Json) {
        let (namespace, name) = key(manifest);
        if manifest["kind"] == "Node" {
            self.snapshot.remove_node(name);
        } else if manifest["kind"] == "Pod" {
            self.snapshot.remove_pod(self.pods.remove(&pod_key(manifest)).expect("the pod was applied"));
        } else if let Some(kind) = Self::declared(manifest) {
            self.snapshot.remove_object(kind, namespace, name);
        }
    }

    /// Replaces a node's devices. Each is a mapping with a `name` and a `class`, and optionally a `driver`,
    /// `attributes`, a `capacity`, `allowMultipleAllocations`, and `allocated: true` or the capacity `consumed`:
    /// `{"name": "gpu-0", "class": "gpu", "capacity": {"memory": "80Gi"}, "consumed": {"memory": "20Gi"}}`.
    pub fn set_devices(&mut self, node: &str, devices: &Json) {
        let mut records = Vec::new();
        for device in devices::items(devices) {
            records.push(devices::device(device, node, self.devices.len()));
            self.devices.push(device.clone());
        }
        let id = self.cluster().node(node).expect("the node was applied").id();
        self.snapshot.link_device_lists(id, &[node]);
        self.snapshot.set_device_list(node, records);
    }

    /// Sets the [requests](crate::Cycle::device_requests) of the pods that are attempted from now on. Each is a
    /// mapping with a `name` and a `class`, and optionally a `claim`, a `count`, a `capacity`, and the
    /// `attributes` that a device must have. Set the devices first.
    pub fn set_device_requests(&mut self, requests: &Json) {
        self.device_requests.clear();
        for request in devices::items(requests) {
            devices::request(request, &self.devices).put(&mut self.device_requests);
        }
    }

    /// For each request, the names that the plugin [chooses](Plugin::choose_devices) among the node's
    /// available devices that the request accepts.
    pub fn choose_devices(&mut self, attempt: &Attempt, node: &str) -> Vec<Vec<String>> {
        let node = self.snapshot.cluster().node(node).expect("the node was applied");
        let mut input = Vec::new();
        for request in frame::records(&self.device_requests).flatten().filter_map(DeviceRequest::decode) {
            let offered = node.devices().filter(|device| device.is_available() && request.accepted().contains(device));
            put_devices(&mut input, request.claim(), request.name(), offered.map(|device| device.index() as u32));
        }
        let nodes = [node.id()];
        let reply = self.call(Call { input: &input, ..attempt.call(Hook::ChooseDevices, &nodes) });
        let name_of = |index: u32| self.devices[index as usize]["name"].as_str().unwrap_or_default().to_owned();
        let choices = frame::records(&reply.output).flatten().filter(|record| record.tag == Some(Tag::Devices));
        choices.map(|choice| device_indexes(choice).map(name_of).collect()).collect()
    }

    /// Applies a pod and starts a cycle for it: PreFilter, Filter, PreScore and Score.
    pub fn attempt(&mut self, pod: &Json) -> Attempt {
        let mut attempt = self.begin(pod);
        let feasible = self.find_feasible(&mut attempt);
        if P::HOOKS.contains(Hook::Score) && !feasible.is_empty() {
            self.score(&mut attempt, &feasible);
        }
        attempt
    }

    fn begin(&mut self, pod: &Json) -> Attempt {
        self.apply(pod);
        self.cycles += 1;
        let attempt = Attempt::new(self.cycles, self.pod_id(pod));
        if P::READS_POD_DOCUMENT {
            self.documents.insert(attempt.pod, Document::parse(&pod.to_string()).unwrap());
        }
        attempt
    }

    fn find_feasible(&mut self, attempt: &mut Attempt) -> Vec<NodeId> {
        let reply = self.call(attempt.call(Hook::PreFilter, &[]));
        let pre_filter = status(&reply);
        let limit = texts(&reply, Tag::NodeName);
        attempt.skips_filter = pre_filter.code() == Code::Skip;
        let mut feasible = Vec::new();
        for id in self.node_ids() {
            let name = self.cluster().node_at(id).name().to_owned();
            let status = match pre_filter.code() {
                Code::Success if limit.is_empty() || limit.contains(&name) => {
                    self.filter(attempt.call(Hook::Filter, &[id]))
                }
                Code::Success => Status::unresolvable("node(s) didn't satisfy plugin(s)"),
                Code::Skip => Status::SUCCESS,
                _ => pre_filter.clone(),
            };
            if status.is_success() {
                feasible.push(id);
            }
            attempt.statuses.insert(name, status);
        }
        feasible
    }

    fn score(&mut self, attempt: &mut Attempt, feasible: &[NodeId]) {
        let reply = self.call(attempt.call(Hook::PreScore, feasible));
        if reply.status == Code::Skip as i32 {
            return;
        }
        assert_eq!(status(&reply), Status::SUCCESS, "PreScore failed");
        let reply = self.call(attempt.call(Hook::Score, feasible));
        assert_eq!(status(&reply), Status::SUCCESS, "Score failed");
        for (id, score) in feasible.iter().zip(reply.results) {
            assert!((0..=100).contains(&score), "the score {score} is outside 0..=100");
            attempt.scores.insert(self.cluster().node_at(*id).name().into(), score.into());
        }
    }

    /// Filter's verdict on `node` with some applied pods added and others removed, as preemption
    /// asks for it.
    pub fn dry_run(&mut self, attempt: &Attempt, node: &str, added: &[&Json], removed: &[&Json]) -> Status {
        if attempt.skips_filter {
            return Status::SUCCESS;
        }
        let added: Vec<PodId> = added.iter().map(|pod| self.pod_id(pod)).collect();
        let removed: Vec<PodId> = removed.iter().map(|pod| self.pod_id(pod)).collect();
        let node = self.cluster().node(node).expect("the node was applied").id();
        let view = [self.snapshot.view(node, &added, &removed)];
        self.cycles += 1;
        let fork = Call { cycle: self.cycles, source_cycle: attempt.cycle, ..attempt.call(Hook::Fork, &view) };
        self.call(fork);
        for other_pod in removed {
            self.call(Call { hook: Hook::RemovePod, other_pod, ..fork });
        }
        for other_pod in added {
            self.call(Call { hook: Hook::AddPod, other_pod, ..fork });
        }
        self.filter(Call { hook: Hook::Filter, ..fork })
    }

    /// Runs one more hook of the attempt. Reserve assumes the pod on `node`, a Permit that waits
    /// makes it a waiting pod, PreBind ends the wait, and Unreserve forgets the pod. PostFilter gets
    /// every node, each as `Unschedulable`. Hooks before Reserve ignore `node`.
    pub fn run(&mut self, attempt: &Attempt, hook: Hook, node: &str) -> Status {
        match hook {
            Hook::Reserve => self.snapshot.assume(attempt.pod, node, self.now),
            Hook::PreBind | Hook::Unreserve => self.snapshot.set_waiting(attempt.pod, false),
            _ => {}
        }
        let mut input = Vec::new();
        frame::put_record(&mut input, Tag::NodeName, &[node.as_bytes()]);
        let nodes = self.node_ids();
        let reply = self.call(Call { input: &input, ..attempt.call(hook, &nodes) });
        let status = status(&reply);
        self.snapshot.set_waiting(attempt.pod, status.code() == Code::Wait);
        if hook == Hook::Unreserve {
            self.snapshot.forget(attempt.pod);
        }
        status
    }

    /// Applies a pod, and gives its [signature](Plugin::sign); `None` if the plugin promises nothing.
    pub fn signature(&mut self, pod: &Json) -> Option<Vec<u8>> {
        let attempt = self.begin(pod);
        let reply = self.sign(&attempt);
        let signature = frame::records(&reply.output).flatten().find(|record| record.tag == Some(Tag::Signature))?;
        (reply.values[0] != Reuse::Never as i64).then(|| signature.fields[0].to_vec())
    }

    /// Applies a pod, and gives the names of the nodes in each [group](Plugin::node_group).
    pub fn node_groups(&mut self, pod: &Json) -> Vec<Vec<String>> {
        let attempt = self.begin(pod);
        self.sign(&attempt);
        let nodes = self.node_ids();
        let reply = self.call(attempt.call(Hook::NodeGroup, &nodes));
        let mut groups = BTreeMap::<i32, Vec<String>>::new();
        for (node, group) in nodes.into_iter().zip(reply.results) {
            groups.entry(group).or_default().push(self.cluster().node_at(node).name().into());
        }
        groups.into_values().collect()
    }

    fn sign(&mut self, attempt: &Attempt) -> Reply {
        self.call(attempt.call(Hook::PreFilter, &[]));
        self.call(attempt.call(Hook::Sign, &[]))
    }

    /// The attempt's pod's place in the queue.
    pub fn sort_key(&mut self, attempt: &Attempt) -> [i64; 4] {
        self.call(attempt.call(Hook::QueueSort, &[])).values
    }

    /// Applies a pod, and gives the group that the plugin [forms](Plugin::form_group) for it, or its objection.
    pub fn form_group(&mut self, pod: &Json) -> Result<Option<FormedGroup>, Status> {
        let attempt = self.begin(pod);
        let reply = self.call(attempt.call(Hook::FormGroup, &[]));
        match status(&reply) {
            status if status.is_success() => Ok(Some(FormedGroup::read(&reply))),
            status if status.code() == Code::Skip => Ok(None),
            status => Err(status),
        }
    }

    /// The names of the node's pods that the plugin [lets](Plugin::choose_victims) the attempt's pod evict, each
    /// with its reluctance.
    pub fn choose_victims(&mut self, attempt: &Attempt, node: &str) -> BTreeMap<String, u32> {
        let priority = self.cluster().pod_at(attempt.pod).priority();
        let node = self.cluster().node(node).expect("the node was applied");
        let names = Vec::from_iter(node.pods().map(|pod| pod.name().to_owned()));
        let lower = (0..).zip(node.pods()).filter(|(_, pod)| pod.priority() < priority);
        let mut input = Vec::new();
        VictimRecord::put_all(&mut input, lower.map(|(position, _)| VictimRecord { position, reluctance: 0 }));
        let nodes = [node.id()];
        let reply = self.call(Call { input: &input, ..attempt.call(Hook::ChooseVictims, &nodes) });
        let records = frame::records(&reply.output).flatten().filter(|record| record.tag == Some(Tag::Victims));
        let victims = records.flat_map(|record| VictimRecord::decode_all(record.fields[0]));
        victims.map(|victim| (names[victim.position as usize].clone(), victim.reluctance)).collect()
    }

    /// Applies a pod, and gives its [share](Plugin::queue_share).
    pub fn queue_share(&mut self, pod: &Json) -> Option<Share> {
        let attempt = self.begin(pod);
        let reply = self.call(attempt.call(Hook::QueueShare, &[]));
        Some(Share::new(texts(&reply, Tag::Share).pop()?, reply.values[0]))
    }

    /// What the plugin has asked of the host since the last time, each as a record's name and its
    /// fields, such as `["Allow", "default/web"]`. Store writes have been applied.
    pub fn take_requests(&mut self) -> Vec<Vec<String>> {
        std::mem::take(&mut self.requests)
    }

    fn pod_id(&self, manifest: &Json) -> PodId {
        *self.pods.get(&pod_key(manifest)).expect("the pod was applied")
    }

    fn node_ids(&self) -> Vec<NodeId> {
        self.cluster().nodes().map(|node| node.id()).collect()
    }

    fn filter(&mut self, call: Call) -> Status {
        let reply = self.call(call);
        status_of(&reply, if reply.status == 0 { reply.results[0] } else { reply.status })
    }

    fn call(&mut self, call: Call) -> Reply {
        // As in a scheduler, only the pod that the plugin is asked about is shown whole.
        self.snapshot.set_cycle_document(call.pod, self.documents.get(&call.pod));
        let input = [&self.device_requests, call.input].concat();
        let call = Call { now: self.now, queued_at: self.now, store: self.store, input: &input, ..call };
        let mut results = vec![Code::Unschedulable as i32; call.nodes.len()];
        let mut output = Vec::new();
        let (status, values) = self.runner.call(self.snapshot.cluster(), &call, &mut results, &mut output);
        for record in frame::records(&output).flatten() {
            let [key, value, _] = record.fields;
            match record.tag {
                Some(Tag::StoreSet) => self.snapshot.write_store(self.store, &text(key), Some(value)).unwrap(),
                Some(Tag::StoreRemove) => self.snapshot.write_store(self.store, &text(key), None).unwrap(),
                Some(Tag::Reason | Tag::Signature | Tag::Marks | Tag::Devices) | None => {}
                Some(Tag::Group | Tag::Member | Tag::Domain | Tag::Victims | Tag::Share) => {}
                Some(tag) => self.requests.push(request(tag, &record)),
            }
        }
        Reply { status, values, results, output }
    }
}
