//! Sets of cluster events: what has happened, or what a plugin's queueing hints ask to hear of.

use std::hash::BuildHasher;
use std::ops::{BitOr, BitOrAssign};

use berth_abi::Events;
use berth_abi::OwnedKind;
use berth_abi::declaration::Declaration;
use berth_devices::api::{CLAIMS, KINDS};
use rustc_hash::FxBuildHasher;

/// Node and pod events in the low 32 bits, and above them changes to other kinds, by hash. A
/// collision costs only a needless retry.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub struct EventSet(u128);

impl EventSet {
    pub const NONE: Self = Self(0);
    /// Another scheduler has had its turn, so a pod that gave way may go on. No plugin sees this event.
    pub(crate) const TURN_ENDED: Self = Self(1 << 31);
    /// A change to a ResourceClaim. It has a bit of its own, since it comes with every pod that has one.
    const CLAIM_CHANGED: Self = Self(1 << 30);

    /// Any change to an object of this kind.
    pub fn of_kind(kind: &OwnedKind) -> Self {
        if kind.kind == CLAIMS.kind() && kind.api_version == CLAIMS.api_version() {
            return Self::CLAIM_CHANGED;
        }
        let bit = 32 + FxBuildHasher.hash_one(kind) % 96;
        Self(1 << bit)
    }

    /// The events after which a pod that this plugin rejected is worth another attempt.
    pub fn queueing_hints(plugin: &Declaration) -> Self {
        let mut hints = Self::from(plugin.events);
        for kind in &plugin.reads {
            hints |= Self::of_kind(kind);
        }
        if plugin.reads_devices {
            // A change to a claim retries only the pods that name it.
            for kind in KINDS.into_iter().filter(|kind| *kind != CLAIMS) {
                hints |= Self::of_kind(&kind.into());
            }
        }
        hints
    }

    pub fn is_empty(self) -> bool {
        self == Self::NONE
    }

    /// Whether pods and their claims have come or been bound, and nothing else has happened.
    pub fn is_only_arrivals(self) -> bool {
        let arrivals = Self::from(Events::POD_PENDING | Events::POD_PLACED) | Self::TURN_ENDED | Self::CLAIM_CHANGED;
        // A binding copies its node's zone to the pod's labels.
        let of_binding =
            if self.intersects(Events::POD_PLACED.into()) { Events::POD_CHANGED.into() } else { Self::NONE };
        self.0 & !(arrivals | of_binding).0 == 0
    }

    /// Whether a pod's leaving is all that the two have in common.
    pub fn shares_only_pod_removal(self, other: Self) -> bool {
        Self(self.0 & other.0) == Events::POD_REMOVED.into()
    }

    pub fn intersects(self, other: Self) -> bool {
        self.0 & other.0 != 0
    }
}

impl From<Events> for EventSet {
    fn from(events: Events) -> Self {
        Self(events.bits().into())
    }
}

impl BitOr for EventSet {
    type Output = Self;

    fn bitor(self, other: Self) -> Self {
        Self(self.0 | other.0)
    }
}

impl BitOrAssign for EventSet {
    fn bitor_assign(&mut self, other: Self) {
        self.0 |= other.0;
    }
}
