//! The plugin's hooks.

use std::cell::{OnceCell, RefCell};
use std::rc::Rc;
use std::time::Duration;

use berth_sdk::{Ability, Cycle, Events, Kind, Node, Nodes, Plugin, Reason, Reuse, Signature, Status, plugin};
use serde::Deserialize;

use super::assumed;
use super::claims::Claims;
use super::conflict::Conflict;
use super::pending::{self, Pending};
use super::scoring::Scorer;
use super::stock::Stock;
use super::supply::Match;
use crate::shape::Point;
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
    scorer: Scorer,
    stock: RefCell<Stock>,
}

/// kube-scheduler's `VolumeBindingArgs`.
#[derive(Deserialize)]
#[serde(deny_unknown_fields, rename_all = "camelCase")]
pub struct Args {
    bind_timeout_seconds: Option<i64>,
    shape: Option<Vec<Point>>,
}

#[derive(Clone, Default)]
pub struct State {
    /// Filter fills this in if a profile turns PreFilter off.
    claims: OnceCell<Result<Rc<Claims>, Status>>,
    pending: Vec<Pending>,
    /// Set once the writes have been asked for.
    deadline: Option<i64>,
}

impl VolumeBinding {
    fn claims<'a>(&self, cycle: &Cycle, state: &'a State) -> Result<&'a Claims, Status> {
        let look_up = || Claims::of(cycle, &mut self.stock.borrow_mut()).map(Rc::new);
        state.claims.get_or_init(look_up).as_deref().map_err(Status::clone)
    }

    fn check(&self, conflicts: usize) -> Result<(), Status> {
        match conflicts {
            0 => Ok(()),
            _ => Err(Status::unresolvable(self.reasons.get(conflicts).cloned().unwrap_or_default())),
        }
    }

    /// `None` if every node would score 0.
    fn claims_to_score<'a>(&self, cycle: &Cycle, state: &'a State) -> Option<&'a Claims> {
        if cycle.pod().claims().is_empty() || !self.scorer.is_on(cycle.cluster()) {
            return None;
        }
        self.claims(cycle, state).ok().filter(|claims| !claims.are_bound())
    }

    /// Looks at the claims afresh, so that the choice and its preconditions are of one moment.
    fn choose(&self, cycle: &Cycle, name: &str) -> Result<Vec<Pending>, Status> {
        let claims = Claims::of(cycle, &mut self.stock.borrow_mut())?;
        if claims.are_bound() {
            return Ok(Vec::new());
        }
        let node = pending::node(cycle, name).map_err(Status::error)?;
        let mut volumes = Vec::new();
        self.check(claims.conflicts(cycle, node, &mut volumes)?)?;
        let mut chosen: Vec<_> = claims
            .unbound()
            .map(|claim| (claim, volumes.iter().find(|it| it.claim() == claim).map(Match::volume)))
            .collect();
        // A pod may mount one claim twice.
        chosen.sort_unstable();
        chosen.dedup();
        let pending = chosen.into_iter().map(|(claim, volume)| Pending::new(cycle, claim, volume, name));
        pending.collect::<Result<_, _>>().map_err(Status::error)
    }
}

#[plugin(library)]
impl Plugin for VolumeBinding {
    type Config = Args;
    type State = State;
    const READS: &'static [Kind<'static>] = &[CLAIMS, VOLUMES, CLASSES, CSI_NODES, CSI_DRIVERS, CAPACITIES];
    const USES: &'static [Ability] = &[Ability::Revisions];
    // A pod that is unreserved gives its volumes back without any object changing.
    const EVENTS: Events = Events::NODE_ADDED.union(Events::NODE_LABELS).union(Events::POD_REMOVED);

    fn new(args: Args) -> Result<Self, String> {
        let scorer = Scorer::new(args.shape.as_deref())?;
        match args.bind_timeout_seconds.unwrap_or(600) {
            seconds @ ..0 => Err(format!("bindTimeoutSeconds: {seconds} is negative")),
            seconds => Ok(Self {
                bind_timeout_millis: seconds.saturating_mul(1000),
                reasons: Conflict::reasons(),
                scorer,
                stock: RefCell::default(),
            }),
        }
    }

    fn pre_filter(&self, cycle: &Cycle, state: &mut State) -> Status {
        if cycle.pod().claims().is_empty() {
            return Status::SKIP;
        }
        self.claims(cycle, state).err().unwrap_or(Status::SUCCESS)
    }

    fn filter(&self, cycle: &Cycle, state: &State, node: Node) -> Status {
        let conflicts = self.claims(cycle, state).and_then(|claims| claims.conflicts(cycle, node, &mut Vec::new()));
        conflicts.and_then(|conflicts| self.check(conflicts)).err().unwrap_or(Status::SUCCESS)
    }

    /// Verdicts and scores depend on the volumes, which change apart from the nodes.
    fn sign(&self, cycle: &Cycle, state: &mut State, _: &mut Signature) -> Reuse {
        if cycle.pod().claims().is_empty() {
            Reuse::PerNode
        } else if self.claims_to_score(cycle, state).is_none() {
            Reuse::ScoreOnly
        } else {
            Reuse::Never
        }
    }

    fn pre_score(&self, cycle: &Cycle, state: &mut State, _: Nodes) -> Status {
        if self.claims_to_score(cycle, state).is_some() { Status::SUCCESS } else { Status::SKIP }
    }

    fn score(&self, cycle: &Cycle, state: &State, node: Node) -> Result<i64, Status> {
        Ok(self.claims_to_score(cycle, state).map_or(0, |claims| self.scorer.score(&claims.storage_use(cycle, node))))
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

    fn unreserve(&self, cycle: &Cycle, state: &mut State, _: &str) {
        if state.pending.is_empty() && !cycle.pod().claims().is_empty() {
            assumed::release_all(cycle);
        }
        for assumption in state.pending.iter().filter_map(Pending::assumption) {
            assumption.release(cycle);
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
