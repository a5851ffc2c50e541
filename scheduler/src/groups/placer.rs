//! Putting one member on a node for the length of a trial, and taking it off again.

use std::collections::BTreeSet;

use berth_abi::{Code, Hook, PodId};

use crate::action::NodeReport;
use crate::cache::SetAside;
use crate::configuration::PluginIndex;
use crate::framework::binding::{self as hooks, PermitWait};
use crate::framework::enqueue::ShareId;
use crate::framework::filter::find_feasible;
use crate::framework::{self, Cycle, Diagnosis, Environment, Framework, NewCycle, PluginRequest, RequestMark, Status};
use crate::pod_group::Scope;
use crate::preemption::{Leavers, Opening, Price};
use crate::queue::Queue;
use crate::reuse::Memos;
use crate::rivals::GIVING_WAY;
use crate::selection::{Selection, select_node};

/// Why a member found no node.
pub(crate) struct Obstacle {
    pub member: PodId,
    pub message: String,
    pub plugins: BTreeSet<PluginIndex>,
    pub condition_reason: Option<String>,
}

impl Obstacle {
    pub fn of_diagnosis(member: PodId, diagnosis: &Diagnosis, nodes: usize) -> Self {
        let condition_reason = diagnosis.condition_reason().map(String::from);
        Self { member, message: diagnosis.message(nodes), plugins: diagnosis.plugins(), condition_reason }
    }

    /// Whether the member would fit, but leaves the room to another scheduler for now.
    pub fn gives_way(&self) -> bool {
        self.condition_reason.as_deref() == Some(GIVING_WAY)
    }

    /// The group's own terms stand in the way.
    pub fn of_group(member: PodId, message: String) -> Self {
        Self { member, message, plugins: BTreeSet::new(), condition_reason: None }
    }

    pub fn of_status(member: PodId, status: &Status) -> Self {
        Self { member, message: status.message(), plugins: status.plugin.into_iter().collect(), condition_reason: None }
    }
}

/// A member that is assumed and reserved. It must be undone, or go on to its binding.
pub(super) struct Placement {
    pub cycle: Cycle,
    pub node: String,
    pub price: Price,
    /// What the member's plugins asked for, which is done only if the placement stands.
    pub requests: Vec<PluginRequest>,
    /// Empty unless the scheduler explains.
    pub report: Vec<NodeReport>,
    /// The pods that are off their nodes for the member's sake.
    pub leavers: Leavers,
    aside: Vec<SetAside>,
}

pub(super) enum Step {
    Placed(Box<Placement>),
    Blocked(Obstacle),
}

/// A member's cycle, before the member has a node.
pub(super) struct MemberCycle {
    cycle: Cycle,
    first_request: RequestMark,
}

/// Makes and undoes the changes of a trial.
pub(super) struct Placer<'a> {
    env: &'a mut Environment,
    queue: &'a Queue,
    memos: &'a mut Memos,
}

impl<'a> Placer<'a> {
    pub fn new(env: &'a mut Environment, queue: &'a Queue, memos: &'a mut Memos) -> Self {
        Self { env, queue, memos }
    }

    pub fn env(&self) -> &Environment {
        self.env
    }

    pub fn share_of(&self, member: PodId) -> Option<ShareId> {
        self.queue.share_of(member)
    }

    pub fn next_domain_id(&mut self) -> u64 {
        self.env.ids.next_dry_run()
    }

    pub fn begin(&mut self, member: PodId, scope: &Scope) -> Result<MemberCycle, Status> {
        let mut begun = self.begin_opening(member)?;
        begun.cycle.set_scope(scope.for_member(member));
        Ok(begun)
    }

    /// Begins a cycle like the one that formed the group.
    pub fn begin_opening(&mut self, member: PodId) -> Result<MemberCycle, Status> {
        let Some(NewCycle { cycle, readiness }) = self.queue.begin_cycle(member, Hook::ALL, self.env) else {
            return Err(Status::of_berth(Code::Error, "a member of its group is no longer pending"));
        };
        readiness?;
        Ok(MemberCycle { cycle, first_request: self.env.effects.requests.mark() })
    }

    pub fn run<T>(&mut self, member: &mut MemberCycle, batch: impl FnOnce(&mut Framework) -> T) -> T {
        framework::run(&mut member.cycle, self.env, batch)
    }

    pub fn select_node(&mut self, member: &mut MemberCycle) -> Result<Selection, Status> {
        framework::run(&mut member.cycle, self.env, |framework| select_node(framework, self.memos))
    }

    /// Ends the cycle, and drops what its plugins asked for.
    pub fn abandon(&mut self, member: MemberCycle) {
        framework::end_cycle(member.cycle, self.env);
        self.env.effects.requests.take_since(member.first_request);
    }

    /// Assumes the member on a node that has passed its cycle's filters, and runs Reserve.
    pub fn reserve(&mut self, mut member: MemberCycle, node: String) -> Result<Step, Status> {
        let pod = member.cycle.pod();
        self.env.cache.assume(pod, &node, self.env.clock.now());
        let outcome = self.run(&mut member, |framework| hooks::reserve(framework, &node));
        let placement = Placement {
            cycle: member.cycle,
            node,
            price: Price::FREE,
            requests: self.env.effects.requests.take_since(member.first_request),
            report: Vec::new(),
            leavers: Leavers::default(),
            aside: Vec::new(),
        };
        let Err(status) = outcome else { return Ok(Step::Placed(Box::new(placement))) };
        self.undo(placement);
        if status.is_error() { Err(status) } else { Ok(Step::Blocked(Obstacle::of_status(pod, &status))) }
    }

    /// Runs Permit for a placement that is meant to stand, after passing on what its plugins asked for.
    pub fn permit(&mut self, placement: &mut Placement) -> Result<Vec<PermitWait>, Status> {
        self.env.effects.requests.extend(std::mem::take(&mut placement.requests));
        framework::run(&mut placement.cycle, self.env, hooks::permit)
    }

    /// Sets the opening's pods aside, and checks the member against its node in a new cycle.
    pub fn place_in(&mut self, member: PodId, scope: &Scope, opening: &Opening) -> Result<Step, Status> {
        let aside = self.set_aside(&opening.leavers.pods);
        match self.place_on_node(member, scope, opening) {
            Ok(Step::Placed(placement)) => {
                // An opening that was found for an earlier member may name pods that have been set aside since.
                let leavers = Leavers { pods: aside.iter().map(SetAside::pod).collect(), ..opening.leavers.clone() };
                Ok(Step::Placed(Box::new(Placement { leavers, aside, price: opening.price, ..*placement })))
            }
            other => {
                self.put_back(aside);
                other
            }
        }
    }

    fn place_on_node(&mut self, pod: PodId, scope: &Scope, opening: &Opening) -> Result<Step, Status> {
        let mut member = self.begin(pod, scope)?;
        let mut nodes = vec![opening.node];
        let outcome = self.run(&mut member, |framework| find_feasible(framework, &mut nodes));
        if outcome.is_ok() && !nodes.is_empty() {
            let node = self.env.cluster().node_at(opening.node).name().to_owned();
            return self.reserve(member, node);
        }
        self.abandon(member);
        Ok(Step::Blocked(Obstacle::of_diagnosis(pod, &outcome?, 1)))
    }

    pub fn set_aside(&mut self, pods: &[PodId]) -> Vec<SetAside> {
        pods.iter().filter_map(|pod| self.env.cache.set_aside(*pod)).collect()
    }

    pub fn put_back(&mut self, pods: Vec<SetAside>) {
        for pod in pods.into_iter().rev() {
            self.env.cache.put_back(pod);
        }
    }

    pub fn undo(&mut self, placement: Placement) {
        let mut member = MemberCycle { cycle: placement.cycle, first_request: self.env.effects.requests.mark() };
        self.run(&mut member, hooks::unreserve);
        // No other pod has seen the room taken, so none need hear that it is free.
        let _ = self.env.cache.forget(member.cycle.pod());
        self.abandon(member);
        self.env.cache.inventory_mut().take_news();
        self.put_back(placement.aside);
    }

    pub fn undo_all(&mut self, placements: Vec<Placement>) {
        for placement in placements.into_iter().rev() {
            self.undo(placement);
        }
    }
}
