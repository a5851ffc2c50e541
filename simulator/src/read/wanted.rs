//! Which kinds a simulation reads.

use std::rc::Rc;

use berth_abi::Kind;
use berth_objects::kinds::{self, BuiltIn, Role};

const AUTOSCALERS: Kind = Kind::new("autoscaling/v2", "HorizontalPodAutoscaler", "horizontalpodautoscalers");

/// Each version has the fields that a simulation reads.
pub fn is_autoscaler(api_version: &str, kind: &str) -> bool {
    kind == AUTOSCALERS.kind() && kinds::group(api_version) == "autoscaling"
}

/// Whether the kind has pods or shapes other objects, and so is read even if no plugin wants it.
pub fn is_always_read(kind: BuiltIn) -> bool {
    kind.role() != Role::Other
}

/// The kinds to list from a live cluster, beside those that plugins read.
pub fn kinds_to_list() -> impl Iterator<Item = Kind<'static>> {
    // A cluster shows the runs of its CronJobs as Jobs, so the CronJobs would add nothing.
    let built_in = BuiltIn::ALL.iter().copied().filter(|kind| is_always_read(*kind) && *kind != BuiltIn::CronJob);
    built_in.map(BuiltIn::kind).chain([AUTOSCALERS])
}

type Predicate = dyn Fn(&str, &str) -> bool;

/// The kinds that are kept for the scheduler, and for the controllers that run beside it.
#[derive(Clone)]
pub struct Wanted(Rc<Predicate>);

impl Wanted {
    pub fn new(predicate: impl Fn(&str, &str) -> bool + 'static) -> Self {
        Self(Rc::new(predicate))
    }

    pub fn includes(&self, api_version: &str, kind: &str) -> bool {
        match (api_version, kind) {
            ("v1", "Node" | "Pod" | "ResourceQuota") | ("policy/v1", "PodDisruptionBudget") => true,
            ("v1", "Secret") => false,
            _ => self.0(api_version, kind),
        }
    }
}
