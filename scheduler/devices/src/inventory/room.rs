//! What the allocated partitions of a pool leave for others.

use berth_abi::Quantity;

use super::counters::{CounterUse, Membership, Total};
use super::listing::Listed;

pub struct Room<'a> {
    /// By counter.
    left: Vec<Quantity>,
    /// Of the allocated devices.
    memberships: Vec<&'a Membership>,
}

fn allows(other: &Membership, set: usize, group: &str) -> bool {
    other.set != set || other.groups.iter().any(|theirs| theirs == group)
}

impl<'a> Room<'a> {
    pub(super) fn new(totals: &[Total], allocated: impl Iterator<Item = &'a Listed>) -> Self {
        let mut room = Self { left: totals.iter().map(|total| total.amount).collect(), memberships: Vec::new() };
        if totals.is_empty() {
            return room;
        }
        for listed in allocated {
            for used in listed.counters.iter().flatten() {
                room.left[used.counter] = room.left[used.counter] - used.amount;
            }
            room.memberships.extend(&listed.memberships);
        }
        room
    }

    pub fn left(&self, counter: usize) -> Quantity {
        self.left[counter]
    }

    /// The membership's groups that every allocated device of its counter set is in.
    pub fn open_groups<'m>(&self, membership: &'m Membership) -> impl Iterator<Item = &'m str> {
        let is_open = |group: &&str| self.memberships.iter().all(|other| allows(other, membership.set, group));
        membership.groups.iter().map(String::as_str).filter(is_open)
    }

    /// Whether the device could be allocated together with `others` of the pool.
    pub fn admits<'o>(&self, listed: &Listed, others: impl Iterator<Item = &'o Listed> + Clone) -> bool {
        let is_left = |needed: &CounterUse| {
            let uses = others.clone().flat_map(|other| other.counters.iter().flatten());
            let uses = uses.filter(|used| used.counter == needed.counter);
            uses.fold(needed.amount, |total, used| total + used.amount) <= self.left(needed.counter)
        };
        let is_compatible = |membership: &Membership| {
            let theirs = || others.clone().flat_map(|other| &other.memberships);
            self.open_groups(membership).any(|group| theirs().all(|other| allows(other, membership.set, group)))
        };
        listed.counters.iter().flatten().all(is_left) && listed.memberships.iter().all(is_compatible)
    }

    /// Whether an allocated device overdraws a counter, or has no group in common with the others.
    pub(super) fn is_overdrawn_by(&self, listed: &Listed) -> bool {
        listed.counters.iter().flatten().any(|used| self.left(used.counter) < Quantity::default())
            || listed.memberships.iter().any(|membership| self.open_groups(membership).next().is_none())
    }
}
