//! Items that each select some nodes, filed by label so that a node meets few but its own.

use berth_sdk::{Node, Operator, OwnedRequirement, OwnedSelector};
use rustc_hash::FxHashMap;

use crate::volumes::node_selector::NodeSelector;

pub struct ByNode<T> {
    items: Vec<(NodeSelector, T)>,
    index: Index,
}

/// Lists of positions among the items, each ascending.
#[derive(Default)]
struct Index {
    /// By the key and value of one `In` requirement of each term.
    filed: FxHashMap<String, FxHashMap<String, Vec<usize>>>,
    unfiled: Vec<usize>,
}

impl Index {
    fn filed_under(&self, requirement: &OwnedRequirement) -> usize {
        let Some(lists) = self.filed.get(&requirement.key) else { return 0 };
        requirement.values.iter().filter_map(|value| lists.get(value)).map(Vec::len).sum()
    }

    fn file(&mut self, term: &OwnedSelector, position: usize) {
        let indexable = term.requirements().iter().filter(|requirement| requirement.operator == Operator::In);
        // The emptiest list is likely a node's own, rather than its zone's.
        let Some(chosen) = indexable.min_by_key(|requirement| self.filed_under(requirement)) else {
            self.unfiled.push(position);
            return;
        };
        let lists = self.filed.entry(chosen.key.clone()).or_default();
        for value in &chosen.values {
            lists.entry(value.clone()).or_default().push(position);
        }
    }

    fn lists_for(&self, node: Node) -> impl Iterator<Item = &Vec<usize>> {
        let filed = self.filed.iter().filter_map(move |(key, lists)| lists.get(node.label(key)?));
        filed.chain([&self.unfiled])
    }
}

impl<T> ByNode<T> {
    /// Keeps the first `most` items of each distinct selector.
    pub fn new(items: impl IntoIterator<Item = (NodeSelector, T)>, most: usize) -> Self {
        let items = Vec::from_iter(items);
        let mut index = Index::default();
        let mut counts = FxHashMap::<&NodeSelector, usize>::default();
        for (position, (selector, _)) in items.iter().enumerate() {
            let count = counts.entry(selector).or_default();
            *count += 1;
            if *count > most {
                continue;
            }
            for term in selector.terms() {
                index.file(term, position);
            }
        }
        Self { items, index }
    }

    /// The earliest wanted item that selects the node.
    pub fn first(&self, node: Node, wanted: impl Fn(&T) -> bool) -> Option<&T> {
        let fits = |position: &usize| {
            let (selector, item) = self.items.get(*position)?;
            (wanted(item) && selector.selects(node)).then_some((*position, item))
        };
        let firsts = self.index.lists_for(node).filter_map(|list| list.iter().find_map(fits));
        firsts.min_by_key(|(position, _)| *position).map(|(_, item)| item)
    }
}
