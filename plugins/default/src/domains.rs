//! Topology domains as small numbers, so that counting by domain needs no hashing.

use std::rc::Rc;

use berth_sdk::{Cluster, Node};
use rustc_hash::FxHashMap;

use crate::per_generation::PerGeneration;

/// The domain of the nodes that lack the label, and of nodes that are gone.
pub const NO_DOMAIN: usize = 0;

/// The nodes, divided by one label into domains numbered from 1.
pub struct Domains {
    pub key: String,
    /// How many domains there are.
    pub len: usize,
    /// Whether every node has the label.
    pub is_complete: bool,
    /// The domain whose value is empty, or else [`NO_DOMAIN`].
    pub blank: usize,
    per_node: bool,
    by_node: Vec<u32>,
    /// The index of each domain's node, if no domain has two and none is blank.
    only_nodes: Option<Vec<u32>>,
}

impl Domains {
    fn new(cluster: Cluster, key: &str, per_node: bool) -> Self {
        let label = cluster.label_key(key);
        let mut numbers = FxHashMap::default();
        let mut by_node = vec![0; cluster.node_indexes()];
        let mut labelled = Vec::new();
        let mut len = 0;
        for node in cluster.nodes() {
            let Some(value) = node.value_of(&label) else { continue };
            let domain = if per_node { len + 1 } else { *numbers.entry(value).or_insert(len + 1) };
            by_node[node.index()] = domain;
            labelled.push(node.index() as u32);
            len = len.max(domain);
        }
        let len = len as usize;
        let blank = cluster.label_value("").and_then(|value| numbers.get(&value)).map_or(NO_DOMAIN, |it| *it as usize);
        let is_complete = labelled.len() == cluster.nodes().len();
        let only_nodes = (labelled.len() == len && blank == NO_DOMAIN).then_some(labelled);
        Self { key: key.into(), len, is_complete, blank, per_node, by_node, only_nodes }
    }

    #[inline]
    pub fn of(&self, node: Node) -> usize {
        self.by_node.get(node.index()).map_or(NO_DOMAIN, |domain| *domain as usize)
    }

    /// Whether each domain is one node, as with host names.
    #[inline]
    pub fn are_single_nodes(&self) -> bool {
        self.only_nodes.is_some()
    }

    /// The index of the domain's node, if [`are_single_nodes`](Self::are_single_nodes).
    #[inline]
    pub fn only_node(&self, domain: usize) -> Option<usize> {
        let index = self.only_nodes.as_ref()?.get(domain.checked_sub(1)?)?;
        Some(*index as usize)
    }
}

/// The domains of the keys in recent use.
#[derive(Default)]
pub struct DomainCache(PerGeneration<Vec<Rc<Domains>>>);

impl DomainCache {
    /// Pods choose the keys, so their number needs a bound.
    const MOST_KEYS: usize = 32;

    /// One domain per value of the label.
    pub fn by_value(&self, cluster: Cluster, key: &str) -> Rc<Domains> {
        self.get(cluster, key, false)
    }

    /// One domain per node that has the label, even where values repeat.
    pub fn by_node(&self, cluster: Cluster, key: &str) -> Rc<Domains> {
        self.get(cluster, key, true)
    }

    fn get(&self, cluster: Cluster, key: &str, per_node: bool) -> Rc<Domains> {
        let mut recent = self.0.get(cluster, Vec::new);
        let domains = match recent.iter().position(|it| it.key == key && it.per_node == per_node) {
            Some(at) => recent.remove(at),
            None => Rc::new(Domains::new(cluster, key, per_node)),
        };
        recent.truncate(Self::MOST_KEYS - 1);
        recent.insert(0, domains.clone());
        domains
    }
}
