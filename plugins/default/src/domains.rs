//! Topology domains as small numbers, so that counting by domain needs no hashing.

use std::cell::{RefCell, RefMut};
use std::rc::Rc;

use berth_sdk::{Cluster, Node};
use rustc_hash::FxHashMap;

/// A value derived from which nodes there are, and their labels and taints.
#[derive(Default)]
pub struct PerGeneration<T>(RefCell<Option<(u64, T)>>);

impl<T> PerGeneration<T> {
    pub fn get(&self, cluster: Cluster, derive: impl FnOnce() -> T) -> RefMut<'_, T> {
        let generation = cluster.node_generation();
        RefMut::map(self.0.borrow_mut(), |cached| {
            cached.take_if(|(derived_at, _)| *derived_at != generation);
            &mut cached.get_or_insert_with(|| (generation, derive())).1
        })
    }
}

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
}

impl Domains {
    fn new(cluster: Cluster, key: &str, per_node: bool) -> Self {
        let label = cluster.label_key(key);
        let (mut numbers, mut by_node) = (FxHashMap::default(), vec![0; cluster.node_indexes()]);
        let (mut len, mut is_complete) = (0, true);
        for node in cluster.nodes() {
            let (Some(value), Some(domain)) = (node.value_of(&label), by_node.get_mut(node.index())) else {
                is_complete = false;
                continue;
            };
            *domain = if per_node { len + 1 } else { *numbers.entry(value).or_insert(len + 1) };
            len = len.max(*domain);
        }
        let blank = cluster.label_value("").and_then(|value| numbers.get(&value)).map_or(NO_DOMAIN, |it| *it as usize);
        Self { key: key.into(), len: len as usize, is_complete, blank, per_node, by_node }
    }

    #[inline]
    pub fn of(&self, node: Node) -> usize {
        self.by_node.get(node.index()).map_or(NO_DOMAIN, |domain| *domain as usize)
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

/// A number per domain. Clones share the table, and keep their own changes beside it.
#[derive(Clone)]
pub struct Counts {
    pub domains: Rc<Domains>,
    /// Empty until something is added.
    table: Rc<Vec<i64>>,
    changes: Vec<(usize, i64)>,
}

impl Counts {
    pub fn new(domains: Rc<Domains>) -> Self {
        Self { domains, table: Rc::default(), changes: Vec::new() }
    }

    /// Adds amounts to the table, and gives the number of those that were for a domain.
    #[inline]
    pub fn extend(&mut self, amounts: impl Iterator<Item = (usize, i64)>) -> usize {
        let (table, mut added) = (Rc::make_mut(&mut self.table), 0);
        for (domain, amount) in amounts.filter(|(domain, _)| *domain != NO_DOMAIN) {
            if table.is_empty() {
                *table = vec![0; self.domains.len + 1];
            }
            if let Some(count) = table.get_mut(domain) {
                *count = count.saturating_add(amount);
                added += 1;
            }
        }
        added
    }

    /// Changes one domain's number in this clone alone.
    pub fn change(&mut self, domain: usize, amount: i64) {
        match self.changes.iter_mut().find(|(changed, _)| *changed == domain) {
            Some((_, change)) => *change += amount,
            None if domain != NO_DOMAIN => self.changes.push((domain, amount)),
            None => {}
        }
    }

    /// The domains that [`change`](Self::change) has touched.
    pub fn changed(&self) -> impl Iterator<Item = usize> + Clone {
        self.changes.iter().map(|(domain, _)| *domain)
    }

    /// A domain's number before any change.
    #[inline]
    pub fn original(&self, domain: usize) -> i64 {
        self.table.get(domain).copied().unwrap_or(0)
    }

    #[inline]
    pub fn get(&self, domain: usize) -> i64 {
        let change = self.changes.iter().find(|(changed, _)| *changed == domain);
        change.map_or(self.original(domain), |(_, change)| self.original(domain).saturating_add(*change))
    }

    /// The number of the node's domain; 0 if it is in none.
    #[inline]
    pub fn around(&self, node: Node) -> i64 {
        self.get(self.domains.of(node))
    }
}
