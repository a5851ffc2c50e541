//! The other scheduler's queue, as far as the watch shows it.
//!
//! Among pods of one priority, a first attempt is made in the order in which they were created.

use std::collections::BTreeMap;

use rustc_hash::FxHashMap;

use crate::clock::Millis;

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct Arrival {
    pub priority: i32,
    /// Its place among all that has been seen.
    pub number: u64,
    pub at: Millis,
}

/// The pods whose first attempt has had no visible outcome yet.
#[derive(Default)]
pub(super) struct Arrivals {
    by_uid: FxHashMap<String, Arrival>,
    in_order: BTreeMap<Arrival, String>,
}

impl Arrivals {
    pub fn add(&mut self, uid: &str, arrival: Arrival) {
        self.take(uid);
        self.by_uid.insert(uid.into(), arrival);
        self.in_order.insert(arrival, uid.into());
    }

    pub fn take(&mut self, uid: &str) -> Option<Arrival> {
        let arrival = self.by_uid.remove(uid)?;
        self.in_order.remove(&arrival);
        Some(arrival)
    }

    /// The UID of a pod that is ahead of this one in the queue.
    pub fn ahead_of(&self, arrival: Arrival) -> Option<String> {
        let first = Arrival { number: 0, ..arrival };
        self.in_order.range(first..arrival).next().map(|(_, uid)| uid.clone())
    }
}
