//! The table of hooks. The host, the config, the `plugin` attribute and both test harnesses read it, and the Go
//! SDK's copy is generated from it. [`HookSpec`] explains each column.

use super::code::Code::{Skip, Unschedulable, UnschedulableAndUnresolvable as Unresolvable, Wait};
use super::spec::EnabledBy::{Declaration, Key, KeyOfOther, Reuse};
use super::spec::InExtender::{Refused, Skipped};
use super::spec::{HookSpec, NodeResults};
use crate::numbered::numbered;
use crate::tag::Tag;

macro_rules! hooks {
    ($($(#[$doc:meta])* $hook:ident = $number:literal { $($column:ident: $value:expr,)* })*) => {
        numbered! {
            /// Why the host calls a guest. Every guest gets Configure, Fork and Release, and declares the others.
            Hook { $($(#[$doc])* $hook = $number,)* }
        }

        /// By the hook's number.
        const SPECS: &[HookSpec] = &[$(HookSpec { $($column: $value,)* ..HookSpec::DEFAULTS }),*];
    };
}

hooks! {
    /// Once per instance, with the plugin's config.
    Configure = 0 {}
    /// Copy one cycle's state to a new cycle id, for a dry run.
    Fork = 1 {
        is_repeated: true,
    }
    /// Drop a cycle's state.
    Release = 2 {
        cleans_up: true,
    }
    /// Whether the pod may enter the queue.
    PreEnqueue = 3 {
        method: "pre_enqueue",
        enabled_by: Key("preEnqueue"),
        codes: &[Unschedulable, Unresolvable],
        keeps_state: false,
    }
    /// The pod's place in the queue.
    QueueSort = 4 {
        method: "sort_key",
        enabled_by: Key("queueSort"),
        keeps_state: false,
        in_extender: Skipped,
    }
    /// Once per cycle, before any node is filtered.
    PreFilter = 5 {
        method: "pre_filter",
        enabled_by: Key("preFilter"),
        codes: &[Unschedulable, Unresolvable, Skip],
        records: &[Tag::NodeName, Tag::ConditionReason, Tag::UseSavedRoom, Tag::Blocker, Tag::DeviceLimit, Tag::ForgoGrant],
        counts_evaluations: true,
    }
    /// Which nodes the pod fits.
    Filter = 6 {
        method: "filter",
        enabled_by: Key("filter"),
        results: NodeResults::Verdicts,
        is_repeated: true,
        counts_evaluations: true,
    }
    /// In a dry run: another pod comes to the node.
    AddPod = 7 {
        method: "add_pod",
        enabled_by: KeyOfOther("preFilter"),
        is_repeated: true,
    }
    /// In a dry run: another pod leaves the node.
    RemovePod = 8 {
        method: "remove_pod",
        enabled_by: KeyOfOther("preFilter"),
        is_repeated: true,
    }
    /// Make room for a pod that fits nowhere.
    PostFilter = 9 {
        method: "post_filter",
        enabled_by: Key("postFilter"),
        codes: &[Unschedulable, Unresolvable],
        results: NodeResults::Rejections,
        records: &[Tag::Nominate, Tag::Evict],
        in_extender: Skipped,
    }
    /// Once before scoring, with the feasible nodes.
    PreScore = 10 {
        method: "pre_score",
        enabled_by: Key("preScore"),
        codes: &[Skip],
        counts_evaluations: true,
    }
    /// Score and NormalizeScore together.
    Score = 11 {
        method: "score",
        enabled_by: Key("score"),
        results: NodeResults::Scores,
        counts_evaluations: true,
    }
    /// The pod now counts against a node.
    Reserve = 12 {
        method: "reserve",
        enabled_by: Key("reserve"),
        codes: &[Unschedulable, Unresolvable],
        in_extender: Refused,
    }
    /// An assumed pod will not be bound after all.
    Unreserve = 13 {
        method: "unreserve",
        enabled_by: KeyOfOther("reserve"),
        cleans_up: true,
    }
    /// Whether the pod may go on to binding.
    Permit = 14 {
        method: "permit",
        enabled_by: Key("permit"),
        codes: &[Unschedulable, Unresolvable, Wait],
        in_extender: Refused,
    }
    /// The last check before binding. VolumeBinding waits here for its claims.
    PreBind = 15 {
        method: "pre_bind",
        enabled_by: Key("preBind"),
        codes: &[Unschedulable, Unresolvable],
        built_in_may_wait: true,
        in_extender: Skipped,
    }
    /// Whether the host writes the binding.
    Bind = 16 {
        method: "bind",
        enabled_by: Key("bind"),
        codes: &[Unschedulable, Unresolvable, Skip],
        in_extender: Skipped,
    }
    /// The pod is bound.
    PostBind = 17 {
        method: "post_bind",
        enabled_by: Key("postBind"),
        cleans_up: true,
        in_extender: Skipped,
    }
    /// After PreFilter: what the plugin's answers for this pod depend on.
    Sign = 18 {
        method: "sign",
        enabled_by: Reuse,
        records: &[Tag::Signature, Tag::Marks],
    }
    /// Which nodes are alike to the plugin.
    NodeGroup = 19 {
        method: "node_group",
        enabled_by: Reuse,
        results: NodeResults::Groups,
    }
    /// Before Reserve: which of the chosen node's devices the pod gets.
    ChooseDevices = 20 {
        method: "choose_devices",
        enabled_by: Declaration,
        records: &[Tag::Devices],
        in_extender: Skipped,
    }
    /// Before PreFilter: which pods are placed together with this pod.
    FormGroup = 21 {
        method: "form_group",
        enabled_by: Declaration,
        codes: &[Unschedulable, Unresolvable, Skip],
        records: &[Tag::Group, Tag::Member, Tag::Domain, Tag::Part, Tag::PartDomain, Tag::GroupTimes, Tag::Resource],
        keeps_state: false,
        in_extender: Refused,
    }
    /// Which of a node's pods may be evicted for this pod.
    ChooseVictims = 22 {
        method: "choose_victims",
        enabled_by: Declaration,
        records: &[Tag::Victims, Tag::Quorum, Tag::VictimReason],
        is_repeated: true,
        in_extender: Refused,
    }
    /// Whose share of the cluster the pod uses, and how soon that share's turn comes.
    QueueShare = 23 {
        method: "queue_share",
        enabled_by: Declaration,
        codes: &[Skip],
        records: &[Tag::Share],
        keeps_state: false,
        in_extender: Skipped,
    }
    /// Whether a running pod may be moved, and how much dearer than other pods that is.
    MoveCost = 24 {
        method: "move_cost",
        enabled_by: Declaration,
        codes: &[Unschedulable, Unresolvable],
        keeps_state: false,
    }
    /// About no pod: the status of some objects, and the plugin's metrics.
    Report = 25 {
        method: "report",
        enabled_by: Declaration,
        records: &[Tag::ObjectStatus, Tag::Gauge],
        keeps_state: false,
        in_extender: Skipped,
    }
}

impl Hook {
    /// The hook's row of the table. Not a stable interface.
    #[doc(hidden)]
    #[inline]
    pub const fn spec(self) -> &'static HookSpec {
        &SPECS[self as usize]
    }

    /// Whether a record with this tag counts in the hook's reply.
    #[doc(hidden)]
    pub fn honours(self, tag: Tag) -> bool {
        self.spec().records.contains(&tag) || !SPECS.iter().any(|spec| spec.records.contains(&tag))
    }

    /// The extension points, each with its key under a profile's `plugins`.
    #[doc(hidden)]
    pub fn extension_points() -> impl Iterator<Item = (&'static str, Self)> {
        Self::ALL.iter().filter_map(|hook| match hook.spec().enabled_by {
            Key(key) => Some((key, *hook)),
            _ => None,
        })
    }

    /// The extension point at which a config enables this hook, if a config can.
    #[doc(hidden)]
    pub fn extension_point(self) -> Option<Self> {
        let (Key(wanted) | KeyOfOther(wanted)) = self.spec().enabled_by else { return None };
        Self::extension_points().find(|(key, _)| *key == wanted).map(|(_, point)| point)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn rows_are_in_the_order_of_their_numbers() {
        for (position, hook) in Hook::ALL.iter().enumerate() {
            assert_eq!(*hook as usize, position, "{hook}");
        }
    }

    #[test]
    fn a_hook_has_a_method_exactly_if_it_is_declared() {
        for hook in Hook::ALL {
            assert_eq!(hook.spec().is_declared(), !hook.spec().method.is_empty(), "{hook}");
        }
    }

    #[test]
    fn every_borrowed_key_is_that_of_an_extension_point() {
        for hook in Hook::ALL.iter().filter(|hook| matches!(hook.spec().enabled_by, KeyOfOther(_))) {
            assert!(hook.extension_point().is_some(), "{hook}");
        }
        assert_eq!(Hook::Unreserve.extension_point(), Some(Hook::Reserve));
    }
}
