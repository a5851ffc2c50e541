//! Choosing a node with as few questions as the plugin's signature allows, so that a false promise shows.

use std::collections::{BTreeMap, HashMap};

use berth_abi::frame::{Mark, Tag};
use berth_abi::{Hook, PodId, Reuse};

use super::host::Host;
use super::phases::{self, Statuses, passing};
use super::pod_cycle::PodCycle;
use super::reply::tagged;
use crate::status::Status;

/// What Sign gave.
pub(super) struct Promise {
    reuse: Reuse,
    signature: Vec<u8>,
    marks: Vec<Vec<Mark>>,
}

impl Promise {
    pub const NONE: Self = Self { reuse: Reuse::Never, signature: Vec::new(), marks: Vec::new() };

    pub fn ask(host: &mut Host, cycle: &mut PodCycle) -> Result<Self, Status> {
        let reply = host.ask_plainly(cycle, Hook::Sign).accepted()?.reply;
        let decode = |field: &[u8]| field.as_chunks().0.iter().copied().map(Mark::decode).collect();
        Ok(Self {
            reuse: Reuse::from_number(reply.values[0] as u32).unwrap_or(Reuse::Never),
            signature: tagged(&reply, Tag::Signature).flat_map(|record| record.fields[0]).copied().collect(),
            marks: tagged(&reply, Tag::Marks).map(|record| decode(record.fields[0])).collect(),
        })
    }

    pub fn into_signature(self) -> Option<Vec<u8>> {
        (self.reuse != Reuse::Never).then_some(self.signature)
    }

    /// What each list of marks adds up to on a node.
    fn marks_on(&self, node_index: u32) -> Vec<i64> {
        let total = |marks: &Vec<Mark>| {
            marks.iter().filter(|mark| mark.node_index == node_index).map(|mark| i64::from(mark.amount)).sum()
        };
        self.marks.iter().map(total).collect()
    }
}

/// All that an answer per node may depend on. While pods are scheduled, a node changes only in its pods.
#[derive(Clone, PartialEq, Eq, Hash)]
struct Key {
    reuse: Reuse,
    signature: Vec<u8>,
    skips_filter: bool,
    priority: i32,
    node: String,
    pods: Vec<PodId>,
}

/// The answers that the plugin gave for earlier pods.
#[derive(Default)]
pub(super) struct Memo {
    verdicts: HashMap<Key, Status>,
    scores: HashMap<Key, i64>,
    groups: HashMap<Key, i32>,
}

pub(super) enum Selection {
    Node(String),
    NoneFits(Statuses),
}

/// One pod's search for a node.
pub(super) struct Search<'a> {
    pub host: &'a mut Host,
    pub cycle: &'a mut PodCycle,
    pub promise: Promise,
}

/// Nodes that are alike to the plugin.
struct Alike {
    first: String,
    size: u32,
}

impl Memo {
    /// Runs Filter to Score.
    pub fn select(&mut self, search: &mut Search, nodes: &[String]) -> Result<Selection, Status> {
        let reuse = search.promise.reuse;
        if reuse == Reuse::PerGroup && nodes.len() > 1 {
            let mut groups = self.group(search, nodes)?;
            let statuses = phases::filter(search.host, search.cycle, &first_nodes(&groups))?;
            groups.retain(|group| statuses[&group.first].is_success());
            if !groups.is_empty() {
                return best_group(search, &groups);
            }
        }
        let score = |host: &mut Host, cycle: &mut PodCycle, nodes: &[String]| phases::score(host, cycle, nodes, &[]);
        if reuse == Reuse::ScoreOnly
            && nodes.len() > 1
            && let Selection::Node(node) = best(nodes, &recall(&mut self.scores, search, nodes, score)?)
            && phases::filter(search.host, search.cycle, std::slice::from_ref(&node))?[&node].is_success()
        {
            return Ok(Selection::Node(node));
        }
        let statuses = match reuse {
            Reuse::PerNode | Reuse::ScorePerGroup => recall(&mut self.verdicts, search, nodes, phases::filter)?,
            _ => phases::filter(search.host, search.cycle, nodes)?,
        };
        let feasible = passing(nodes, &statuses);
        match &feasible[..] {
            [] => return Ok(Selection::NoneFits(statuses)),
            [only] => return Ok(Selection::Node(only.clone())),
            _ => {}
        }
        let scores = match reuse {
            Reuse::ScorePerGroup => {
                let groups = self.group(search, &feasible)?;
                return best_group(search, &groups);
            }
            Reuse::PerNode | Reuse::ScoreOnly => recall(&mut self.scores, search, &feasible, score)?,
            _ => score(search.host, search.cycle, &feasible)?,
        };
        Ok(best(&feasible, &scores))
    }

    fn group(&mut self, search: &mut Search, nodes: &[String]) -> Result<Vec<Alike>, Status> {
        let numbers = recall(&mut self.groups, search, nodes, |host, cycle, nodes| {
            Ok(nodes.iter().cloned().zip(phases::node_groups(host, cycle, nodes)?).collect())
        })?;
        let mut positions = HashMap::new();
        let mut groups = Vec::new();
        for node in nodes {
            let marks = search.promise.marks_on(search.host.world().node(node).index() as u32);
            let position = *positions.entry((numbers[node], marks)).or_insert_with(|| {
                groups.push(Alike { first: node.clone(), size: 0 });
                groups.len() - 1
            });
            groups[position].size += 1;
        }
        Ok(groups)
    }
}

/// Each node's answer. The plugin is asked only about the nodes for which `known` has none.
fn recall<T: Clone>(
    known: &mut HashMap<Key, T>,
    search: &mut Search,
    nodes: &[String],
    ask: impl FnOnce(&mut Host, &mut PodCycle, &[String]) -> Result<BTreeMap<String, T>, Status>,
) -> Result<BTreeMap<String, T>, Status> {
    let keys = BTreeMap::from_iter(nodes.iter().map(|node| (node.clone(), key_of(search, node))));
    let unknown = Vec::from_iter(nodes.iter().filter(|node| !known.contains_key(&keys[*node])).cloned());
    if !unknown.is_empty() {
        let answers = ask(search.host, search.cycle, &unknown)?;
        known.extend(answers.into_iter().map(|(node, answer)| (keys[&node].clone(), answer)));
    }
    Ok(keys.into_iter().filter_map(|(node, key)| Some((node, known.get(&key)?.clone()))).collect())
}

fn key_of(search: &Search, node: &str) -> Key {
    let world = search.host.world();
    Key {
        reuse: search.promise.reuse,
        signature: search.promise.signature.clone(),
        skips_filter: search.cycle.skips_filter(),
        priority: world.pod(search.cycle.pod()).priority(),
        node: node.into(),
        pods: world.node(node).pods().map(|pod| pod.id()).collect(),
    }
}

fn first_nodes(groups: &[Alike]) -> Vec<String> {
    groups.iter().map(|group| group.first.clone()).collect()
}

fn best_group(search: &mut Search, groups: &[Alike]) -> Result<Selection, Status> {
    if let [Alike { first, size: 1 }] = groups {
        return Ok(Selection::Node(first.clone()));
    }
    let nodes = first_nodes(groups);
    let sizes = Vec::from_iter(groups.iter().map(|group| group.size));
    Ok(best(&nodes, &phases::score(search.host, search.cycle, &nodes, &sizes)?))
}

/// A tie goes to the first node.
fn best(nodes: &[String], scores: &BTreeMap<String, i64>) -> Selection {
    let best = nodes.iter().rev().max_by_key(|node| scores.get(*node));
    Selection::Node(best.expect("a node is feasible").clone())
}
