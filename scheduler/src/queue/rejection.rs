//! Who says that a pod does not fit, and what could change their minds.

use std::collections::BTreeSet;
use std::rc::Rc;

use super::places::RejectedAt;
use crate::clock::Millis;
use crate::configuration::PluginIndex;
use crate::events::EventSet;
use crate::framework::{Diagnosis, Profile};
use crate::preemption::DeadEnd;

#[derive(Clone)]
pub(crate) struct Rejection {
    pub plugins: BTreeSet<PluginIndex>,
    /// The events after which the pod is worth another attempt.
    pub hints: EventSet,
    pub rejected_at: RejectedAt,
    /// Equal for the pods that fit nowhere for as long as this one does not.
    pub likeness: Option<u64>,
    /// While it holds, no pod's leaving is a reason for another attempt.
    pub dead_end: Option<Rc<DeadEnd>>,
    pub least_backoff: Millis,
    /// Replaces the usual backoff, if it is shorter.
    pub most_backoff: Option<Millis>,
    /// When the pod is worth another attempt even if nothing happens.
    pub retry_after: Option<Millis>,
}

impl Rejection {
    pub fn by_plugin(plugin: Option<PluginIndex>, profile: &Profile, rejected_at: RejectedAt) -> Self {
        Self::by_plugins(plugin.into_iter().collect(), profile, rejected_at)
    }

    pub fn by_plugins(plugins: BTreeSet<PluginIndex>, profile: &Profile, rejected_at: RejectedAt) -> Self {
        let hints = plugins.iter().fold(EventSet::NONE, |hints, plugin| hints | profile.queueing_hints(*plugin));
        Self {
            plugins,
            hints,
            rejected_at,
            likeness: None,
            dead_end: None,
            least_backoff: 0,
            most_backoff: None,
            retry_after: None,
        }
    }

    pub fn of_diagnosis(diagnosis: &Diagnosis, profile: &Profile) -> Self {
        let hints = profile.queueing_hints_for(diagnosis);
        Self { hints, ..Self::by_plugins(diagnosis.plugins(), profile, RejectedAt::Filter) }
    }
}
