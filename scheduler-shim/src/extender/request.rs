//! Parsing kube-scheduler's requests. None of this runs on the scheduling thread.

use std::collections::BTreeMap;
use std::sync::Arc;

use anyhow::{Context, Result, bail};
use berth_abi::Kind;
use berth_objects::NodeRecord;
use berth_scheduler::ingest::{Change, Form, Metadata, WatchedKinds};
use serde::Deserialize;
use serde_json::value::RawValue;

use super::pod::ParsedPod;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Verb {
    Filter,
    Prioritize,
    Preempt,
}

impl Verb {
    pub fn at(path: &str) -> Option<Self> {
        let name = path.strip_prefix('/')?;
        [Self::Filter, Self::Prioritize, Self::Preempt].into_iter().find(|verb| verb.name() == name)
    }

    pub fn name(self) -> &'static str {
        match self {
            Self::Filter => "filter",
            Self::Prioritize => "prioritize",
            Self::Preempt => "preempt",
        }
    }
}

/// The forms in which the plugins need pods and nodes. A reload can change them.
#[derive(Clone, Copy, PartialEq, Eq)]
pub struct Forms {
    pod: Form,
    node: Form,
}

impl Forms {
    pub fn of(kinds: &WatchedKinds) -> Self {
        Self { pod: kinds.form(Kind::POD), node: kinds.form(Kind::NODE) }
    }
}

pub struct Request {
    pub verb: Verb,
    /// The forms in which the pod and the nodes were parsed.
    pub forms: Forms,
    pub pod: ParsedPod,
    pub nodes: Arc<OfferedNodes>,
    /// The nodes that were sent whole and that our watch had not reported.
    pub unwatched_nodes: Vec<NodeRecord>,
    pub candidates: Vec<Candidate>,
}

/// The nodes that passed kube-scheduler's own filters. An answer names a node by its position here.
#[derive(Default)]
pub struct OfferedNodes {
    pub names: Vec<String>,
    /// In step with `names`, unless kube-scheduler knows us to be `nodeCacheCapable`.
    pub manifests: Option<Vec<Box<RawValue>>>,
}

/// A node on which kube-scheduler would preempt.
pub struct Candidate {
    pub node: String,
    pub victim_uids: Vec<String>,
    pub pdb_violations: i64,
}

/// `ExtenderArgs` and `ExtenderPreemptionArgs` in one.
#[derive(Deserialize)]
#[serde(rename_all = "PascalCase")]
struct Arguments<'a> {
    #[serde(borrow, alias = "pod")]
    pod: &'a RawValue,
    #[serde(alias = "nodenames")]
    node_names: Option<Vec<String>>,
    #[serde(alias = "nodes")]
    nodes: Option<NodeList>,
    node_name_to_victims: Option<BTreeMap<String, Victims>>,
    node_name_to_meta_victims: Option<BTreeMap<String, Victims>>,
}

#[derive(Deserialize)]
struct NodeList {
    items: Option<Vec<Box<RawValue>>>,
}

#[derive(Deserialize)]
struct Victims {
    #[serde(rename = "Pods")]
    pods: Option<Vec<Victim>>,
    #[serde(rename = "NumPDBViolations", default)]
    pdb_violations: i64,
}

/// A whole pod, or just its UID.
#[derive(Deserialize, Default)]
#[serde(default)]
struct Victim {
    #[serde(rename = "UID")]
    uid: Option<String>,
    metadata: Metadata,
}

impl Request {
    pub fn parse(verb: Verb, body: &[u8], forms: Forms) -> Result<Self> {
        let arguments: Arguments = serde_json::from_slice(body).context("the body is not an extender request")?;
        let nodes = match (arguments.node_names, arguments.nodes) {
            (Some(names), _) => OfferedNodes { names, manifests: None },
            (None, Some(list)) => OfferedNodes::of_manifests(list.items.unwrap_or_default()).context("Nodes")?,
            (None, None) if verb == Verb::Preempt => OfferedNodes::default(),
            (None, None) => bail!("the request has neither NodeNames nor Nodes"),
        };
        let mut victims_by_node = arguments.node_name_to_meta_victims.unwrap_or_default();
        victims_by_node.extend(arguments.node_name_to_victims.unwrap_or_default());
        Ok(Self {
            verb,
            forms,
            pod: ParsedPod::parse(arguments.pod.get(), forms.pod).context("Pod")?,
            nodes: Arc::new(nodes),
            unwatched_nodes: Vec::new(),
            candidates: victims_by_node.into_iter().map(|(node, victims)| Candidate::new(node, victims)).collect(),
        })
    }

    /// Parses the manifests at these positions. The others are not needed, since the cache has their nodes.
    pub fn with_unwatched_nodes(mut self, positions: &[usize]) -> Result<Self> {
        let kind = Arc::new(Kind::NODE.into());
        let manifests = self.nodes.manifests.as_deref().unwrap_or_default();
        for manifest in positions.iter().filter_map(|position| manifests.get(*position)) {
            if let Change::Node(node) = Change::parse(&kind, self.forms.node, manifest.get()).context("Nodes")? {
                self.unwatched_nodes.push(*node);
            }
        }
        Ok(self)
    }
}

impl OfferedNodes {
    fn of_manifests(manifests: Vec<Box<RawValue>>) -> Result<Self> {
        let mut names = Vec::new();
        for manifest in &manifests {
            names.push(Metadata::of(manifest.get())?.name);
        }
        Ok(Self { names, manifests: Some(manifests) })
    }
}

impl Candidate {
    fn new(node: String, victims: Victims) -> Self {
        let pods = victims.pods.unwrap_or_default();
        let victim_uids = pods.into_iter().map(|pod| pod.uid.unwrap_or(pod.metadata.uid)).collect();
        Self { node, victim_uids, pdb_violations: victims.pdb_violations }
    }
}
