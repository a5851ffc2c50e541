//! Encoding the replies. None of this runs on the scheduling thread.

use std::collections::BTreeMap;

use serde::Serialize;
use serde_json::value::RawValue;
use serde_json::{Map, Value, json};

use super::request::{Candidate, OfferedNodes};

const UNKNOWN_NODE: &str = "node(s) were not yet known to the extender";
/// Up to this many nodes, a prioritize reply lists them all, which is easier to read.
const SMALL_OFFER: usize = 256;

/// What the plugins said. A node is a position in the request's [`OfferedNodes`].
pub enum Answer {
    Filter(Filtered),
    Prioritize(Vec<Priority>),
    /// The candidates that the plugins accept.
    Preempt(Vec<Candidate>),
}

pub struct Filtered {
    pub feasible: Vec<usize>,
    pub rejected: Vec<Rejected>,
    pub reasons: Vec<String>,
    pub unknown: Vec<usize>,
}

pub struct Rejected {
    pub node: usize,
    /// A position in `reasons`.
    pub reason: usize,
}

pub struct Priority {
    pub node: usize,
    /// From 0 to 10.
    pub score: i64,
}

#[derive(Serialize)]
#[serde(rename_all = "PascalCase")]
struct ExtenderFilterResult<'a> {
    node_names: Option<Vec<&'a str>>,
    nodes: Option<NodeList<'a>>,
    failed_and_unresolvable_nodes: BTreeMap<&'a str, &'a str>,
}

#[derive(Serialize)]
struct NodeList<'a> {
    items: Vec<&'a RawValue>,
}

#[derive(Serialize)]
#[serde(rename_all = "PascalCase")]
struct HostPriority<'a> {
    host: &'a str,
    score: i64,
}

impl Answer {
    pub fn encode(&self, nodes: &OfferedNodes) -> serde_json::Result<Vec<u8>> {
        match self {
            Self::Filter(filtered) => serde_json::to_vec(&filter_result(filtered, nodes)),
            Self::Prioritize(priorities) => serde_json::to_vec(&host_priorities(priorities, nodes)),
            Self::Preempt(candidates) => serde_json::to_vec(&preemption_result(candidates)),
        }
    }
}

/// Every rejection is unresolvable: with `FailedNodes`, kube-scheduler's own message varies from
/// one attempt to the next, and each change of message starts another attempt.
fn filter_result<'a>(filtered: &'a Filtered, offered: &'a OfferedNodes) -> ExtenderFilterResult<'a> {
    let name = |node: &usize| offered.names[*node].as_str();
    let mut result =
        ExtenderFilterResult { node_names: None, nodes: None, failed_and_unresolvable_nodes: BTreeMap::new() };
    match &offered.manifests {
        None => result.node_names = Some(filtered.feasible.iter().map(name).collect()),
        Some(manifests) => {
            let items = filtered.feasible.iter().map(|node| &*manifests[*node]).collect();
            result.nodes = Some(NodeList { items });
        }
    }
    let rejected = filtered.rejected.iter().map(|it| (name(&it.node), filtered.reasons[it.reason].as_str()));
    let unknown = filtered.unknown.iter().map(|node| (name(node), UNKNOWN_NODE));
    result.failed_and_unresolvable_nodes = rejected.chain(unknown).collect();
    result
}

fn host_priorities<'a>(priorities: &[Priority], offered: &'a OfferedNodes) -> Vec<HostPriority<'a>> {
    // A node left out gains 0, and decoding thousands of zeros would slow kube-scheduler.
    let sent = priorities.iter().filter(|priority| priority.score > 0 || priorities.len() <= SMALL_OFFER);
    sent.map(|priority| HostPriority { host: &offered.names[priority.node], score: priority.score }).collect()
}

fn preemption_result(candidates: &[Candidate]) -> Value {
    let mut by_node = Map::new();
    for candidate in candidates {
        let pods: Value = candidate.victim_uids.iter().map(|uid| json!({"UID": uid})).collect();
        by_node.insert(candidate.node.clone(), json!({"Pods": pods, "NumPDBViolations": candidate.pdb_violations}));
    }
    json!({"NodeNameToMetaVictims": by_node})
}
