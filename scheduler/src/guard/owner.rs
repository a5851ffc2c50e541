//! The guard's state, and its rulings.

use berth_abi::{Pod, PodId, PodState};
use berth_devices::{ClaimKey, Inventory};

use super::admissions::Admissions;
use super::bindings::{Case, Finding, Uncertainty, collision_on_unseen_node};
use super::claims::{colliding_claims, takes_held_devices};
use super::presence::Presence;
use super::request::{BindingRequest, ClaimRequest, Departures, Overdue, Ruling, Suspect};
use super::short_holds::ShortHolds;
use crate::clock::Millis;
use crate::events::EventSet;
use crate::framework::Environment;

#[derive(Default)]
pub(crate) struct Guard {
    presence: Presence,
    /// As [`take_change`](Self::take_change) last told it.
    was_in_effect: bool,
    admissions: Admissions,
    short_holds: ShortHolds,
}

/// Whether it is in effect.
impl Guard {
    pub fn note_probe(&mut self, now: Millis) {
        self.presence.note_probe(now);
    }

    /// Another scheduler's decision has been, or may be, stored without being counted.
    pub fn note_bypass(&mut self, now: Millis) {
        self.presence.note_bypass(now);
    }

    pub fn stand_down(&mut self) {
        self.presence.forget_probes();
    }

    pub fn is_in_effect(&self, now: Millis) -> bool {
        self.presence.is_in_effect(now)
    }

    /// Whether the guard is in effect, if that has changed since the last call.
    pub fn take_change(&mut self, now: Millis) -> Option<bool> {
        let is_in_effect = self.is_in_effect(now);
        (std::mem::replace(&mut self.was_in_effect, is_in_effect) != is_in_effect).then_some(is_in_effect)
    }

    /// A victim of ours has this long to leave the node.
    pub fn note_victim(&mut self, node: &str, grace: Millis, now: Millis) {
        self.short_holds.note_victim(node, grace, now);
    }

    /// Whether room that Berth is preempting for on the node is refused to other schedulers.
    pub fn defends(&self, node: &str, now: Millis) -> bool {
        self.short_holds.stands_on(node, now)
    }
}

/// Bindings.
impl Guard {
    /// Judges the binding of a pending pod that counts against no node. `is_settled` tells of a pod on the node whether
    /// the API server is known to have bound it.
    pub fn judge_binding(
        &self,
        pod: PodId,
        request: &BindingRequest,
        is_settled: impl Fn(PodId) -> bool,
        env: &mut Environment,
    ) -> Ruling<Suspect> {
        let Some(node) = env.cluster().node(&request.node).map(|node| node.id()) else {
            return collision_on_unseen_node(&request.node, env).map_or(Ruling::Allow, Ruling::Refuse);
        };
        let on_node = Vec::from_iter(env.cluster().node_at(node).pods().map(|pod| pod.id()));
        let gone = match &request.departures {
            Departures::Known(uids) => uids.iter().filter_map(|uid| env.cache.pod_by_uid(uid)).collect(),
            Departures::NotLookedUp | Departures::LookupFailed => Vec::new(),
        };
        let admitted = on_node.iter().copied().filter(|pod| self.admission_of(*pod).is_some()).collect();
        let is_defended = self.defends(&request.node, env.now());
        let mut case = Case::new(pod, node, Uncertainty { gone, admitted }, is_defended, env);
        let ruling = match case.judge(env) {
            Finding::Fits => return Ruling::Allow,
            Finding::Misfit if request.departures == Departures::LookupFailed && case.involves_our_pods() => {
                Ruling::Refuse("the pod does not fit, and may collide with a pod that Berth has placed".into())
            }
            Finding::Misfit => Ruling::Allow,
            Finding::Collision(reason) => Ruling::Refuse(reason),
        };

        // A pod that is gone may feign a collision, or hide one.
        let involved = on_node.iter().chain(case.distant_opponents()).filter(|pod| is_settled(**pod));
        let suspect = |pod: Pod| Some(Suspect { uid: pod.uid().into(), node: pod.node()?.name().into() });
        let suspects = Vec::from_iter(involved.filter_map(|pod| suspect(env.cluster().pod_at(*pod))));
        let is_final = request.departures != Departures::NotLookedUp || suspects.is_empty();
        if is_final { ruling } else { Ruling::Doubt(suspects) }
    }

    /// Counts the pod against the node until the watch shows it there. Gives the events that this amounts to.
    #[must_use]
    pub fn admit_binding(&mut self, pod: PodId, node: &str, env: &mut Environment) -> EventSet {
        self.admissions.add_binding(pod, env.now());
        env.cache.assume(pod, node, env.clock.now());
        env.holds.redeem(pod, node, &mut env.cache)
    }

    /// The number of the pod's admission, if it has one.
    pub fn admission_of(&self, pod: PodId) -> Option<u64> {
        self.admissions.of_pod(pod)
    }

    /// Stops counting an admitted pod. Gives the events that this amounts to.
    #[must_use]
    pub fn withdraw_binding(&mut self, pod: PodId, env: &mut Environment) -> EventSet {
        let is_counted = self.admissions.remove_binding(pod) && env.cache.state_of(pod) == PodState::Assumed;
        if is_counted { env.cache.forget(pod) } else { EventSet::NONE }
    }

    /// The pod is no longer pending. Tells whether the guard had admitted it.
    pub fn forget(&mut self, pod: PodId) -> bool {
        self.admissions.remove_binding(pod)
    }
}

/// Claims.
impl Guard {
    /// Judges an allocation, and counts it if it is allowed.
    pub fn review_claim(&mut self, request: &ClaimRequest, env: &mut Environment) -> Ruling<ClaimKey> {
        let claim = &request.claim;
        let Some(allocation) = claim.allocation() else { return Ruling::Allow };
        let key = ClaimKey::new(&claim.metadata().namespace, &claim.metadata().name);
        env.cache.publish_devices();

        let colliding = colliding_claims(&key, allocation, request.gone.as_deref().unwrap_or_default(), env);
        if !colliding.is_empty() {
            let suspects = Vec::from_iter(colliding.into_iter().filter(|key| !env.cache.inventory().is_held(key)));
            if request.gone.is_none() && !suspects.is_empty() {
                return Ruling::Doubt(suspects);
            }
            return Ruling::Refuse("the claim collides with devices that Berth has allocated".into());
        }
        if self.short_holds.nodes(env.now()).any(|node| takes_held_devices(claim, allocation, node, env)) {
            return Ruling::Refuse("the claim needs devices that Berth is preempting for".into());
        }

        let is_outdated = env.cache.inventory().claim(&key).is_some_and(|stored| stored.version() > claim.version());
        if !request.is_dry_run && !is_outdated {
            let now = env.now();
            self.admissions.add_allocation(key, claim.version(), allocation, env.cache.inventory_mut(), now);
        }
        Ruling::Allow
    }

    /// The watch has shown a version of the claim with this `namespace/name`, or its deletion.
    pub fn observe_claim(&mut self, key: &str, inventory: &mut Inventory) {
        if self.admissions.has_allocations()
            && let Some((namespace, name)) = key.split_once('/')
        {
            let key = ClaimKey::new(namespace, name);
            // A deletion settles nothing, since it may be that of an earlier claim with the same name.
            let Some(version) = inventory.claim(&key).map(|claim| claim.version()) else { return };
            self.admissions.settle_allocations(&key, version, inventory);
        }
    }

    pub fn withdraw_allocation(&mut self, claim: &ClaimKey, admission: u64, inventory: &mut Inventory) {
        self.admissions.withdraw_allocation(claim, admission, inventory);
    }

    pub fn take_overdue(&mut self, env: &Environment) -> Vec<Overdue> {
        self.admissions.take_overdue(&env.cache, env.now())
    }
}
