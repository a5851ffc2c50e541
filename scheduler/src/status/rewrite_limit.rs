//! How often a pod's message is rewritten when only its counts of nodes have changed.
//!
//! In a busy cluster they change at every attempt, and each rewrite is two requests to the API server.

use std::collections::BTreeSet;

use crate::clock::Millis;

/// Rewrites of all pods together that are allowed at once, and the time that earns one more.
const BURST: Millis = 64;
const INTERVAL: Millis = 2000;

#[derive(Default)]
pub(super) struct RewriteLimit {
    /// When the rewrites so far will have been earned.
    paid_off_at: Option<Millis>,
}

fn words(message: &str) -> BTreeSet<&str> {
    message.split(|c: char| !c.is_alphabetic()).collect()
}

impl RewriteLimit {
    /// Whether `new` may replace `last`. A new reason always may.
    pub fn admit(&mut self, last: &str, new: &str, now: Millis) -> bool {
        if last == new || words(last) != words(new) {
            return true;
        }
        let paid_off_at = self.paid_off_at.map_or(now, |time| time.max(now)) + INTERVAL;
        let is_allowed = paid_off_at <= now + BURST * INTERVAL;
        if is_allowed {
            self.paid_off_at = Some(paid_off_at);
        }
        is_allowed
    }
}
