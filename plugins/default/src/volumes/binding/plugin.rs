//! The plugin's hooks.

use std::cell::OnceCell;
use std::rc::Rc;
use std::time::Duration;

use berth_sdk::{Cycle, Events, Kind, Node, Plugin, Reason, Status, plugin};
use serde::Deserialize;
use serde_json::{Value as Json, json};

use super::assumed;
use super::claims::Claims;
use super::conflict::Conflict;
use super::pending::{self, Pending};
use crate::volumes::objects::{CAPACITIES, CLAIMS, CLASSES, CSI_DRIVERS, CSI_NODES, VOLUMES};

/// Places a pod where its bound volumes can be reached, and finds volumes for its claims that
/// wait for a first consumer.
///
/// PreBind leaves the host a note, `writes`, with merge patches for volumes and claims, and then
/// answers `Wait` until the claims are bound.
pub struct VolumeBinding {
    bind_timeout_millis: i64,
    /// The text for each set of conflicts.
    reasons: Vec<Reason>,
}

/// kube-scheduler's `VolumeBindingArgs`.
#[derive(Deserialize)]
#[serde(deny_unknown_fields, rename_all = "camelCase")]
pub struct Args {
    bind_timeout_seconds: Option<i64>,
    shape: Option<Json>,
}

#[derive(Clone, Default)]
pub struct State {
    /// Filter fills this in if a profile turns PreFilter off.
    claims: OnceCell<Result<Rc<Claims>, Status>>,
    pending: Vec<Pending>,
    /// Set once the writes have been asked for.
    deadline: Option<i64>,
}

impl State {
    fn claims(&self, cycle: &Cycle) -> Result<&Claims, Status> {
        self.claims.get_or_init(|| Claims::of(cycle).map(Rc::new)).as_deref().map_err(Status::clone)
    }
}

impl VolumeBinding {
    fn check(&self, conflicts: usize) -> Result<(), Status> {
        match conflicts {
            0 => Ok(()),
            _ => Err(Status::unresolvable(self.reasons.get(conflicts).cloned().unwrap_or_default())),
        }
    }

    /// Looks at the claims afresh, so that the choice and its preconditions are of one moment.
    fn choose(&self, cycle: &Cycle, name: &str) -> Result<Vec<Pending>, Status> {
        let claims = Claims::of(cycle)?;
        if claims.are_bound() {
            return Ok(Vec::new());
        }
        let node = pending::node(cycle, name).map_err(Status::error)?;
        let mut volumes = Vec::new();
        self.check(claims.conflicts(cycle, node, &mut volumes)?)?;
        let mut chosen: Vec<_> =
            claims.unbound().map(|claim| (claim, volumes.iter().find(|it| it.0 == claim))).collect();
        // A pod may mount one claim twice.
        chosen.sort_unstable();
        chosen.dedup();
        let pending = chosen.into_iter().map(|(claim, volume)| Pending::new(cycle, claim, volume.map(|it| it.1), name));
        pending.collect::<Result<_, _>>().map_err(Status::error)
    }
}

#[plugin(library)]
impl Plugin for VolumeBinding {
    type Config = Args;
    type State = State;
    const READS: &'static [Kind<'static>] = &[CLAIMS, VOLUMES, CLASSES, CSI_NODES, CSI_DRIVERS, CAPACITIES];
    // A pod that is unreserved gives its volumes back without any object changing.
    const EVENTS: Events = Events::NODE_ADDED.union(Events::NODE_LABELS).union(Events::POD_REMOVED);

    fn new(args: Args) -> Result<Self, String> {
        // A kube-scheduler that scores by capacity writes this into a config that says nothing of it.
        let default_shape = json!([{"utilization": 0, "score": 10}, {"utilization": 100, "score": 0}]);
        if args.shape.is_some_and(|shape| shape != default_shape) {
            return Err("shape: Berth does not score by storage capacity; remove it".into());
        }
        match args.bind_timeout_seconds.unwrap_or(600) {
            seconds @ ..0 => Err(format!("bindTimeoutSeconds: {seconds} is negative")),
            seconds => Ok(Self { bind_timeout_millis: seconds.saturating_mul(1000), reasons: Conflict::reasons() }),
        }
    }

    fn pre_filter(&self, cycle: &Cycle, state: &mut State) -> Status {
        if cycle.pod().claims().is_empty() {
            return Status::SKIP;
        }
        state.claims(cycle).err().unwrap_or(Status::SUCCESS)
    }

    fn filter(&self, cycle: &Cycle, state: &State, node: Node) -> Status {
        let conflicts = state.claims(cycle).and_then(|claims| claims.conflicts(cycle, node, &mut Vec::new()));
        conflicts.and_then(|conflicts| self.check(conflicts)).err().unwrap_or(Status::SUCCESS)
    }

    fn reserve(&self, cycle: &Cycle, state: &mut State, node: &str) -> Status {
        // A pod may wait for minutes, and its candidates can be many.
        state.claims.take();
        match self.choose(cycle, node) {
            Ok(pending) => state.pending = pending,
            Err(status) => return status,
        }
        for assumption in state.pending.iter().filter_map(Pending::assumption) {
            assumption.hold(cycle);
        }
        Status::SUCCESS
    }

    fn unreserve(&self, cycle: &Cycle, _: &mut State, _: &str) {
        if !cycle.pod().claims().is_empty() {
            assumed::release(cycle);
        }
    }

    fn pre_bind(&self, cycle: &Cycle, state: &mut State, node: &str) -> Status {
        if state.pending.is_empty() {
            return Status::SUCCESS;
        }
        let wait = |millis: i64| Status::wait(Duration::from_millis(millis.unsigned_abs()));
        let Some(deadline) = state.deadline else {
            cycle.leave_note("writes", pending::writes(&state.pending).as_bytes());
            state.deadline = Some(cycle.now().saturating_add(self.bind_timeout_millis));
            return wait(self.bind_timeout_millis);
        };
        match pending::are_bound(cycle, &state.pending, node) {
            Ok(true) => Status::SUCCESS,
            Ok(false) if cycle.now() < deadline => wait(deadline.saturating_sub(cycle.now())),
            Ok(false) => Status::error("binding volumes: context deadline exceeded"),
            Err(why) => Status::error(format!("binding volumes: {why}")),
        }
    }

    fn post_bind(&self, cycle: &Cycle, state: &mut State, _: &str) {
        for assumption in state.pending.iter().filter_map(Pending::assumption) {
            assumption.settle(cycle);
        }
    }
}
