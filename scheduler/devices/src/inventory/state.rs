//! The inventory, and the changes to it.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use berth_abi::Kind;
use berth_snapshot::Snapshot;
use rustc_hash::FxHashMap;

use super::acceptance::Acceptance;
use super::ledger::{ClaimKey, Entry, WriteOutcome};
use super::listing::{Indexes, Policies};
use super::pool::{NodePool, Pool, PoolId};
use super::publish::Publisher;
use super::searches::PastSearches;
use super::usage::Direction;
use crate::api::{
    AllocatedDevice, Allocation, CLAIMS, CLASSES, Claim, Device, DeviceObject, Request, SLICES, Slice, TAINT_RULES,
};
use crate::selector::Waiting;

/// Changes to slices, classes, rules and nodes take effect at the next [`publish`](Self::publish).
#[derive(Default)]
pub struct Inventory {
    policies: Policies,
    pools: FxHashMap<PoolId, Pool>,
    pools_of_slices: FxHashMap<String, PoolId>,
    /// The slices with a device that takes some of its node's CPU or memory.
    slices_with_node_resources: BTreeSet<String>,
    claims: FxHashMap<ClaimKey, Entry>,
    /// The held claims that have an [open](Request::is_open) request.
    open_holds: BTreeSet<ClaimKey>,
    indexes: Indexes,
    publisher: Publisher,
    news: News,
    waiting_claims: Waiting<ClaimKey>,
    past_searches: PastSearches,
    acceptance: Acceptance,
}

/// What may let a rejected pod fit.
#[derive(Default)]
pub struct News {
    pub has_freed_devices: bool,
    /// The claims that a pod can now use, or use differently.
    pub claims: Vec<ClaimKey>,
}

fn replace<T: PartialEq>(all: &mut BTreeMap<String, Arc<T>>, name: String, new: Option<&Arc<T>>) -> bool {
    let old = match new {
        Some(new) => all.insert(name, Arc::clone(new)),
        None => all.remove(&name),
    };
    old.as_ref() != new
}

impl Inventory {
    /// Tells whether a slice, a class or a rule has changed. What a claim has changed is among the news.
    pub fn set(&mut self, kind: Kind, namespace: &str, name: &str, object: &DeviceObject) -> bool {
        let has_changed_policies = match object {
            DeviceObject::Claim(claim) => {
                self.edit_stored(ClaimKey::new(namespace, name), |entry| entry.set_stored(Some(Arc::clone(claim))));
                false
            }
            DeviceObject::Slice(slice) => return self.set_slice(name, slice),
            DeviceObject::Class(class) => replace(&mut self.policies.classes, name.into(), Some(class)),
            DeviceObject::TaintRule(rule) => replace(&mut self.policies.taint_rules, rule_key(kind, name), Some(rule)),
        };
        if has_changed_policies {
            self.note_all_pools();
        }
        has_changed_policies
    }

    /// An object of a kind that has nothing to do with devices changes nothing.
    pub fn remove(&mut self, kind: Kind, namespace: &str, name: &str) {
        let has_changed_policies = match kind {
            CLAIMS => {
                self.edit_stored(ClaimKey::new(namespace, name), |entry| entry.set_stored(None));
                false
            }
            SLICES => {
                self.remove_slice(name);
                false
            }
            CLASSES => replace(&mut self.policies.classes, name.into(), None),
            _ => TAINT_RULES.contains(&kind) && replace(&mut self.policies.taint_rules, rule_key(kind, name), None),
        };
        if has_changed_policies {
            self.note_all_pools();
        }
    }

    /// The node has come, gone or been relabelled.
    pub fn note_node(&mut self, name: &str) {
        self.publisher.note_node(name);
    }

    /// Brings each node's devices up to date, here and in the snapshot.
    pub fn publish(&mut self, snapshot: &mut Snapshot) {
        self.publisher.publish(&mut self.pools, |pool| pool.relist(&self.policies, &mut self.indexes), snapshot);
    }

    pub(crate) fn policies(&self) -> &Policies {
        &self.policies
    }

    pub(crate) fn indexes(&self) -> &Indexes {
        &self.indexes
    }

    pub(crate) fn past_searches(&self) -> &PastSearches {
        &self.past_searches
    }

    pub(crate) fn acceptance(&self) -> &Acceptance {
        &self.acceptance
    }

    pub(crate) fn pools(&self) -> impl Iterator<Item = &Pool> {
        self.pools.values()
    }

    fn note_all_pools(&mut self) {
        for id in self.pools.keys() {
            self.publisher.note_pool(id.clone());
        }
    }

    pub(crate) fn waiting_claims(&self) -> &Waiting<ClaimKey> {
        &self.waiting_claims
    }

    /// Whether another thread is evaluating selectors, so that news may come although nothing changes.
    pub fn awaits_selectors(&self) -> bool {
        !self.waiting_claims.is_empty()
    }

    pub fn take_news(&mut self) -> News {
        let exists = |key: &ClaimKey| self.claims.contains_key(key);
        self.news.claims.extend(self.waiting_claims.take_ready(exists));
        std::mem::take(&mut self.news)
    }

    fn set_slice(&mut self, name: &str, slice: &Arc<Slice>) -> bool {
        let id = PoolId::new(&slice.driver, &slice.pool.name);
        if self.pools.get(&id).and_then(|pool| pool.slices.get(name)) == Some(slice) {
            return false;
        }
        self.remove_slice(name);
        self.pools.entry(id.clone()).or_default().slices.insert(name.into(), Arc::clone(slice));
        self.pools_of_slices.insert(name.into(), id.clone());
        if slice.devices.iter().any(Device::takes_node_resources) {
            self.slices_with_node_resources.insert(name.into());
        }
        self.publisher.note_pool(id);
        true
    }

    fn remove_slice(&mut self, name: &str) {
        let Some(id) = self.pools_of_slices.remove(name) else { return };
        self.slices_with_node_resources.remove(name);
        if let Some(pool) = self.pools.get_mut(&id) {
            pool.slices.remove(name);
        }
        self.publisher.note_pool(id);
    }

    /// Whether any device takes some of its node's CPU or memory.
    pub fn has_node_resources(&self) -> bool {
        !self.slices_with_node_resources.is_empty()
    }

    pub(crate) fn device_of(&self, allocated: &AllocatedDevice) -> Option<&Device> {
        let mut devices = self.pool_of(allocated)?.devices.iter().map(|listed| listed.device());
        devices.find(|device| device.name == allocated.device)
    }

    pub(crate) fn pools_of(&self, node: &str) -> impl Iterator<Item = (&Pool, &NodePool)> {
        self.publisher.pools_of(node).iter().filter_map(|seen| Some((self.pools.get(&seen.id)?, seen)))
    }
}

/// Claims.
impl Inventory {
    pub(crate) fn entry(&self, key: &ClaimKey) -> Option<&Entry> {
        self.claims.get(key)
    }

    /// The claim as the watch last showed it.
    pub fn claim(&self, key: &ClaimKey) -> Option<&Arc<Claim>> {
        self.entry(key)?.stored()
    }

    /// Counts an allocation for one more pod, until the pod [lets go](Self::let_go).
    pub fn hold(&mut self, key: &ClaimKey, allocation: &Arc<Allocation>) {
        self.edit(key, |entry| entry.hold(allocation));
    }

    /// The keys and allocations of the held claims whose specs do not tell what they get.
    pub fn open_holds(&self) -> impl Iterator<Item = (&ClaimKey, &Arc<Allocation>)> {
        self.open_holds.iter().filter_map(|key| Some((key, self.entry(key)?.allocation()?)))
    }

    pub fn let_go(&mut self, key: &ClaimKey) {
        self.edit(key, Entry::let_go);
    }

    pub fn begin_write(&mut self, key: &ClaimKey, is_undoing: bool) {
        self.edit(key, |entry| entry.begin_write(is_undoing));
    }

    pub fn end_write(&mut self, key: &ClaimKey, is_undoing: bool, outcome: WriteOutcome) {
        self.edit(key, |entry| entry.end_write(is_undoing, outcome));
    }

    /// Forgets every hold and write. The claims must be listed again before anything is allocated.
    pub fn abandon_holds(&mut self) {
        let keys: Vec<ClaimKey> = self.claims.keys().cloned().collect();
        for key in keys {
            self.edit(&key, Entry::abandon);
        }
    }

    /// Stores a claim that the API server does not have, and gives the one that was stored.
    pub(crate) fn swap_claim(&mut self, key: &ClaimKey, claim: Option<Arc<Claim>>) -> Option<Arc<Claim>> {
        let mut before = None;
        self.edit(key, |entry| before = entry.swap_stored(claim));
        before
    }

    /// Whether the claim has devices.
    pub fn is_allocated(&self, key: &ClaimKey) -> bool {
        self.entry(key).is_some_and(|entry| entry.allocation().is_some())
    }

    /// Unlike a real change, this is neither news nor published.
    pub(crate) fn set_aside(&mut self, key: &ClaimKey, is_set_aside: bool) {
        let Some(entry) = self.claims.get_mut(key) else { return };
        let given_back = entry.counted();
        entry.set_aside(is_set_aside);
        let taken = entry.counted();
        for allocation in &given_back {
            self.count_unheld(allocation, false);
        }
        for allocation in &taken {
            self.count_unheld(allocation, true);
        }
    }

    /// Counts an allocation against its devices, or stops doing so, with no claim to account for it.
    pub(crate) fn count_unheld(&mut self, allocation: &Allocation, is_counted: bool) {
        self.record(allocation, if is_counted { Direction::Take } else { Direction::GiveBack });
    }

    pub(crate) fn mark_devices_of(&mut self, key: &ClaimKey) {
        if let Some(allocation) = self.entry(key).and_then(Entry::allocation).cloned() {
            self.mark_devices(&allocation);
        }
    }

    fn mark_devices(&mut self, allocation: &Allocation) {
        for allocated in &allocation.devices.results {
            let pool = PoolId::new(&allocated.driver, &allocated.pool);
            self.publisher.note_usage(pool, &allocated.device);
        }
    }

    fn edit_stored(&mut self, key: ClaimKey, edit: impl FnOnce(&mut Entry)) {
        self.edit(&key, edit);
        self.news.claims.push(key);
    }

    fn edit(&mut self, key: &ClaimKey, edit: impl FnOnce(&mut Entry)) {
        let entry = self.claims.entry(key.clone()).or_default();
        let was_blocked = entry.is_in_flux() || entry.is_held();
        let mut given_back = entry.counted();
        edit(entry);
        entry.settle();
        let mut taken = entry.counted();
        if was_blocked && !entry.is_in_flux() {
            self.news.claims.push(key.clone());
        }
        if entry.is_held() && entry.stored().is_some_and(|claim| claim.spec().requests.iter().any(Request::is_open)) {
            self.open_holds.insert(key.clone());
        } else {
            self.open_holds.remove(key);
        }
        if entry.is_empty() {
            self.claims.remove(key);
        }

        for old in &given_back {
            self.record(old, Direction::GiveBack);
        }
        for new in &taken {
            self.record(new, Direction::Take);
        }
        let before = given_back.clone();
        given_back.retain(|old| !taken.iter().any(|new| new.has_same_devices(old)));
        taken.retain(|new| !before.iter().any(|old| old.has_same_devices(new)));
        self.news.has_freed_devices |= !given_back.is_empty();
        for allocation in given_back.iter().chain(&taken) {
            self.mark_devices(allocation);
        }
    }

    fn record(&mut self, allocation: &Allocation, direction: Direction) {
        for allocated in taken_devices(allocation) {
            self.pools.entry(PoolId::new(&allocated.driver, &allocated.pool)).or_default().record(allocated, direction);
        }
    }
}

/// Other schedulers' allocations.
impl Inventory {
    /// Whether Berth has allocated the claim, and the watch may not show that yet.
    pub fn is_held(&self, key: &ClaimKey) -> bool {
        self.entry(key).is_some_and(Entry::is_held)
    }

    /// Whether a device of this allocation, which is counted, has been given more often than it can be.
    pub fn is_overcommitted(&self, allocation: &Allocation) -> bool {
        taken_devices(allocation).any(|it| self.pool_of(it).is_some_and(|pool| pool.is_overcommitted(&it.device)))
    }

    /// Whether the allocation would take more than is left, if the claims in `absent` held nothing.
    pub fn would_overcommit(&mut self, allocation: &Allocation, absent: &[ClaimKey]) -> bool {
        for key in absent {
            self.set_aside(key, true);
        }
        self.count_unheld(allocation, true);
        let would_overcommit = self.is_overcommitted(allocation);
        self.count_unheld(allocation, false);
        for key in absent {
            self.set_aside(key, false);
        }
        would_overcommit
    }

    /// The claims that hold one of the allocation's devices, or may draw on the same counters.
    pub fn claims_competing_with(&self, allocation: &Allocation) -> Vec<ClaimKey> {
        let competes = |other: &AllocatedDevice| {
            taken_devices(allocation).any(|wanted| {
                let is_same_pool = wanted.pool == other.pool && wanted.driver == other.driver;
                is_same_pool && (wanted.device == other.device || self.pool_of(wanted).is_some_and(Pool::has_counters))
            })
        };
        let holds_any = |entry: &Entry| entry.counted().iter().any(|held| taken_devices(held).any(competes));
        self.claims.iter().filter(|(_, entry)| holds_any(entry)).map(|(key, _)| key.clone()).collect()
    }

    /// Counts an allocation that the API server is about to store.
    pub fn count_admitted(&mut self, allocation: &Allocation) {
        self.record(allocation, Direction::Take);
        self.mark_devices(allocation);
    }

    /// Undoes [`count_admitted`](Self::count_admitted), once the claim tells what became of the allocation.
    pub fn stop_counting_admitted(&mut self, key: &ClaimKey, allocation: &Allocation) {
        self.record(allocation, Direction::GiveBack);
        self.mark_devices(allocation);
        let stored = self.claim(key).and_then(|claim| claim.allocation());
        self.news.has_freed_devices |= !stored.is_some_and(|stored| stored.has_same_devices(allocation));
    }

    fn pool_of(&self, allocated: &AllocatedDevice) -> Option<&Pool> {
        self.pools.get(&PoolId::new(&allocated.driver, &allocated.pool))
    }
}

/// Access for an administrator takes nothing from others.
fn taken_devices(allocation: &Allocation) -> impl Iterator<Item = &AllocatedDevice> {
    allocation.devices.results.iter().filter(|allocated| !allocated.admin_access)
}

fn rule_key(kind: Kind, name: &str) -> String {
    format!("{}/{name}", kind.api_version())
}
