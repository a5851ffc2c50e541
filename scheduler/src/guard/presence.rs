//! Whether the API server is asking the guard.

use crate::clock::Millis;

/// How long a probe counts. That is less than the webhooks' timeout, so a Berth that has been too slow to answer a
/// request also knows that the guard has lapsed.
const PROBE_LIFE: Millis = 2500;
/// Probes must have come back for this long, so that the watch has shown what was bound before.
const SETTLING: Millis = 500;
/// After a binding has gone past the guard, as through an API server that cannot reach it, probes count for nothing
/// for this long.
const DISTRUST: Millis = 10_000;

#[derive(Default)]
pub(super) struct Presence {
    /// When the current run of probes began.
    since: Millis,
    last_probe: Option<Millis>,
    distrusted_until: Millis,
}

impl Presence {
    pub fn note_probe(&mut self, now: Millis) {
        if self.last_probe.is_none_or(|last| last + PROBE_LIFE <= now) {
            self.since = now;
        }
        self.last_probe = Some(now);
    }

    /// Another scheduler's decision has been stored unasked.
    pub fn note_bypass(&mut self, now: Millis) {
        if self.is_in_effect(now) || now < self.distrusted_until {
            self.distrusted_until = now + DISTRUST;
        } else {
            // What was bound just before the probes began may show only now, and tells nothing of the webhooks.
            self.since = now;
        }
    }

    pub fn forget_probes(&mut self) {
        self.last_probe = None;
    }

    pub fn is_in_effect(&self, now: Millis) -> bool {
        let is_probed = self.last_probe.is_some_and(|last| last >= self.since + SETTLING && now < last + PROBE_LIFE);
        is_probed && now >= self.distrusted_until
    }
}
