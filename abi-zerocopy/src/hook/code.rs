//! What a hook answers.

use crate::numbered::numbered;

numbered! {
    /// kube-scheduler's status codes.
    Code {
        /// The plugin has no objection.
        Success = 0,
        /// The plugin broke. The pod is retried after backoff.
        Error = 1,
        /// The pod does not fit, and evicting other pods might help.
        Unschedulable = 2,
        /// The pod does not fit, and evicting other pods would not help.
        UnschedulableAndUnresolvable = 3,
        /// From Permit: hold the pod.
        Wait = 4,
        /// From PreFilter or PreScore: skip the per-node phase. From Bind: ask the next plugin.
        Skip = 5,
    }
}

impl Code {
    /// Whether the code says that the pod does not fit, as opposed to the plugin having failed.
    pub const fn is_rejection(self) -> bool {
        matches!(self, Self::Unschedulable | Self::UnschedulableAndUnresolvable)
    }
}
