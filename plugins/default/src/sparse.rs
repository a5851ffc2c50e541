//! Sums for a few of very many places, at a cost that does not grow with the places.

use std::cell::{Cell, OnceCell};

/// Making a table costs about as much as one search for each so many places.
const PLACES_PER_SEARCH: usize = 64;

/// The sums are a list to search, until they have been asked for often enough to be worth a table.
#[derive(Clone, Default)]
pub struct Sparse {
    places: usize,
    added: Vec<Entry>,
    /// By place, with one entry for each.
    sorted: OnceCell<Vec<Entry>>,
    searches: Cell<usize>,
    table: OnceCell<Vec<i64>>,
}

#[derive(Clone, Copy)]
pub struct Entry {
    pub place: usize,
    pub amount: i64,
}

impl Sparse {
    pub fn new(places: usize) -> Self {
        Self { places, ..Self::default() }
    }

    pub fn extend(&mut self, entries: impl Iterator<Item = Entry>) {
        self.added.reserve(entries.size_hint().1.unwrap_or(0));
        self.added.extend(entries);
        self.sorted.take();
        self.table.take();
    }

    /// The places that something was added to, in order, with their sums.
    pub fn entries(&self) -> &[Entry] {
        self.sorted.get_or_init(|| {
            let mut entries = self.added.clone();
            entries.sort_by_key(|entry| entry.place);
            entries.dedup_by(|later, first| {
                let is_repeat = later.place == first.place;
                if is_repeat {
                    first.amount = first.amount.saturating_add(later.amount);
                }
                is_repeat
            });
            entries
        })
    }

    #[inline]
    pub fn get(&self, place: usize) -> i64 {
        match self.table.get() {
            Some(table) => table.get(place).copied().unwrap_or(0),
            None if self.added.is_empty() => 0,
            None => self.search(place),
        }
    }

    #[inline(never)]
    fn search(&self, place: usize) -> i64 {
        self.searches.set(self.searches.get() + 1);
        if self.searches.get() > self.places / PLACES_PER_SEARCH {
            self.table.get_or_init(|| self.make_table());
        }
        let entries = self.entries();
        entries.binary_search_by_key(&place, |entry| entry.place).map_or(0, |position| entries[position].amount)
    }

    fn make_table(&self) -> Vec<i64> {
        let mut table = vec![0; self.places];
        for entry in self.entries() {
            table[entry.place] = entry.amount;
        }
        table
    }
}
