//! A second scheduler, filled with a live cluster's objects, on which a plan is made.

use std::sync::Arc;

use berth_abi::{Kind, OwnedKind};
use berth_snapshot::Full;

use crate::clock::Millis;
use crate::ingest::Change;
use crate::moves::{Manifests, Plan, Request};
use crate::scheduler::Scheduler;

pub struct ClusterCopy {
    scheduler: Scheduler,
    manifests: Manifests,
}

impl ClusterCopy {
    /// `scheduler` is new, and simulates.
    pub fn new(mut scheduler: Scheduler, kubernetes_minor: Option<u32>, now: Millis) -> Result<Self, Full> {
        scheduler.set_time(now);
        if let Some(minor) = kubernetes_minor {
            scheduler.apply(Change::Version { minor })?;
        }
        Ok(Self { scheduler, manifests: Manifests::default() })
    }

    /// Skips an object of a kind that no plugin reads.
    pub fn add(&mut self, kind: &Arc<OwnedKind>, json: Arc<str>) -> anyhow::Result<()> {
        let Some(form) = self.scheduler.watched_kinds().get(kind) else { return Ok(()) };
        let change = Change::parse_or_unreadable(kind, form, &json)?;
        match &change {
            Change::Pod(pod, _) => self.manifests.add(Kind::POD, pod.namespace(), pod.name(), json),
            Change::Node(node) => self.manifests.add(Kind::NODE, "", node.name(), json),
            _ => {}
        }
        Ok(self.scheduler.apply(change)?)
    }

    pub fn plan(mut self, request: &Request) -> Plan {
        self.scheduler.plan_moves(request, &self.manifests)
    }
}
