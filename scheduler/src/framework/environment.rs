//! What plugins run against.

use std::rc::Rc;
use std::sync::Arc;

use berth_abi::frame::Reply;
use berth_abi::{Cluster, Code, Hook, Kind, PodId};
use berth_objects::Document;
use berth_snapshot::Snapshot;

use super::cycle::{Cycle, CycleIds};
use super::effects::Effects;
use super::profile::Profile;
use super::profiles::Profiles;
use super::status::Status;
use crate::cache::{Cache, UnreadableObjects};
use crate::clock::{Clock, Millis};
use crate::holds::{Holds, Losses};
use crate::installation::Installation;
use crate::metrics::Metrics;
use crate::mode::Behaviour;
use crate::refusals::Refusals;
use crate::rivals::Rivals;

/// The parts that every cycle needs, in one argument. Each keeps its own invariants, and the bundle has none.
pub(crate) struct Environment {
    pub behaviour: Behaviour,
    pub installation: Installation,
    pub profiles: Profiles,
    pub cache: Cache,
    pub unreadable: UnreadableObjects,
    pub holds: Holds,
    pub losses: Losses,
    pub rivals: Rivals,
    pub refusals: Refusals,
    pub clock: Clock,
    pub metrics: Arc<Metrics>,
    pub ids: CycleIds,
    /// The last call's reply. Its buffers are reused.
    pub reply: Reply,
    /// What plugins have asked for. Every public method of the scheduler serves these before it returns.
    pub effects: Effects,
}

/// A cycle that has just begun.
pub(crate) struct NewCycle {
    pub cycle: Cycle,
    /// `Err` if Berth cannot judge the pod, so that no hook may run.
    pub readiness: Result<(), Status>,
}

impl Environment {
    pub fn new(
        behaviour: Behaviour,
        installation: Installation,
        snapshot: Snapshot,
        clock: Clock,
        metrics: Arc<Metrics>,
    ) -> Self {
        Self {
            behaviour,
            profiles: Profiles::new(behaviour.served),
            cache: Cache::new(snapshot, installation.node_selector.clone()),
            installation,
            unreadable: UnreadableObjects::default(),
            holds: Holds::default(),
            losses: Losses::default(),
            rivals: Rivals::default(),
            refusals: Refusals::default(),
            clock,
            metrics,
            ids: CycleIds::new(),
            reply: Reply::default(),
            effects: Effects::default(),
        }
    }

    pub fn cluster(&self) -> Cluster<'_> {
        self.cache.cluster()
    }

    pub fn now(&self) -> Millis {
        self.clock.now()
    }

    /// The profile that places this pod, if the pod is ours.
    pub fn profile_of(&self, pod: PodId) -> Option<&Rc<Profile>> {
        self.profiles.serving(self.cluster().pod_at(pod).scheduler_name())
    }

    /// Begins a cycle in which `hooks` may run. `None` unless the pod is pending and ours.
    pub fn begin_cycle(&mut self, pod: PodId, queued_at: Millis, hooks: &[Hook]) -> Option<NewCycle> {
        let profile = Rc::clone(self.profile_of(pod)?);
        self.cache.publish_devices();
        self.cache.pending(pod)?;
        let (document, readiness) = match self.read_pod(pod, profile.reads_pod_document_at(hooks)) {
            Ok(document) => (document, Ok(())),
            Err(reason) => (None, Err(Status::of_berth(Code::Error, reason))),
        };
        let cycle = Cycle::new(self.ids.next_cycle(), profile, pod, document, queued_at);
        Some(NewCycle { cycle, readiness })
    }

    /// Checks that the pod and the cluster can be read, and gives the whole pod if that is needed.
    fn read_pod(&mut self, pod: PodId, needs_document: bool) -> Result<Option<Rc<Document>>, String> {
        self.cache.check_room().map_err(|full| format!("Berth cannot read the whole cluster: {full}"))?;
        if let Some(newer) = self.unreadable.get(Kind::POD, self.cluster().pod_at(pod).uid()) {
            return Err(newer.to_string());
        }
        let Some(manifest) = self.cache.pending(pod).filter(|_| needs_document) else { return Ok(None) };
        manifest.document().map(Some).map_err(|error| format!("Berth cannot read this pod: {error}"))
    }
}
