//! The harness's cluster: a real snapshot, written from manifests.

use std::collections::HashMap;

use berth_abi::{Cluster, Kind, Node, NodeId, Pod, PodId, StoreId};
use berth_objects::{Document, NodeRecord, PodRecord};
use berth_snapshot::Snapshot;
use serde_json::Value as Json;

use super::devices;

pub(super) struct World {
    snapshot: Snapshot,
    store: StoreId,
    /// The kinds that the plugin declares.
    reads: Vec<Kind<'static>>,
    pods: HashMap<String, PodId>,
    /// The documents of the pods that have been attempted.
    documents: HashMap<PodId, Document>,
    /// Every device that has been set, by index.
    devices: Vec<Json>,
    /// Encoded as records.
    device_requests: Vec<u8>,
}

fn key(manifest: &Json) -> (&str, &str) {
    let field = |name| manifest["metadata"][name].as_str().unwrap_or_default();
    (field("namespace"), field("name"))
}

fn pod_key(manifest: &Json) -> String {
    let (namespace, name) = key(manifest);
    format!("{}/{name}", if namespace.is_empty() { "default" } else { namespace })
}

impl World {
    pub fn new(reads: Vec<Kind<'static>>) -> Result<Self, String> {
        let mut snapshot = Snapshot::new().map_err(|error| error.to_string())?;
        let store = snapshot.store("test");
        Ok(Self {
            snapshot,
            store,
            reads,
            pods: HashMap::new(),
            documents: HashMap::new(),
            devices: Vec::new(),
            device_requests: Vec::new(),
        })
    }

    pub fn cluster(&self) -> Cluster<'_> {
        self.snapshot.cluster()
    }

    pub fn set_kubernetes_minor(&mut self, minor: u32) {
        self.snapshot.set_kubernetes_minor(minor);
    }

    pub fn pod(&self, id: PodId) -> Pod<'_> {
        self.cluster().pod_at(id)
    }

    pub fn pod_id(&self, manifest: &Json) -> PodId {
        *self.pods.get(&pod_key(manifest)).expect("the pod was applied")
    }

    pub fn pod_with_uid(&self, uid: &str) -> Option<Pod<'_>> {
        self.pods.values().map(|id| self.pod(*id)).find(|pod| pod.uid() == uid)
    }

    pub fn node(&self, name: &str) -> Node<'_> {
        self.cluster().node(name).expect("the node was applied")
    }

    /// In the cluster's order.
    pub fn node_names(&self) -> Vec<String> {
        self.cluster().nodes().map(|node| node.name().to_owned()).collect()
    }

    pub fn node_ids(&self, names: &[String]) -> Vec<NodeId> {
        names.iter().map(|name| self.node(name).id()).collect()
    }

    fn declared(&self, manifest: &Json) -> Option<Kind<'static>> {
        let mut kinds = self.reads.iter().copied().filter(|it| manifest["kind"] == it.kind());
        kinds.clone().find(|kind| manifest["apiVersion"] == kind.api_version()).or_else(|| kinds.next())
    }

    pub fn apply(&mut self, manifest: &Json) {
        let json = manifest.to_string();
        let document = self.declared(manifest).map(|_| Document::parse(&json).unwrap());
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
        } else if let Some((kind, document)) = self.declared(manifest).zip(document) {
            let (namespace, name) = key(manifest);
            self.snapshot.set_object(kind, namespace, name, &document).unwrap();
        }
    }

    pub fn delete(&mut self, manifest: &Json) {
        let (namespace, name) = key(manifest);
        if manifest["kind"] == "Node" {
            self.snapshot.remove_node(name);
        } else if manifest["kind"] == "Pod" {
            self.delete_pod(self.pod_id(manifest));
        } else if let Some(kind) = self.declared(manifest) {
            self.snapshot.remove_object(kind, namespace, name);
        }
    }

    pub fn delete_pod(&mut self, pod: PodId) {
        self.pods.retain(|_, id| *id != pod);
        self.snapshot.remove_pod(pod);
    }

    pub fn keep_document(&mut self, manifest: &Json) {
        self.documents.insert(self.pod_id(manifest), Document::parse(&manifest.to_string()).unwrap());
    }

    /// As in a scheduler, only the pod that the plugin is asked about is shown whole.
    pub fn show_document(&mut self, pod: PodId) {
        self.snapshot.set_cycle_document(pod, self.documents.get(&pod));
    }

    pub fn assume(&mut self, pod: PodId, node: &str, now: i64) {
        self.snapshot.assume(pod, node, now);
    }

    pub fn set_waiting(&mut self, pod: PodId, is_waiting: bool) {
        self.snapshot.set_waiting(pod, is_waiting);
    }

    pub fn forget(&mut self, pod: PodId) {
        self.snapshot.forget(pod);
    }

    /// The node as it would be with these changes.
    pub fn view(&mut self, node: &str, added: &[PodId], removed: &[PodId]) -> NodeId {
        self.snapshot.view(self.node(node).id(), added, removed)
    }

    pub fn drop_views(&mut self) {
        self.snapshot.drop_views();
    }

    pub fn store(&self) -> StoreId {
        self.store
    }

    pub fn write_store(&mut self, key: &str, value: Option<&[u8]>) -> Result<(), String> {
        self.snapshot.write_store(self.store, key, value).map_err(|full| full.to_string())
    }

    pub fn set_devices(&mut self, node: &str, devices: &Json) {
        let mut records = Vec::new();
        for device in devices::items(devices) {
            records.push(devices::device(device, node, self.devices.len()));
            self.devices.push(device.clone());
        }
        self.snapshot.link_device_lists(self.node(node).id(), &[node]);
        self.snapshot.set_device_list(node, records);
    }

    pub fn device_name(&self, index: u32) -> String {
        self.devices[index as usize]["name"].as_str().unwrap_or_default().to_owned()
    }

    pub fn set_device_requests(&mut self, requests: &Json) {
        self.device_requests.clear();
        for request in devices::items(requests) {
            devices::request(request, &self.devices).put(&mut self.device_requests);
        }
    }

    pub fn device_requests(&self) -> &[u8] {
        &self.device_requests
    }
}
