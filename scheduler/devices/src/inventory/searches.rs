//! How hard searches have ended, so that equal nodes, equal pods and retries do not repeat them.

use std::cell::RefCell;

use rustc_hash::FxHashMap;

const MAX_SEARCHES: usize = 1 << 14;

/// One device for one request. Each field is a position.
#[derive(Clone, Copy)]
pub struct Placement {
    pub request: usize,
    pub alternative: usize,
    pub device: usize,
}

#[derive(Clone)]
pub enum SearchOutcome {
    Found(Vec<Placement>),
    Impossible,
    GaveUp { tries: u32 },
}

/// A SHA-256 of all that a search depends on, so that no outcome ever gets stale.
pub type SearchKey = [u8; 32];

#[derive(Default)]
pub struct PastSearches(RefCell<FxHashMap<SearchKey, SearchOutcome>>);

impl PastSearches {
    pub fn get(&self, key: &SearchKey) -> Option<SearchOutcome> {
        self.0.borrow().get(key).cloned()
    }

    pub fn remember(&self, key: SearchKey, outcome: SearchOutcome) {
        let mut outcomes = self.0.borrow_mut();
        if outcomes.len() >= MAX_SEARCHES {
            outcomes.clear();
        }
        outcomes.insert(key, outcome);
    }
}
