//! One cluster in the form that each strategy keeps, and the work of keeping each form current.
//!
//! The two rkyv forms pay for reading the API server's JSON. Protobuf and JSON are taken to arrive
//! from the watch ready to use, and pay only for keeping the bytes, which errs in their favour.

use anyhow::{Context, Result};
use bench_copied::Amounts;
use berth_abi::{NodeId, PodId};
use berth_objects::protobuf;
use berth_objects::{Document, NodeRecord, PodRecord};
use berth_snapshot::Snapshot;
use serde_json::Value;

use crate::archive;
use crate::objects::{self, POD_REQUESTS, Size};

/// How a host holds objects.
#[derive(Clone, Copy, PartialEq)]
pub enum Form {
    Rkyv,
    Protobuf,
    Json,
    Snapshot,
}

/// One version of an object, as a watch would deliver it.
pub struct Version {
    json: String,
    protobuf: Vec<u8>,
}

impl Version {
    pub fn node(node: &Value) -> Self {
        Self { json: node.to_string(), protobuf: protobuf::encode_node(node) }
    }

    pub fn pod(pod: &Value) -> Self {
        Self { json: pod.to_string(), protobuf: protobuf::encode_pod(pod) }
    }

    fn keep(&self, form: Form, archive: fn(&str) -> Result<Vec<u8>>) -> Result<Vec<u8>> {
        match form {
            Form::Rkyv => archive(&self.json),
            Form::Protobuf => Ok(self.protobuf.clone()),
            _ => Ok(self.json.as_bytes().to_vec()),
        }
    }
}

/// The cluster as encoded objects.
#[derive(Default)]
pub(crate) struct Copies {
    pub pod: Vec<u8>,
    pub nodes: Vec<CopiedNode>,
}

pub(crate) struct CopiedNode {
    pub requested: Amounts,
    pub bytes: Vec<u8>,
}

pub struct World {
    pub(crate) snapshot: Snapshot,
    pub(crate) nodes: Vec<NodeId>,
    /// The pod to place.
    pub(crate) pod: Option<PodId>,
    /// By [`Form`].
    pub(crate) copies: [Copies; 3],
}

impl World {
    /// So many nodes, with a pod on each and one pod pending, in these forms and the snapshot.
    pub fn new(size: Size, nodes: usize, forms: &[Form]) -> Result<Self> {
        let mut world = Self { snapshot: Snapshot::new()?, nodes: Vec::new(), pod: None, copies: Default::default() };
        let copied = || forms.iter().copied().filter(|form| *form != Form::Snapshot);
        for index in 0..nodes {
            let node = Version::node(&objects::node(size, index, false));
            let (resident, requested) = objects::resident(index);
            world.update_node(Form::Snapshot, index, &node)?;
            world.snapshot.add_pod(&PodRecord::parse(&resident.to_string())?)?;
            for form in copied() {
                let bytes = node.keep(form, archive::node)?;
                world.copies[form as usize].nodes.push(CopiedNode { requested, bytes });
            }
        }
        let id = |index| Some(world.snapshot.cluster().node(&objects::node_name(index))?.id());
        world.nodes = (0..nodes).map(id).collect::<Option<_>>().context("a node is missing")?;
        let pod = Version::pod(&objects::pod(size, None));
        for form in copied().chain([Form::Snapshot]) {
            world.receive_pod(form, &pod)?;
        }
        Ok(world)
    }

    /// Also keeps each node whole, for a plugin that reads any field.
    pub fn with_documents(mut self, node_at: impl Fn(usize) -> Value) -> Result<Self> {
        for index in 0..self.nodes.len() {
            let json = node_at(index).to_string();
            let mut node = NodeRecord::parse(&json)?;
            node.document = Some(Document::parse(&json)?);
            self.snapshot.set_node(&node)?;
        }
        Ok(self)
    }

    pub fn update_node(&mut self, form: Form, index: usize, node: &Version) -> Result<()> {
        if let Some(copies) = self.copies.get_mut(form as usize) {
            copies.nodes[index].bytes = node.keep(form, archive::node)?;
        } else {
            self.snapshot.set_node(&NodeRecord::parse(&node.json)?)?;
        }
        Ok(())
    }

    /// A pod to place arrives, and the one before it is deleted.
    pub fn receive_pod(&mut self, form: Form, pod: &Version) -> Result<()> {
        if let Some(copies) = self.copies.get_mut(form as usize) {
            copies.pod = pod.keep(form, archive::pod)?;
            return Ok(());
        }
        if let Some(old) = self.pod.take() {
            self.snapshot.release_pod(old);
        }
        let id = self.snapshot.add_pod(&PodRecord::parse(&pod.json)?)?;
        self.pod = Some(id);
        self.snapshot.set_cycle_document(id, Some(&Document::parse(&pod.json)?));
        Ok(())
    }

    /// The pod is counted against a node, `bound` confirms that, and `next` takes the pod's place.
    pub fn bind(&mut self, form: Form, index: usize, bound: &Version, next: &Version) -> Result<()> {
        let count = |requested: &mut Amounts, pods: i64| {
            let cpu = requested.cpu + pods * POD_REQUESTS.cpu;
            let memory = requested.memory + pods * POD_REQUESTS.memory;
            *std::hint::black_box(requested) = Amounts { cpu, memory, pods: requested.pods + pods };
        };
        if let Some(copies) = self.copies.get_mut(form as usize) {
            count(&mut copies.nodes[index].requested, 1);
            copies.pod = bound.keep(form, archive::pod)?;
            count(&mut copies.nodes[index].requested, -1);
        } else {
            let pod = self.pod.context("there is no pod")?;
            self.snapshot.assume(pod, &objects::node_name(index), 0);
            self.snapshot.update_pod(pod, &PodRecord::parse(&bound.json)?)?;
        }
        self.receive_pod(form, next)
    }
}
