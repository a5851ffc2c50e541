//! What the guard has allowed, and the watch has yet to show.

use std::sync::Arc;

use berth_abi::PodId;
use berth_devices::api::Allocation;
use berth_devices::{ClaimKey, Inventory};
use rustc_hash::FxHashMap;

use super::request::Overdue;
use crate::cache::Cache;
use crate::clock::Millis;

/// Longer than the 10 s that other webhooks get by default, which may hold the request up.
const OVERDUE_AFTER: Millis = 15_000;

struct Admission {
    /// Tells a late answer about an earlier admission from one about this.
    number: u64,
    check_at: Millis,
}

struct AdmittedAllocation {
    admission: Admission,
    allocation: Arc<Allocation>,
    /// The claim's version that the write replaces. Any later version tells what became of the write.
    version: u64,
}

#[derive(Default)]
pub(super) struct Admissions {
    count: u64,
    bindings: FxHashMap<PodId, Admission>,
    /// Two schedulers may write to one claim at once, and either may win.
    allocations: FxHashMap<ClaimKey, Vec<AdmittedAllocation>>,
}

impl Admission {
    /// Whether the driver should look now. The next look is due as long after.
    fn take_check(&mut self, now: Millis) -> bool {
        let is_due = self.check_at <= now;
        if is_due {
            self.check_at = now + OVERDUE_AFTER;
        }
        is_due
    }
}

impl Admissions {
    /// The caller assumes the pod.
    pub fn add_binding(&mut self, pod: PodId, now: Millis) {
        let admission = self.next(now);
        self.bindings.insert(pod, admission);
    }

    /// The number of the pod's admission, if it has one.
    pub fn of_pod(&self, pod: PodId) -> Option<u64> {
        Some(self.bindings.get(&pod)?.number)
    }

    /// Tells whether the pod had been admitted.
    pub fn remove_binding(&mut self, pod: PodId) -> bool {
        self.bindings.remove(&pod).is_some()
    }

    pub fn add_allocation(
        &mut self,
        claim: ClaimKey,
        version: u64,
        allocation: &Arc<Allocation>,
        inventory: &mut Inventory,
        now: Millis,
    ) {
        inventory.count_admitted(allocation);
        let admitted = AdmittedAllocation { admission: self.next(now), allocation: Arc::clone(allocation), version };
        self.allocations.entry(claim).or_default().push(admitted);
    }

    /// Stops counting the allocations whose fate the claim's newest version shows.
    pub fn settle_allocations(&mut self, claim: &ClaimKey, version: u64, inventory: &mut Inventory) {
        self.remove_allocations(claim, inventory, |admitted| version > admitted.version);
    }

    pub fn withdraw_allocation(&mut self, claim: &ClaimKey, admission: u64, inventory: &mut Inventory) {
        self.remove_allocations(claim, inventory, |admitted| admitted.admission.number == admission);
    }

    pub fn has_allocations(&self) -> bool {
        !self.allocations.is_empty()
    }

    pub fn take_overdue(&mut self, cache: &Cache, now: Millis) -> Vec<Overdue> {
        let mut overdue = Vec::new();
        for (pod, admission) in &mut self.bindings {
            if admission.take_check(now) {
                overdue.push(Overdue::Binding { pod: cache.pod_ref(*pod), admission: admission.number });
            }
        }
        for (claim, allocations) in &mut self.allocations {
            for AdmittedAllocation { admission, version, .. } in allocations {
                if admission.take_check(now) {
                    overdue.push(Overdue::Allocation {
                        claim: claim.clone(),
                        version: *version,
                        admission: admission.number,
                    });
                }
            }
        }
        overdue
    }

    fn next(&mut self, now: Millis) -> Admission {
        self.count += 1;
        Admission { number: self.count, check_at: now + OVERDUE_AFTER }
    }

    fn remove_allocations(
        &mut self,
        claim: &ClaimKey,
        inventory: &mut Inventory,
        is_over: impl Fn(&AdmittedAllocation) -> bool,
    ) {
        let Some(allocations) = self.allocations.get_mut(claim) else { return };
        for admitted in allocations.extract_if(.., |admitted| is_over(admitted)) {
            inventory.stop_counting_admitted(claim, &admitted.allocation);
        }
        if allocations.is_empty() {
            self.allocations.remove(claim);
        }
    }
}
