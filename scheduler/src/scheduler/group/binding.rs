//! From a trial that has succeeded to its members' binding cycles.

use std::rc::Rc;

use super::trial::{GroupAttempt, Obstacle, Placement};
use super::waiting::Setback;
use crate::action::Action;
use crate::bindings::{Binding, BindingGroup, Stage};
use crate::events::EventSet;
use crate::framework::{Hold, Status};
use crate::queue::AT_ONCE;
use crate::scheduler::state::Scheduler;

impl Scheduler {
    /// Runs every member's Permit. If a plugin holds one, all wait; if it rejects one, the trial is undone.
    pub(super) fn permit_group(
        &mut self,
        attempt: &GroupAttempt,
        mut placements: Vec<Placement>,
    ) -> Result<Option<Setback>, Status> {
        let mut holds = Vec::new();
        for placement in &mut placements {
            self.effects.requests.append(&mut placement.requests);
            let member = placement.cycle.pod();
            match self.run_plugins(&mut placement.cycle, |framework| framework.permit()) {
                Ok(own) => holds.push(own),
                Err(status) => {
                    self.undo_all(placements);
                    let obstacle = Obstacle::of_status(member, &status);
                    return if status.is_error() { Err(status) } else { Ok(Some(Setback::Refused(obstacle))) };
                }
            }
        }

        let group = &attempt.search.group;
        if holds.iter().any(|own| !own.is_empty()) {
            for own in &mut holds {
                own.push(Hold { plugin: group.plugin, timeout: group.timeout });
            }
        }
        self.stop_saving_for(&group.name);
        let tickets = placements.iter().map(|placement| placement.cycle.ticket()).collect();
        let binding_group = Rc::new(BindingGroup::new(group.plugin, tickets));
        for (placement, holds) in placements.into_iter().zip(holds) {
            let member = placement.cycle.pod();
            if self.explains() {
                self.actions.push(Action::Report { pod: self.cache.pod_ref(member), nodes: placement.report });
            }
            self.count_pod_attempt(member);
            self.take_held_room(member, &placement.node);
            let binding = Binding {
                cycle: placement.cycle,
                node: placement.node,
                stage: Stage::Permit,
                started: attempt.started,
                events: EventSet::NONE,
                group: Some(Rc::clone(&binding_group)),
            };
            self.await_permission(binding, holds);
        }
        for spare in Vec::from_iter(attempt.search.members.pods().filter(|pod| self.bindings.get(*pod).is_none())) {
            self.add_to_backoff(spare, AT_ONCE);
        }
        Ok(None)
    }
}
