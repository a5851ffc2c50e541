//! Sharing nodes with other schedulers: what the guard is asked, and what the watch shows of their pods.

use std::sync::Arc;

use berth_abi::{Events, Kind, PodId, PodState};
use berth_devices::ClaimKey;
use berth_objects::PodRecord;

use super::Scheduler;
use crate::cache::PodUpdate;
use crate::guard::{BindingRequest, ClaimRequest, Overdue, Ruling, Suspect};
use crate::ingest::Change;

/// The guard.
impl Scheduler {
    /// A probe has come back through the API server's webhooks.
    pub fn note_guard_probe(&mut self) {
        self.guard.note_probe(self.env.now());
        self.follow_guard();
    }

    /// The driver has had to allow a request that the guard could not count.
    pub fn note_guard_bypass(&mut self) {
        self.guard.note_bypass(self.env.now());
        self.follow_guard();
    }

    /// Judges another scheduler's binding, and counts the pod at once if it is allowed.
    pub fn review_binding(&mut self, request: &BindingRequest) -> Ruling<Suspect> {
        if let Some(pod) = self.find_pod(request) {
            return self.review_pod(pod, request);
        }
        let Some(json) = &request.pod else { return Ruling::NeedsPod };
        let form = self.watched_kinds().form(Kind::POD);
        if let Ok(change @ Change::Pod(_, Some(_))) = Change::parse(&Arc::new(Kind::POD.into()), form, json) {
            // A pod for which the snapshot has no room is not found below.
            let _ = self.apply(change);
        }
        let Some(pod) = self.find_pod(request) else {
            self.note_guard_bypass();
            return Ruling::Allow;
        };
        let ruling = self.review_pod(pod, request);
        if self.guard.admission_of(pod).is_none() {
            // Only an admitted pod is checked on later, and the watch may be past this pod's deletion.
            self.delete_pod(&self.env.cache.pod_ref(pod).uid);
        }
        ruling
    }

    /// Judges another scheduler's allocation of devices, and counts it at once if it is allowed.
    pub fn review_claim(&mut self, request: &ClaimRequest) -> Ruling<ClaimKey> {
        self.guard.review_claim(request, &mut self.env)
    }

    /// What the driver should look up. Each is given again after a while, unless it is withdrawn or shows in the watch.
    pub fn take_overdue_admissions(&mut self) -> Vec<Overdue> {
        self.guard.take_overdue(&self.env)
    }

    /// An admitted binding was never stored.
    pub fn withdraw_binding(&mut self, uid: &str, admission: u64, is_pod_gone: bool) {
        let Some(pod) = self.pod_by_uid(uid).filter(|pod| self.guard.admission_of(*pod) == Some(admission)) else {
            return;
        };
        if is_pod_gone {
            return self.delete_pod(uid);
        }
        self.stop_counting(pod);
    }

    /// An admitted allocation was never stored.
    pub fn withdraw_allocation(&mut self, claim: &ClaimKey, admission: u64) {
        self.guard.withdraw_allocation(claim, admission, self.env.cache.inventory_mut());
    }

    fn find_pod(&self, request: &BindingRequest) -> Option<PodId> {
        // The cache's pod of that name may be an earlier one, so a binding with no UID has the pod looked up.
        self.pod_by_uid(request.uid.as_deref()?)
    }

    fn review_pod(&mut self, pod: PodId, request: &BindingRequest) -> Ruling<Suspect> {
        // The API server itself refuses a second binding, and Berth's own binding counts already.
        let is_admitted = self.guard.admission_of(pod).is_some();
        if self.env.cache.pending(pod).is_none() || (self.env.cache.state_of(pod) != PodState::Pending && !is_admitted)
        {
            return Ruling::Allow;
        }
        // The earlier binding may have been stored, with its reply lost.
        if is_admitted && request.pod.is_none() {
            return Ruling::NeedsPod;
        }
        // A scheduler that asks again has given up its last binding, which must not count against this one.
        let earlier = is_admitted.then(|| self.env.cache.set_aside(pod)).flatten();
        let is_settled = |other| self.binder.stage_of(other).is_none() && self.guard.admission_of(other).is_none();
        let ruling = self.guard.judge_binding(pod, request, is_settled, &mut self.env);
        if let Some(earlier) = earlier {
            self.env.cache.put_back(earlier);
        }
        if ruling == Ruling::Allow && !request.is_dry_run {
            self.stop_counting(pod);
            self.queue.take_out(pod);
            self.note_arrival_on(&request.node, pod, self.guard.defends(&request.node, self.now()));
            self.new_events |= self.guard.admit_binding(pod, &request.node, &mut self.env);
        }
        ruling
    }

    fn stop_counting(&mut self, pod: PodId) {
        if self.guard.admission_of(pod).is_some() {
            self.new_events |= self.guard.withdraw_binding(pod, &mut self.env);
            self.queue.add(pod, "UnscheduledPodUpdate", &self.env);
        }
    }

    /// Has Berth give way, or stop doing so, if the guard has lapsed or come into effect.
    pub(super) fn follow_guard(&mut self) {
        let Some(is_in_effect) = self.guard.take_change(self.env.now()) else { return };
        self.metrics().guard_in_effect.set(is_in_effect.into());
        self.new_events |= self.env.rivals.set_guarded(is_in_effect);
        if !is_in_effect {
            return tracing::warn!("the guard is not in effect, so Berth gives way to other schedulers");
        }
        tracing::info!("the guard is in effect");
        for pod in self.env.losses.clear() {
            self.queue.activate(pod, &self.env);
        }
    }
}

/// Other schedulers' pods.
impl Scheduler {
    /// Takes a version of a pod that has no node.
    pub(super) fn observe_rival(&mut self, pod: PodId, record: &PodRecord) {
        let is_rival = self.env.profile_of(pod).is_none() && self.env.cache.state_of(pod) == PodState::Pending;
        let Some(own) = self.env.profiles.current().first().filter(|_| is_rival && self.env.behaviour.gives_way) else {
            return;
        };
        let reason = record.scheduled_condition.as_ref().map(|condition| condition.reason.as_str());
        let cluster = self.env.cache.cluster();
        self.new_events |=
            self.env.rivals.observe(cluster.pod_at(pod), reason, own.name(), cluster, self.env.clock.now());
    }

    /// Takes a version of a pod that is not pending.
    pub(super) fn observe_placed(&mut self, record: &PodRecord, update: &PodUpdate) {
        let Some(node) = record.node_name() else { return };
        if update.events.intersects(Events::POD_REMOVED.into()) {
            self.note_room_on(node);
        }
        if update.has_begun_to_leave {
            self.guard.note_victim(node, record.grace_seconds.saturating_mul(1000), self.env.now());
        }
    }

    /// A pod is about to be taken out of the cache.
    pub(super) fn note_departure(&mut self, pod: PodId) {
        let pod = self.cluster().pod_at(pod);
        if let Some(node) = pod.node().filter(|_| pod.state().is_placed()).map(|node| node.name().to_owned()) {
            self.note_room_on(&node);
        }
    }

    pub(super) fn note_room_on(&mut self, node: &str) {
        if self.env.behaviour.gives_way {
            self.env.rivals.note_room_on(node, self.env.clock.now());
        }
    }

    pub(super) fn note_free_devices(&mut self) {
        if self.env.behaviour.gives_way {
            self.env.rivals.note_free_devices(self.env.clock.now());
        }
    }

    /// A pod has stopped being pending: the watch shows it on `node`, or it needs no node any more.
    pub(super) fn stop_following_rival(&mut self, pod: PodId, node: Option<&str>) {
        let was_admitted = self.guard.forget(pod);
        if self.env.profile_of(pod).is_some() || !self.env.behaviour.gives_way {
            return;
        }
        if let Some(node) = node.filter(|_| !was_admitted) {
            self.note_guard_bypass();
            self.note_arrival_on(node, pod, false);
        }
        self.new_events |= self.env.rivals.remove(self.env.cache.cluster().pod_at(pod));
    }

    /// Another scheduler has put a pod on the node. Unless the guard has checked that pod against the room that is held
    /// there, the room counts as lost.
    fn note_arrival_on(&mut self, node: &str, pod: PodId, is_checked: bool) {
        let now = self.now();
        let cluster = self.env.cache.cluster();
        let newcomer = cluster.pod_at(pod);
        self.new_events |= self.env.rivals.note_binding(newcomer, node, cluster, now);
        let holds = &self.env.holds;
        for nominee in holds.nominees_on(node).filter(|nominee| *nominee != pod) {
            let is_outranked = cluster.pod_at(nominee).priority() < newcomer.priority();
            // A pod that outranks the preemptor has a right to the room, unless it may be a victim's replacement.
            let is_lost = if is_outranked { holds.is_firm(nominee) } else { !is_checked };
            if is_lost && self.env.profiles.serving(cluster.pod_at(nominee).scheduler_name()).is_some() {
                self.env.losses.record(nominee, node, self.guard.is_in_effect(now), now);
            }
        }
    }
}
