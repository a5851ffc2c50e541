//! The pods that stand in the queue just behind one that has hung a plugin.
//!
//! Pods that hang a plugin tend to come together, and need not look alike. Each would cost all behind it a
//! timeout, so the next few are deferred, and then tried from the newest.

/// So few that a hang does not reorder a backlog.
const MAX_FOLLOWERS: u32 = 8;

#[derive(Default)]
pub(super) struct HangFollowers {
    left: u32,
    /// The priority of the pod that hung. No pod above that loses its place.
    priority: i32,
}

impl HangFollowers {
    pub fn behind_pod_of(priority: i32) -> Self {
        Self { left: MAX_FOLLOWERS, priority }
    }

    pub fn would_include(&self, priority: i32) -> bool {
        self.left > 0 && priority <= self.priority
    }

    pub fn count_one(&mut self) {
        self.left = self.left.saturating_sub(1);
    }
}
