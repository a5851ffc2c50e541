//! Which kinds a simulation reads.

use std::rc::Rc;

use berth_objects::kinds::{BuiltIn, Role};

/// Whether the kind has pods or shapes other objects, and so is read even if no plugin wants it.
pub fn is_always_read(kind: BuiltIn) -> bool {
    kind.role() != Role::Other
}

/// The kinds to list from a live cluster, beside those that plugins read.
pub fn kinds_to_list() -> impl Iterator<Item = BuiltIn> {
    // A cluster shows the runs of its CronJobs as Jobs, so the CronJobs would add nothing.
    BuiltIn::ALL.iter().copied().filter(|kind| is_always_read(*kind) && *kind != BuiltIn::CronJob)
}

type Predicate = dyn Fn(&str, &str) -> bool;

/// The kinds that the scheduler is to be given.
#[derive(Clone)]
pub struct Wanted(Rc<Predicate>);

impl Wanted {
    pub fn new(predicate: impl Fn(&str, &str) -> bool + 'static) -> Self {
        Self(Rc::new(predicate))
    }

    pub fn includes(&self, api_version: &str, kind: &str) -> bool {
        match (api_version, kind) {
            ("v1", "Node" | "Pod") => true,
            ("v1", "Secret") => false,
            _ => self.0(api_version, kind),
        }
    }
}
