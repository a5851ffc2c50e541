//! Every other scheduler, and whether Berth gives way to them now.

use std::collections::BTreeMap;

use berth_abi::{Cluster, Node, Pod};

use super::contest::Stake;
use super::openings::Openings;
use super::other_scheduler::OtherScheduler;
use crate::clock::Millis;
use crate::events::EventSet;

/// The reason in the condition of a pod that gives way. Autoscalers ignore it, as no node is lacking.
pub(crate) const GIVING_WAY: &str = "GivingWay";
/// Any user can name a new scheduler in each pod, so the pods of further schedulers hold nothing up.
const MAX_SCHEDULERS: usize = 64;
/// Always followed, however many others there are.
const KUBE_SCHEDULER: &str = "default-scheduler";

/// The rivals are followed under the guard too, since it may lapse at any moment.
#[derive(Default)]
pub(crate) struct Rivals {
    /// By `schedulerName`.
    schedulers: BTreeMap<String, OtherScheduler>,
    openings: Openings,
    is_guarded: bool,
}

impl Rivals {
    /// Gives the events that this amounts to.
    pub fn set_guarded(&mut self, is_guarded: bool) -> EventSet {
        self.is_guarded = is_guarded;
        EventSet::TURN_ENDED
    }

    /// Whether any node can be contested.
    pub fn are_in_play(&self) -> bool {
        !self.is_guarded && !self.schedulers.is_empty()
    }

    /// The scheduler to which our pod must leave this node for now, if there is one.
    pub fn contender(&self, stake: Stake, pod: Pod, node: Node, cluster: Cluster, now: Millis) -> Option<&str> {
        let mut schedulers = self.schedulers.iter();
        let contender =
            schedulers.find(|(_, scheduler)| scheduler.contests(stake, pod, node, cluster, &self.openings, now));
        contender.map(|(name, _)| name.as_str())
    }

    /// Takes a version of another scheduler's pending pod, with the reason in its condition.
    /// `own_name` settles who goes first if the other scheduler is a Berth that gives way too.
    pub fn observe(
        &mut self,
        pod: Pod,
        reason: Option<&str>,
        own_name: &str,
        cluster: Cluster,
        now: Millis,
    ) -> EventSet {
        let name = pod.scheduler_name();
        let waits_for_us = reason == Some(GIVING_WAY) && own_name < name;
        if waits_for_us || pod.scheduling_gates().len() > 0 {
            return self.remove(pod);
        }
        if !self.schedulers.contains_key(name) && (self.schedulers.len() < MAX_SCHEDULERS || name == KUBE_SCHEDULER) {
            self.schedulers.insert(name.into(), OtherScheduler::default());
        }
        let is_unschedulable = reason == Some("Unschedulable");
        if let Some(scheduler) = self.schedulers.get_mut(name) {
            scheduler.observe(pod, is_unschedulable, cluster, now);
        }
        if is_unschedulable { self.turn_ended() } else { EventSet::NONE }
    }

    /// The pod's scheduler has bound it to this node.
    pub fn note_binding(&mut self, pod: Pod, node: &str, cluster: Cluster, now: Millis) -> EventSet {
        let Some(scheduler) = self.schedulers.get_mut(pod.scheduler_name()) else { return EventSet::NONE };
        scheduler.note_binding(pod, cluster, now);
        self.openings.renew_node(node, now);
        self.turn_ended()
    }

    /// The pod is no rival any more.
    pub fn remove(&mut self, pod: Pod) -> EventSet {
        let Some(scheduler) = self.schedulers.get_mut(pod.scheduler_name()) else { return EventSet::NONE };
        scheduler.remove(pod.id());
        if scheduler.is_idle() {
            self.schedulers.remove(pod.scheduler_name());
        }
        self.turn_ended()
    }

    /// A pod has left the node, or the node is new or has changed.
    pub fn note_room_on(&mut self, node: &str, now: Millis) {
        self.openings.open_node(node, now);
    }

    pub fn note_free_devices(&mut self, now: Millis) {
        self.openings.open_devices(now);
    }

    /// When a turn next ends by itself.
    pub fn next_timer(&self) -> Option<Millis> {
        let ends = self.schedulers.values().filter_map(OtherScheduler::next_end);
        ends.chain(self.openings.next_end()).min()
    }

    /// Ends the turns that are over.
    pub fn expire(&mut self, cluster: Cluster, now: Millis) -> EventSet {
        if self.next_timer().is_none_or(|timer| timer > now) {
            return EventSet::NONE;
        }
        self.openings.expire(now);
        for scheduler in self.schedulers.values_mut() {
            scheduler.expire(cluster, now);
        }
        self.schedulers.retain(|_, scheduler| !scheduler.is_idle());
        self.turn_ended()
    }

    /// Forgets the pods of a `schedulerName` that has become ours.
    pub fn retain_schedulers(&mut self, is_other: impl Fn(&str) -> bool) {
        self.schedulers.retain(|name, _| is_other(name));
    }

    fn turn_ended(&self) -> EventSet {
        if self.is_guarded { EventSet::NONE } else { EventSet::TURN_ENDED }
    }
}
