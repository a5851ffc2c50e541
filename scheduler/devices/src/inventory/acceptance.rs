//! Which of the cluster's devices a request accepts. It is a cache, since finding out takes a walk over all of them.

use std::cell::{Cell, RefCell};

use rustc_hash::FxHashMap;

const MAX_SETS: usize = 256;

#[derive(Default)]
pub struct Acceptance {
    /// By all that the request says of devices.
    sets: RefCell<FxHashMap<Vec<u8>, Vec<u8>>>,
    /// Of the devices to which the sets refer.
    numbering: Cell<u64>,
}

impl Acceptance {
    /// A bit for each device, by its index.
    pub fn get_or_find(&self, terms: Vec<u8>, numbering: u64, find: impl FnOnce() -> Vec<u8>) -> Vec<u8> {
        let mut sets = self.sets.borrow_mut();
        if self.numbering.replace(numbering) != numbering || sets.len() > MAX_SETS {
            sets.clear();
        }
        sets.entry(terms).or_insert_with(find).clone()
    }
}
