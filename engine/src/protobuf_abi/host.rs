//! What a guest's imports do.

use std::borrow::Cow;
use std::sync::Arc;

use berth_abi::frame::MAX_OUTPUT;
use berth_abi::{Cluster, Node, NodeId, Pod};
use berth_module::Module;
use berth_objects::protobuf::{encode_node_list, encode_pod};
use serde_json::{Map, Value, json};

use super::imports::{self, Function, Getter, Outcome};
use super::output::{MAX_TEXT, Output};
use crate::fault::Fault;
use crate::sandbox::Host;
use crate::settings::Settings;
use crate::wasi::Heap;
use crate::wasi::{Wasi, arguments_of};

/// The longest name, with a score and JSON's punctuation.
const BYTES_PER_SCORE: usize = 300;
/// No name or UID is longer, and a longer text must not be hashed.
const MAX_NAME: usize = 1024;

/// A pod with its names and labels alone. The rest may hold secrets, such as `env`.
fn identity_of(pod: Pod) -> Vec<u8> {
    let labels: Map<String, Value> = pod.labels().iter().map(|(key, value)| (key.into(), value.into())).collect();
    let metadata = json!({"name": pod.name(), "namespace": pod.namespace(), "uid": pod.uid(), "labels": labels});
    encode_pod(&json!({"metadata": metadata}))
}

/// What lasts as long as the instance.
pub struct Process {
    /// What each import does, in the module's order.
    functions: Vec<Function>,
    settings: Arc<Settings>,
    wasi: Wasi,
}

impl Process {
    pub fn new(module: &Module, settings: Arc<Settings>) -> Result<Self, Fault> {
        Ok(Self { functions: imports::resolve(module.imports())?, settings, wasi: Wasi::default() })
    }
}

/// What the getters answer from. At start-up the inputs are empty.
#[derive(Default)]
pub struct Inputs<'a> {
    pub cluster: Option<Cluster<'a>>,
    pub pod: Option<Pod<'a>>,
    pub target_pod: Option<Pod<'a>>,
    pub node_name: String,
    pub nodes: &'a [NodeId],
    /// Whether `nodes` passed every filter.
    pub are_feasible: bool,
    /// The code that rejected each node, in PostFilter.
    pub codes: Vec<i32>,
    /// Each node's score, in NormalizeScore.
    pub scores: Vec<i32>,
}

/// What lasts for one hook, over all its nodes.
pub struct Context<'a> {
    inputs: Inputs<'a>,
    output: Output,
    process: &'a mut Process,
    has_listed_nodes: bool,
    outcomes: [Vec<u8>; Outcome::COUNT],
    node_list: Option<Vec<u8>>,
}

impl<'a> Inputs<'a> {
    pub fn node_names(&self) -> impl Iterator<Item = &'a str> + use<'a> {
        let cluster = self.cluster;
        self.nodes.iter().filter_map(move |id| Some(cluster?.node_at(*id).name()))
    }

    fn node(&self, name: &[u8]) -> Option<Node<'a>> {
        if name.len() > MAX_NAME {
            return None;
        }
        self.cluster?.node(str::from_utf8(name).ok()?)
    }

    fn waiting_pod(&self, uid: &[u8]) -> Option<Pod<'a>> {
        self.cluster?.waiting_pods().find(|pod| pod.uid().as_bytes() == uid)
    }

    fn by_name(&self, numbers: &[i32]) -> Value {
        self.node_names().zip(numbers.iter().copied()).collect()
    }
}

impl<'a> Context<'a> {
    pub fn new(process: &'a mut Process, inputs: Inputs<'a>) -> Self {
        Self {
            inputs,
            output: Output::default(),
            process,
            has_listed_nodes: false,
            outcomes: Default::default(),
            node_list: None,
        }
    }

    pub fn inputs(&mut self) -> &mut Inputs<'a> {
        &mut self.inputs
    }

    pub fn output(&mut self) -> &mut Output {
        &mut self.output
    }

    /// Forgets what the last export left.
    pub fn begin_export(&mut self) {
        for outcome in &mut self.outcomes {
            outcome.clear();
        }
        self.process.wasi.clear_printed();
        self.has_listed_nodes = false;
    }

    /// What the last export set, which is empty if it set nothing.
    pub fn outcome(&self, outcome: Outcome) -> &[u8] {
        &self.outcomes[outcome as usize]
    }

    /// Whether the last export asked for the node list.
    pub fn has_listed_nodes(&self) -> bool {
        self.has_listed_nodes
    }

    /// The end of what the last export printed.
    pub fn wasi(&self) -> &Wasi {
        &self.process.wasi
    }

    fn get(&mut self, getter: Getter) -> Cow<'_, [u8]> {
        let inputs = &self.inputs;
        let pod = |pod: Option<Pod<'a>>| pod.map(|pod| pod.protobuf()).unwrap_or_default().into();
        // Guests parse these answers even when they are unset, so they are never empty.
        let json = |value: Value| value.to_string().into_bytes().into();
        match getter {
            Getter::Config => self.process.settings.config.as_bytes().into(),
            Getter::CurrentPod => pod(inputs.pod),
            Getter::TargetPod => pod(inputs.target_pod),
            Getter::CurrentNodeName => inputs.node_name.as_bytes().into(),
            Getter::FilteredNodeList if inputs.are_feasible => json(inputs.node_names().collect()),
            Getter::FilteredNodeList => json(json!([])),
            Getter::NodeToStatusMap => json(inputs.by_name(&inputs.codes)),
            Getter::NodeScoreList => json(inputs.by_name(&inputs.scores)),
            Getter::NodeList => {
                self.has_listed_nodes = true;
                let nodes = inputs.cluster.into_iter().flat_map(Cluster::nodes).map(|node| node.protobuf());
                self.node_list.get_or_insert_with(|| encode_node_list(nodes)).as_slice().into()
            }
        }
    }

    fn set(&mut self, outcome: Outcome, bytes: Result<&[u8], Fault>) -> Result<(), Fault> {
        let limit = MAX_OUTPUT + self.inputs.scores.len() * BYTES_PER_SCORE;
        let bytes = match (outcome, bytes) {
            (Outcome::StatusReason, Ok(bytes)) => &bytes[..bytes.len().min(MAX_TEXT)],
            (Outcome::StatusReason, Err(_)) => b"its reason is outside its memory",
            (_, bytes) => bytes?,
        };
        if bytes.len() > limit {
            return Err(Fault::Protocol(format!("it returned more than {} KiB from one call", limit >> 10)));
        }
        bytes.clone_into(&mut self.outcomes[outcome as usize]);
        Ok(())
    }

    /// A line with a bad pointer is dropped, as kube-scheduler-wasm-extension drops it.
    fn log(&mut self, [severity, message, len, pairs, pairs_len]: [u32; 5], heap: &mut Heap) -> Result<(), Fault> {
        if (severity as i32) < self.process.settings.log_severity {
            return Ok(());
        }
        let Ok(message) = heap.read(message, len.min(MAX_TEXT as u32)).map(<[u8]>::to_vec) else { return Ok(()) };
        let Ok(pairs) = heap.read(pairs, pairs_len) else { return Ok(()) };
        self.output.log(severity as i32, &message, pairs)
    }
}

fn image_states(node: Node) -> Map<String, Value> {
    let state = |size: i64, nodes: usize| json!({"Size": size, "NumNodes": nodes, "Nodes": null});
    node.images().map(|image| (image.name().into(), state(image.size(), image.nodes().len()))).collect()
}

impl Host for Context<'_> {
    fn call(&mut self, import: usize, arguments: &[i64], heap: &mut [u8]) -> Result<i64, Fault> {
        let arguments = arguments_of(arguments);
        let [pointer, len, buffer, limit, _] = arguments;
        let heap = &mut Heap::new(heap);
        let function = self.process.functions.get(import).ok_or_else(|| Fault::sandbox("an import is not linked"))?;
        match *function {
            Function::Get(getter) => return heap.offer(pointer, len, &self.get(getter)),
            Function::Node => {
                let node = self.inputs.node(heap.read(pointer, len)?);
                return heap.offer(buffer, limit, node.map(|node| node.protobuf()).unwrap_or_default());
            }
            Function::NodeImageStates => {
                let states = Value::from(self.inputs.node(heap.read(pointer, len)?).map(image_states));
                return heap.offer(buffer, limit, states.to_string().as_bytes());
            }
            Function::Severity => return Ok(self.process.settings.log_severity.into()),
            Function::Wasi(function) => {
                return self.process.wasi.call(function, arguments, &self.process.settings.args, heap).map(i64::from);
            }
            Function::Set(outcome) => self.set(outcome, heap.read(pointer, len))?,
            Function::Log => self.log(arguments, heap)?,
            Function::Eventf => {
                self.output.event(heap.read(pointer, len)?, self.inputs.pod.map_or("", |pod| pod.name()))?;
            }
            Function::RejectWaitingPod => {
                let pod = self.inputs.waiting_pod(heap.read(pointer, len)?);
                heap.write(buffer, &u64::from(pod.is_some()).to_le_bytes())?;
                if let Some(pod) = pod {
                    self.output.reject(pod.uid())?;
                }
            }
            Function::GetWaitingPod => match self.inputs.waiting_pod(heap.read(pointer, len)?) {
                Some(pod) => {
                    heap.offer(buffer, limit, &identity_of(pod))?;
                }
                None => heap.write(buffer, &[0; 8])?,
            },
        }
        Ok(0)
    }
}
