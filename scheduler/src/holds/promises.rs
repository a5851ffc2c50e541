//! What a group that has started is yet to get for members that do not exist. It is an amount, and on no node.

use berth_abi::PodId;
use rustc_hash::FxHashSet;

use crate::clock::Millis;
use crate::pod_group::Amount;

pub(crate) struct Promise {
    pub group: String,
    pub priority: i32,
    /// The members can take their room from pods of lower priority.
    pub may_preempt: bool,
    pub until: Millis,
    /// The promise ends with the last of these.
    pub members: FxHashSet<PodId>,
    pub amounts: Vec<Amount>,
}

impl Promise {
    pub fn amount_of(&self, resource: &str) -> i64 {
        self.amounts.iter().find(|it| it.resource == resource).map_or(0, |it| it.amount)
    }
}

/// Each change tells whether it has freed anything.
#[derive(Default)]
pub(super) struct Promises(Vec<Promise>);

impl Promises {
    pub fn iter(&self) -> impl Iterator<Item = &Promise> {
        self.0.iter()
    }

    /// Replaces the group's promise. One of nothing is not kept.
    pub fn insert(&mut self, promise: Promise) {
        self.0.retain(|other| other.group != promise.group);
        if !promise.amounts.is_empty() {
            self.0.push(promise);
        }
    }

    #[must_use]
    pub fn forget_member(&mut self, pod: PodId) -> bool {
        for promise in &mut self.0 {
            promise.members.remove(&pod);
        }
        self.remove(|promise| promise.members.is_empty())
    }

    #[must_use]
    pub fn expire(&mut self, now: Millis) -> bool {
        self.remove(|promise| promise.until <= now)
    }

    fn remove(&mut self, is_over: impl Fn(&Promise) -> bool) -> bool {
        self.0.extract_if(.., |promise| is_over(promise)).count() > 0
    }
}
