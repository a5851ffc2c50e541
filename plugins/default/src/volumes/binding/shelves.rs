//! Items that each select some nodes. Those with one selector share a *shelf*, and shelves are filed by label, so that a
//! node meets few but its own.

use std::cell::OnceCell;
use std::collections::BTreeSet;
use std::rc::Rc;

use berth_sdk::{Node, Operator, OwnedRequirement, OwnedSelector};
use rustc_hash::FxHashMap;

use crate::volumes::node_selector::NodeSelector;

/// Empty shelves are cleared away once they outnumber the others by this many.
const SPARE_SHELVES: usize = 64;

pub struct Shelves<T> {
    /// By the shelf's number.
    items: Rc<Vec<BTreeSet<Rc<T>>>>,
    numbers: FxHashMap<NodeSelector, usize>,
    index: Rc<Index>,
}

/// The first few wanted items of each shelf. A shelf is looked through only when a node that it selects is asked about.
pub struct Shortlist<T> {
    items: Rc<Vec<BTreeSet<Rc<T>>>>,
    most: usize,
    wanted: OnceCell<Vec<OnceCell<Vec<Rc<T>>>>>,
    index: Rc<Index>,
}

/// Lists of shelves' numbers.
#[derive(Clone, Default)]
struct Index {
    selectors: Vec<NodeSelector>,
    /// By the key and value of one `In` requirement of each term.
    filed: FxHashMap<String, FxHashMap<String, Vec<usize>>>,
    unfiled: Vec<usize>,
}

impl Index {
    /// Gives the new shelf's number.
    fn add(&mut self, selector: &NodeSelector) -> usize {
        let shelf = self.selectors.len();
        self.selectors.push(selector.clone());
        for term in selector.terms() {
            self.file(term, shelf);
        }
        shelf
    }

    fn filed_under(&self, requirement: &OwnedRequirement) -> usize {
        let Some(lists) = self.filed.get(&requirement.key) else { return 0 };
        requirement.values.iter().filter_map(|value| lists.get(value)).map(Vec::len).sum()
    }

    fn file(&mut self, term: &OwnedSelector, shelf: usize) {
        let indexable = term.requirements().iter().filter(|requirement| requirement.operator == Operator::In);
        // The emptiest list is likely a node's own, rather than its zone's.
        let Some(chosen) = indexable.min_by_key(|requirement| self.filed_under(requirement)) else {
            self.unfiled.push(shelf);
            return;
        };
        let lists = self.filed.entry(chosen.key.clone()).or_default();
        for value in &chosen.values {
            lists.entry(value.clone()).or_default().push(shelf);
        }
    }

    /// Every shelf that selects the node, and some that do not.
    fn shelves_near(&self, node: Node) -> impl Iterator<Item = usize> {
        let filed = self.filed.iter().filter_map(move |(key, lists)| lists.get(node.label(key)?));
        filed.chain([&self.unfiled]).flatten().copied()
    }
}

impl<T> Default for Shelves<T> {
    fn default() -> Self {
        Self { items: Rc::default(), numbers: FxHashMap::default(), index: Rc::default() }
    }
}

impl<T: Ord> Shelves<T> {
    pub fn insert(&mut self, selector: &NodeSelector, item: Rc<T>) {
        let shelf = self.numbers.get(selector).copied().unwrap_or_else(|| self.add_shelf(selector));
        Rc::make_mut(&mut self.items)[shelf].insert(item);
    }

    fn add_shelf(&mut self, selector: &NodeSelector) -> usize {
        let shelf = Rc::make_mut(&mut self.index).add(selector);
        self.numbers.insert(selector.clone(), shelf);
        Rc::make_mut(&mut self.items).push(BTreeSet::new());
        shelf
    }

    pub fn remove(&mut self, selector: &NodeSelector, item: &T) {
        if let Some(shelf) = self.numbers.get(selector) {
            Rc::make_mut(&mut self.items)[*shelf].remove(item);
        }
    }

    /// Clears away empty shelves, if there are many. Tells whether any item is left.
    pub fn tidy(&mut self) -> bool {
        let used = self.items.iter().filter(|items| !items.is_empty()).count();
        if self.items.len() > 2 * used + SPARE_SHELVES {
            let old = std::mem::take(self);
            for (selector, items) in old.index.selectors.iter().zip(Rc::unwrap_or_clone(old.items)) {
                items.into_iter().for_each(|item| self.insert(selector, item));
            }
        }
        used > 0
    }

    pub fn shortlist(&self, most: usize) -> Shortlist<T> {
        Shortlist { items: Rc::clone(&self.items), most, wanted: OnceCell::new(), index: Rc::clone(&self.index) }
    }
}

impl<T> Default for Shortlist<T> {
    fn default() -> Self {
        Self { items: Rc::default(), most: 0, wanted: OnceCell::new(), index: Rc::default() }
    }
}

impl<T: Ord> Shortlist<T> {
    /// The least of the wanted and free items that select the node. `is_wanted` must be the same in every call.
    pub fn first(&self, node: Node, is_wanted: impl Fn(&T) -> bool, is_free: impl Fn(&T) -> bool) -> Option<&T> {
        let wanted = self.wanted.get_or_init(|| vec![OnceCell::new(); self.items.len()]);
        let first_on = |shelf: usize| {
            let look_through =
                || self.items[shelf].iter().filter(|it| is_wanted(it)).take(self.most).cloned().collect();
            wanted[shelf].get_or_init(look_through).iter().map(Rc::as_ref).find(|item| is_free(item))
        };
        let selecting = self.index.shelves_near(node).filter(|shelf| self.index.selectors[*shelf].selects(node));
        selecting.filter_map(first_on).min()
    }
}
