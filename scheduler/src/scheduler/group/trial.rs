//! Putting one member on a node for the length of a trial, and taking it off again.

use std::collections::BTreeSet;
use std::rc::Rc;
use std::time::Duration;

use berth_abi::{Code, Hook, PodId};

use super::members::Members;
use crate::action::NodeReport;
use crate::cache::SetAside;
use crate::configuration::PluginIndex;
use crate::framework::{Cycle, Diagnosis, Domain, Group, Opening, PluginRequest, Price, RoomSearch, Scope, Status};
use crate::saved_room::Seniority;
use crate::scheduler::attempt::Timing;
use crate::scheduler::state::{NewCycle, Scheduler};

pub struct GroupAttempt {
    pub search: Search,
    pub timing: Timing,
    pub started: Duration,
}

/// What all the trials of one attempt share.
pub struct Search {
    pub group: Rc<Group>,
    pub members: Members,
    /// `None` if it saves no room.
    pub seniority: Option<Seniority>,
    /// What backtracking may still spend: one for each member that it tries, and for each hundred nodes.
    pub steps_left: usize,
    pub closest: Option<Shortfall>,
}

/// How a trial failed.
pub struct Shortfall {
    pub domain: Rc<Domain>,
    pub placed: usize,
    pub obstacle: Obstacle,
}

/// Why a member found no node.
pub struct Obstacle {
    pub member: PodId,
    pub message: String,
    pub plugins: BTreeSet<PluginIndex>,
    pub condition_reason: Option<String>,
}

/// A member that is assumed and reserved.
pub struct Placement {
    pub cycle: Cycle,
    pub node: String,
    pub price: Price,
    /// What its plugins asked for, which is done only if the placement stands.
    pub requests: Vec<PluginRequest>,
    /// Only when the simulation explains.
    pub report: Vec<NodeReport>,
    leavers: Vec<SetAside>,
}

pub enum Step {
    Placed(Box<Placement>),
    Blocked(Obstacle),
}

/// A member's cycle, before it has a node.
pub struct Attempt {
    pub cycle: Cycle,
    /// How many requests there were when it began.
    first_request: usize,
}

impl Search {
    pub fn scope(&self, domain: &Rc<Domain>, room: Option<&RoomSearch>) -> Scope {
        Scope {
            group: Rc::clone(&self.group),
            domain: Rc::clone(domain),
            seniority: self.seniority,
            starts_later: room.is_some_and(RoomSearch::waits_for_completion),
        }
    }

    /// A domain of a higher level is the last resort, and so what the message is about.
    pub fn record(&mut self, shortfall: Shortfall) {
        let rank = |it: &Shortfall| (it.domain.level, it.placed);
        if self.closest.as_ref().is_none_or(|closest| rank(closest) < rank(&shortfall)) {
            self.closest = Some(shortfall);
        }
    }
}

impl Obstacle {
    pub fn of_diagnosis(member: PodId, diagnosis: &Diagnosis, nodes: usize) -> Self {
        let condition_reason = diagnosis.condition_reason().map(String::from);
        Self { member, message: diagnosis.message(nodes), plugins: diagnosis.plugins(), condition_reason }
    }

    pub fn of_status(member: PodId, status: &Status) -> Self {
        Self { member, message: status.message(), plugins: status.plugin.into_iter().collect(), condition_reason: None }
    }
}

impl Placement {
    pub fn leavers(&self) -> impl Iterator<Item = PodId> {
        self.leavers.iter().map(SetAside::pod)
    }
}

impl Scheduler {
    pub(super) fn begin_member(&mut self, member: PodId, scope: &Scope) -> Result<Attempt, Status> {
        let Some(NewCycle { mut cycle, obstacle }) = self.begin_cycle(member, Hook::ALL) else {
            return Err(Status::of_berth(Code::Error, "a member of its group is no longer pending"));
        };
        cycle.set_scope(scope.clone());
        obstacle.map_or(Ok(Attempt { cycle, first_request: self.effects.requests.len() }), Err)
    }

    /// Ends the cycle, and drops what its plugins asked for.
    pub(super) fn abandon_member(&mut self, attempt: Attempt) {
        self.end_cycle(attempt.cycle);
        self.effects.requests.truncate(attempt.first_request);
    }

    /// The node has passed the attempt's filters.
    pub(super) fn reserve_member(&mut self, mut attempt: Attempt, node: String) -> Result<Step, Status> {
        let member = attempt.cycle.pod();
        self.cache.assume(member, &node, self.now());
        let outcome = self.run_plugins(&mut attempt.cycle, |framework| framework.reserve(&node));
        let requests = self.effects.requests.split_off(attempt.first_request);
        let placement = Placement {
            cycle: attempt.cycle,
            node,
            price: Price::FREE,
            requests,
            report: Vec::new(),
            leavers: Vec::new(),
        };
        let Err(status) = outcome else { return Ok(Step::Placed(Box::new(placement))) };
        self.undo(placement);
        if status.is_error() { Err(status) } else { Ok(Step::Blocked(Obstacle::of_status(member, &status))) }
    }

    /// Sets the opening's pods aside, and checks the member against its node in a new cycle.
    pub(super) fn place_in(&mut self, member: PodId, scope: &Scope, opening: &Opening) -> Result<Step, Status> {
        let leavers = self.set_aside(&opening.leavers);
        match self.place_on_node(member, scope, opening) {
            Ok(Step::Placed(placement)) => {
                Ok(Step::Placed(Box::new(Placement { leavers, price: opening.price, ..*placement })))
            }
            other => {
                self.put_back(leavers);
                other
            }
        }
    }

    fn place_on_node(&mut self, member: PodId, scope: &Scope, opening: &Opening) -> Result<Step, Status> {
        let mut attempt = self.begin_member(member, scope)?;
        let mut nodes = vec![opening.node];
        let outcome = self.run_plugins(&mut attempt.cycle, |framework| framework.find_feasible(&mut nodes));
        if outcome.is_ok() && !nodes.is_empty() {
            let node = self.cluster().node_at(opening.node).name().to_owned();
            return self.reserve_member(attempt, node);
        }
        self.abandon_member(attempt);
        Ok(Step::Blocked(Obstacle::of_diagnosis(member, &outcome?, 1)))
    }

    pub(super) fn set_aside(&mut self, pods: &[PodId]) -> Vec<SetAside> {
        pods.iter().filter_map(|pod| self.cache.set_aside(*pod)).collect()
    }

    pub(super) fn put_back(&mut self, pods: Vec<SetAside>) {
        for pod in pods.into_iter().rev() {
            self.cache.put_back(pod);
        }
    }

    pub(super) fn undo(&mut self, mut placement: Placement) {
        let first_request = self.effects.requests.len();
        self.run_plugins(&mut placement.cycle, |framework| framework.unreserve());
        // No other pod has seen the room taken, so none need hear that it is free.
        let _ = self.cache.forget(placement.cycle.pod());
        self.abandon_member(Attempt { cycle: placement.cycle, first_request });
        self.cache.inventory_mut().take_news();
        self.put_back(placement.leavers);
    }

    pub(super) fn undo_all(&mut self, placements: Vec<Placement>) {
        for placement in placements.into_iter().rev() {
            self.undo(placement);
        }
    }
}
