//! When the next plan is due. None is made for a cluster that has not changed.

use crate::clock::Millis;
use crate::rebalancing_args::RebalancingArgs;

/// Lets the last leader's replacements be placed first, or the watches catch up with what has spoilt a plan.
const SHORT_PAUSE: Millis = 3000;
/// Planning takes no more than about this part of the time.
const SHARE_OF_TIME: Millis = 10;

#[derive(Default)]
pub(super) struct Pacing {
    /// `None` until this replica leads.
    not_before: Option<Millis>,
    /// After a failure. Nothing shortens it.
    paused_until: Millis,
    changed_at: Millis,
    /// When the last plan was asked for.
    asked_at: Option<Millis>,
    /// Numbers the requests, so that a late answer is not taken for the latest.
    request: u64,
    is_awaiting: bool,
}

impl Pacing {
    pub fn note_change(&mut self, now: Millis) {
        self.changed_at = now;
    }

    /// Whatever was planned no longer counts, so another plan is due soon.
    pub fn start_over(&mut self, now: Millis) {
        self.not_before = Some(now + SHORT_PAUSE);
        self.asked_at = None;
        self.is_awaiting = false;
    }

    pub fn stand_down(&mut self) {
        self.not_before = None;
        self.is_awaiting = false;
    }

    pub fn has_begun(&self) -> bool {
        self.not_before.is_some()
    }

    pub fn pause_until(&mut self, time: Millis) {
        self.paused_until = time;
    }

    pub fn due_at(&self, args: &RebalancingArgs) -> Option<Millis> {
        let not_before = self.not_before.filter(|_| !self.is_awaiting)?.max(self.paused_until);
        let Some(asked_at) = self.asked_at.filter(|asked_at| *asked_at > self.changed_at) else {
            return Some(not_before);
        };
        // The last change may have brought a pod that is old enough to move only later.
        let settled_at = self.changed_at + Millis::from(args.settle_seconds) * 1000;
        (asked_at <= settled_at).then(|| not_before.max(settled_at + 1))
    }

    /// Gives the request's number.
    pub fn ask(&mut self, now: Millis) -> u64 {
        self.asked_at = Some(now);
        self.is_awaiting = true;
        self.request += 1;
        self.request
    }

    /// Tells whether that request's answer is still wanted.
    pub fn take_answer(&mut self, request: u64, args: &RebalancingArgs, now: Millis) -> bool {
        if !self.is_awaiting || request != self.request {
            return false;
        }
        self.is_awaiting = false;
        let cost = now - self.asked_at.unwrap_or(now);
        self.not_before = Some(now + (Millis::from(args.interval_seconds) * 1000).max(cost * SHARE_OF_TIME));
        true
    }
}
