//! What an extender needs: cycles for pods that another scheduler places.

use std::rc::Rc;

use anyhow::Context;
use berth_objects::{Document, NodeRecord, PodRecord};
use berth_snapshot::Full;

use super::state::Scheduler;
use crate::events::EventSet;
use crate::framework::{Cycle, Framework};

impl Scheduler {
    /// Runs `hooks` in a cycle of its own for the pod as given, which may be newer than the cache's.
    /// It uses the profile that the pod names, or else the first.
    pub fn with_cycle<T>(
        &mut self,
        record: &PodRecord,
        document: Document,
        hooks: impl FnOnce(&mut Framework) -> T,
    ) -> anyhow::Result<T> {
        let profile = self.profile_named(record.scheduler_name()).or(self.profiles.first());
        let profile = Rc::clone(profile.context("there is no profile")?);
        let pod = self.cache.add_absent_pod(record)?;
        let mut cycle = Cycle::new(self.runtime.next_cycle_id(), profile, pod, Some(Rc::new(document)), self.now());
        let result = self.run_plugins(&mut cycle, hooks);
        self.end_cycle(cycle);
        self.serve_requests();
        self.cache.release_pod(pod);
        Ok(result)
    }

    /// Shows plugins a node that the watch has yet to report. It counts as no event.
    pub fn add_unwatched_node(&mut self, node: &NodeRecord) -> Result<(), Full> {
        self.cache.set_node(node)?;
        Ok(())
    }

    pub fn remove_unwatched_node(&mut self, name: &str) {
        self.cache.remove_node(name);
    }

    /// What has happened since the last call, for a driver that keeps its own list of rejected pods.
    pub fn take_events(&mut self) -> EventSet {
        std::mem::take(&mut self.new_events)
    }
}
