//! Items that each select some nodes. Those with one selector share a *shelf*.

use std::cell::OnceCell;
use std::collections::BTreeSet;
use std::rc::Rc;

use berth_sdk::{Cluster, Node};
use rustc_hash::FxHashMap;

use super::shelf_index::ShelfIndex;
use crate::volumes::node_selector::NodeSelector;

/// Empty shelves are cleared away once they outnumber the others by this many.
const SPARE_SHELVES: usize = 64;
/// Looking through so many items again costs less than keeping the wanted ones.
const SHORT_SHELF: usize = 16;

pub struct Shelves<T> {
    /// By the shelf's number.
    items: Rc<Vec<BTreeSet<Rc<T>>>>,
    /// How many shelves have an item.
    used: usize,
    numbers: FxHashMap<NodeSelector, usize>,
    index: Rc<ShelfIndex>,
}

/// The first few wanted items of each shelf. A shelf is looked through only when a node that it selects is asked about.
pub struct Shortlist<T> {
    items: Rc<Vec<BTreeSet<Rc<T>>>>,
    most: usize,
    /// By the shelf's number, for the long shelves.
    wanted: OnceCell<Vec<OnceCell<Vec<Rc<T>>>>>,
    index: Rc<ShelfIndex>,
}

impl<T> Default for Shelves<T> {
    fn default() -> Self {
        Self { items: Rc::default(), used: 0, numbers: FxHashMap::default(), index: Rc::default() }
    }
}

impl<T: Ord> Shelves<T> {
    pub fn is_empty(&self) -> bool {
        self.used == 0
    }

    pub fn insert(&mut self, selector: &NodeSelector, item: Rc<T>) {
        let shelf = self.numbers.get(selector).copied().unwrap_or_else(|| self.add_shelf(selector));
        let items = &mut Rc::make_mut(&mut self.items)[shelf];
        self.used += usize::from(items.is_empty());
        items.insert(item);
    }

    fn add_shelf(&mut self, selector: &NodeSelector) -> usize {
        let shelf = Rc::make_mut(&mut self.index).add(selector);
        self.numbers.insert(selector.clone(), shelf);
        Rc::make_mut(&mut self.items).push(BTreeSet::new());
        shelf
    }

    pub fn remove(&mut self, selector: &NodeSelector, item: &T) {
        let Some(shelf) = self.numbers.get(selector) else { return };
        let items = &mut Rc::make_mut(&mut self.items)[*shelf];
        if items.remove(item) && items.is_empty() {
            self.used -= 1;
        }
    }

    /// Clears away empty shelves, if there are many, and prepares for questions about the cluster's nodes.
    pub fn tidy(&mut self, cluster: Cluster) {
        if self.items.len() > 2 * self.used + SPARE_SHELVES {
            let old = std::mem::take(self);
            for (selector, items) in old.index.selectors().iter().zip(Rc::unwrap_or_clone(old.items)) {
                items.into_iter().for_each(|item| self.insert(selector, item));
            }
        }
        if !self.index.knows_nodes_of(cluster) {
            Rc::make_mut(&mut self.index).start_afresh(cluster);
        }
    }

    /// The shelves must be [tidy](Self::tidy).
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
        let first_on = |shelf: usize| {
            let mut wanted = self.items[shelf].iter().filter(|item| is_wanted(item));
            if self.items[shelf].len() <= SHORT_SHELF {
                return wanted.find(|item| is_free(item));
            }
            let kept = self.wanted.get_or_init(|| vec![OnceCell::new(); self.items.len()]);
            kept[shelf].get_or_init(|| wanted.take(self.most).cloned().collect()).iter().find(|item| is_free(item))
        };
        self.index.shelves_of(node).iter().copied().filter_map(first_on).min().map(Rc::as_ref)
    }
}
