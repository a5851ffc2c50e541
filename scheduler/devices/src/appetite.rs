//! How many of some pods could at most get their devices on a node. It is arithmetic, and needs no search.

use std::collections::BTreeMap;

use berth_abi::{Device, Node, Pod, ResourceClaim};
use rustc_hash::FxHashMap;

use crate::inventory::{ClaimKey, Inventory};

/// How many further devices of each class every one of the pods needs for itself.
pub struct Appetite(BTreeMap<String, usize>);

/// Counts of pods. `usize::MAX` if the devices set no bound.
#[derive(Clone, Copy, Default)]
pub struct Seats {
    pub now: usize,
    pub if_all_were_free: usize,
}

impl Seats {
    pub fn plus(self, other: Self) -> Self {
        Self {
            now: self.now.saturating_add(other.now),
            if_all_were_free: self.if_all_were_free.saturating_add(other.if_all_were_free),
        }
    }
}

fn claims_of(pod: Pod) -> impl Iterator<Item = ClaimKey> {
    let names = pod.resource_claims().iter().filter_map(ResourceClaim::claim_name);
    names.map(move |name| ClaimKey::new(pod.namespace(), name))
}

/// Leaves out the requests whose class or count is open, and those that take nothing from others.
fn count_by_class(claims: impl Iterator<Item = ClaimKey>, inventory: &Inventory) -> BTreeMap<String, usize> {
    let unallocated = claims.filter(|key| !inventory.is_allocated(key)).filter_map(|key| inventory.claim(&key));
    let requests = unallocated.flat_map(|claim| &claim.spec().requests).filter(|request| !request.is_open());
    let mut counts = BTreeMap::<String, usize>::new();
    for wish in requests.filter_map(|request| request.first_choice()).filter(|wish| !wish.admin_access) {
        let count = counts.entry(wish.device_class_name.clone()).or_default();
        *count = count.saturating_add(wish.count.max(1));
    }
    counts
}

impl Appetite {
    /// `None` unless there is a class of which every pod needs a device.
    pub fn of(pods: &[Pod], inventory: &Inventory) -> Option<Self> {
        let mut users = FxHashMap::<ClaimKey, usize>::default();
        for key in pods.iter().flat_map(|pod| claims_of(*pod)) {
            *users.entry(key).or_default() += 1;
        }
        let own_needs = |pod: &Pod| count_by_class(claims_of(*pod).filter(|key| users[key] == 1), inventory);
        let mut least = own_needs(pods.first()?);
        for needs in pods.iter().map(own_needs) {
            for (class, count) in &mut least {
                *count = needs.get(class).map_or(0, |needed| *needed.min(count));
            }
        }
        least.retain(|_, count| *count > 0);
        (!least.is_empty()).then_some(Self(least))
    }

    pub fn seats_on(&self, node: Node) -> Seats {
        let mut seats = Seats { now: usize::MAX, if_all_were_free: usize::MAX };
        for (class, count) in &self.0 {
            let devices = || node.devices().filter(|device| device.is_in_class(class));
            if !devices().any(Device::is_shareable) {
                seats.now = seats.now.min(devices().filter(|device| !device.is_allocated()).count() / count);
                seats.if_all_were_free = seats.if_all_were_free.min(devices().count() / count);
            }
        }
        seats
    }
}
