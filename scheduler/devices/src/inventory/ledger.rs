//! The claims, and the allocations that the watch may not show yet.
//!
//! ```text
//! hold ─▶ begin_write ─▶ end_write ─▶ let_go ─▶ (the watch shows the last write) ─▶ forgotten
//! ```
//!
//! Until it is forgotten, a held allocation counts against its devices, whatever the watch shows.

use std::sync::Arc;

use crate::api::{Allocation, Claim};

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct ClaimKey {
    pub namespace: String,
    pub name: String,
}

impl ClaimKey {
    pub fn new(namespace: &str, name: &str) -> Self {
        Self { namespace: namespace.into(), name: name.into() }
    }
}

impl std::fmt::Display for ClaimKey {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "{}/{}", self.namespace, self.name)
    }
}

/// Where a write has left a claim, whether or not it succeeded. No request of the write can still land.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum WriteOutcome {
    /// At this `resourceVersion`.
    Exists(u64),
    Missing,
    /// Nothing was sent.
    Unchanged,
}

#[derive(Default)]
pub struct Entry {
    stored: Option<Arc<Claim>>,
    /// The watch has shown the claim's deletion, as opposed to nothing yet.
    is_deleted: bool,
    held: Option<Arc<Allocation>>,
    /// The pods between Reserve and their binding.
    holders: u32,
    writes: u32,
    /// How many of the writes take something back.
    undoing_writes: u32,
    last_write: Option<WriteOutcome>,
    last_undoing_write: Option<WriteOutcome>,
    /// The claim's devices count as free, to see what would fit then.
    is_set_aside: bool,
}

impl Entry {
    pub fn stored(&self) -> Option<&Arc<Claim>> {
        self.stored.as_ref()
    }

    /// The allocation that a further pod would share.
    pub fn allocation(&self) -> Option<&Arc<Allocation>> {
        self.stored().and_then(|claim| claim.allocation()).or(self.held.as_ref())
    }

    pub fn is_held(&self) -> bool {
        self.held.is_some()
    }

    /// A pod must not rely on what the watch shows of the claim now.
    pub fn is_in_flux(&self) -> bool {
        let is_held_in_vain = self.is_held() && (self.is_deleted || self.counted().len() > 1);
        self.undoing_writes > 0 || !self.shows(self.last_undoing_write) || is_held_in_vain
    }

    /// The allocations that count against devices.
    pub fn counted(&self) -> Vec<Arc<Allocation>> {
        if self.is_set_aside {
            return Vec::new();
        }
        let stored = self.stored().and_then(|claim| claim.allocation());
        let held = self.held.as_ref().filter(|held| !stored.is_some_and(|stored| stored.has_same_devices(held)));
        stored.into_iter().chain(held).cloned().collect()
    }

    fn shows(&self, write: Option<WriteOutcome>) -> bool {
        match write {
            _ if self.is_deleted => true,
            Some(WriteOutcome::Exists(version)) => self.stored().is_some_and(|claim| claim.version() >= version),
            Some(WriteOutcome::Missing) => self.stored.is_none(),
            Some(WriteOutcome::Unchanged) | None => true,
        }
    }

    pub(super) fn set_stored(&mut self, claim: Option<Arc<Claim>>) {
        // After a new list, another claim of the name may be all that shows of a deletion.
        let is_replaced = self.stored().zip(claim.as_ref()).is_some_and(|(old, new)| old.uid() != new.uid());
        self.is_deleted |= claim.is_none() || is_replaced;
        self.stored = claim;
    }

    /// As [`set_stored`](Self::set_stored), for what the watch has not shown. Gives the claim that was stored.
    pub(super) fn swap_stored(&mut self, claim: Option<Arc<Claim>>) -> Option<Arc<Claim>> {
        std::mem::replace(&mut self.stored, claim)
    }

    pub(super) fn set_aside(&mut self, is_set_aside: bool) {
        self.is_set_aside = is_set_aside;
    }

    pub(super) fn hold(&mut self, allocation: &Arc<Allocation>) {
        self.held.get_or_insert_with(|| Arc::clone(allocation));
        self.holders += 1;
    }

    pub(super) fn let_go(&mut self) {
        self.holders = self.holders.saturating_sub(1);
    }

    pub(super) fn begin_write(&mut self, is_undoing: bool) {
        self.writes += 1;
        self.undoing_writes += u32::from(is_undoing);
    }

    pub(super) fn end_write(&mut self, is_undoing: bool, outcome: WriteOutcome) {
        self.writes = self.writes.saturating_sub(1);
        // Replies may overtake each other.
        self.last_write = match (self.last_write, outcome) {
            (Some(WriteOutcome::Exists(old)), WriteOutcome::Exists(new)) => Some(WriteOutcome::Exists(old.max(new))),
            (earlier, WriteOutcome::Unchanged) => earlier,
            _ => Some(outcome),
        };
        if is_undoing {
            self.undoing_writes = self.undoing_writes.saturating_sub(1);
            self.last_undoing_write = self.last_write;
        }
    }

    /// Forgets all but what the watch shows, once that is the whole truth.
    pub(super) fn settle(&mut self) {
        if self.holders == 0 && self.writes == 0 && self.shows(self.last_write) {
            self.abandon();
        }
    }

    pub(super) fn abandon(&mut self) {
        *self = Self { stored: self.stored.take(), is_set_aside: self.is_set_aside, ..Self::default() };
    }

    pub(super) fn is_empty(&self) -> bool {
        self.stored.is_none() && self.holders == 0 && self.writes == 0 && self.last_write.is_none()
    }
}
