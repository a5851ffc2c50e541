//! Planning moves, and making them in the simulated cluster.

use std::sync::Arc;

use berth_abi::Kind;
use berth_objects::BuiltIn;
use berth_scheduler::Scheduler;
use berth_scheduler::ingest::Change;
use berth_scheduler::moves::{Limits, Manifests, Move, Plan, Request};
use serde_json::Value;

use super::outcomes::Outcomes;
use super::simulation::Simulation;
use crate::controllers::api_server;
use crate::controllers::gate::{Admitted, Gate};
use crate::controllers::load::NewPod;
use crate::error::Error;
use crate::read::{Manifest, json};
use crate::report::plan::PlanReport;

/// The plans of one simulation, which share their limits.
pub struct Mover<'a> {
    request: &'a Request,
    manifests: Manifests,
    report: PlanReport,
    moved: Vec<String>,
}

impl<'a> Mover<'a> {
    pub fn new<'m>(request: &'a Request, objects: impl Iterator<Item = &'m Manifest>) -> Self {
        let mut manifests = Manifests::default();
        for Manifest { api_version, kind, namespace, name, json, .. } in objects {
            if let Some(kind @ (BuiltIn::Pod | BuiltIn::Node)) = BuiltIn::named(api_version, kind) {
                manifests.add(kind.kind(), namespace, name, json.as_str().into());
            }
        }
        Self { request, manifests, report: PlanReport::default(), moved: Vec::new() }
    }

    /// Makes the moves that the pending pods need, and nominates each such pod to the room that is made for it.
    pub fn make_room(&mut self, scheduler: &mut Scheduler, gate: &Gate, pending: &mut [NewPod]) -> Result<(), Error> {
        if !self.request.makes_room {
            return Ok(());
        }
        // A pod that its controller creates only later may never exist.
        let mut gate = gate.clone();
        let mut existing = Vec::new();
        for pod in pending.iter().filter(|pod| pod.turn.after.is_none()) {
            if let Admitted::Yes(pod) = gate.admit(pod.clone())? {
                existing.push(pod.record.uid().to_owned());
                pod.create(scheduler)?;
            }
        }
        let plan = scheduler.plan_moves(&Request { consolidates: false, ..self.request.clone() }, &self.manifests);
        for key in existing {
            scheduler.apply(Change::Deleted { kind: Arc::new(Kind::POD.into()), key })?;
        }
        scheduler.take_actions();
        let mut nodes =
            std::collections::HashMap::<_, _>::from_iter(plan.placements.iter().map(|it| (it.uid.as_str(), &it.node)));
        for pod in pending {
            if let Some(node) = nodes.remove(pod.record.uid()) {
                pod.record.nominated_node = Some(node.clone());
            }
        }
        self.carry_out(plan, scheduler, &mut Outcomes::default())
    }

    /// A pod that the simulation has placed is not moved, but placed elsewhere in the first place.
    pub fn consolidate(&mut self, scheduler: &mut Scheduler, outcomes: &mut Outcomes) -> Result<(), Error> {
        if !self.request.consolidates {
            return Ok(());
        }
        let limits = Limits {
            max_moves: self.request.limits.max_moves.map(|most| most.saturating_sub(self.moved.len())),
            moved: self.moved.iter().cloned().collect(),
            unstarted: outcomes.uids().map(String::from).collect(),
            ..self.request.limits.clone()
        };
        let mut plan =
            scheduler.plan_moves(&Request { makes_room: false, consolidates: true, limits }, &self.manifests);
        // A node on which no pod has ever run is not freed, but stays empty.
        let running = plan.moves.iter().filter(|it| outcomes.get_mut(&it.uid).is_none());
        let left = std::collections::HashSet::<_>::from_iter(running.map(|it| it.from.clone()));
        plan.freed_nodes.retain(|node| left.contains(node));
        self.report.add_nodes(&plan, scheduler.cluster());
        self.carry_out(plan, scheduler, outcomes)
    }

    fn carry_out(&mut self, plan: Plan, scheduler: &mut Scheduler, outcomes: &mut Outcomes) -> Result<(), Error> {
        for planned in plan.moves {
            make(&planned, scheduler)?;
            match outcomes.get_mut(&planned.uid) {
                Some(outcome) => outcome.node = Some(planned.to),
                None => {
                    self.report.add_move(&planned);
                    self.moved.push(planned.uid);
                }
            }
        }
        Ok(())
    }

    pub fn into_report(self) -> PlanReport {
        self.report
    }
}

fn make(planned: &Move, scheduler: &mut Scheduler) -> Result<(), Error> {
    let has_devices = api_server::pod(scheduler, &planned.uid).is_some_and(|pod| pod.has_resource_claims());
    if has_devices {
        return place_anew(planned, scheduler);
    }
    let form = scheduler.watched_kinds().form(Kind::POD);
    let Change::Pod(mut record, _) = Change::parse(&Arc::new(Kind::POD.into()), form, &planned.manifest)? else {
        return Ok(());
    };
    record.set_node(Some(&planned.to));
    Ok(scheduler.apply(Change::Pod(record, None))?)
}

/// Only a whole attempt allocates devices.
fn place_anew(planned: &Move, scheduler: &mut Scheduler) -> Result<(), Error> {
    let mut tree: Value = serde_json::from_str(&planned.manifest)?;
    json::set(&mut tree, &["metadata"], "uid", &*planned.uid);
    let Some(mut pod) = NewPod::unbound(tree, scheduler)? else { return Ok(()) };
    pod.record.nominated_node = Some(planned.to.clone());
    api_server::delete(scheduler, &planned.uid)?;
    Simulation::new(scheduler, &mut Gate::default(), &mut Outcomes::default(), &|| ()).run(vec![pod])?;
    Ok(())
}
