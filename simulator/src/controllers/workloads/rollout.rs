//! The order in which new pods replace old ones. A pod counts as ready once it is placed.

use super::plan::{Plan, PlannedPod};
use crate::read::object::{Object, Progress};

/// How far a Deployment may go above and below its replicas.
#[derive(Clone, Copy)]
pub struct Pace {
    pub surge: usize,
    pub unavailable: usize,
}

/// Has the plan's pods take the place of `outdated`.
pub fn roll(plan: &mut Plan, outdated: &[&Object], pace: Pace) {
    let mut running = Vec::new();
    for pod in outdated {
        match pod.progress() {
            Progress::Pending => plan.deleted.push(pod.name().to_owned()),
            _ => running.push(*pod),
        }
    }
    let kept = running.len().min(plan.pods.len().saturating_sub(pace.unavailable));
    plan.deleted.extend(running.drain(kept..).map(|pod| pod.name().to_owned()));

    // The last old pods are needed until the last new ones that keep the Deployment available are placed.
    let before_first_deletion = plan.pods.len().saturating_sub(pace.unavailable) - kept;
    for (new, old) in plan.pods.iter_mut().skip(before_first_deletion).zip(running) {
        new.turn.then_deletes = Some(old.uid());
    }
    let created_at_once = plan.pods.len() + pace.surge - kept;
    for position in created_at_once..plan.pods.len() {
        let awaited = before_first_deletion + position - created_at_once;
        plan.pods[position].turn.after = Some(plan.pods[awaited].name.clone());
    }
}

/// Adds replacements to the plan, for each of which its old pod must go first.
pub fn replace_in_turn(plan: &mut Plan, replacements: Vec<(&Object, PlannedPod)>, at_once: usize) {
    let first = plan.pods.len();
    for (position, (old, mut new)) in replacements.into_iter().enumerate() {
        if let Some(awaited) = position.checked_sub(at_once) {
            let awaited = &mut plan.pods[first + awaited];
            awaited.turn.then_deletes = Some(old.uid());
            new.turn.after = Some(awaited.name.clone());
        } else {
            plan.deleted.push(old.name().to_owned());
        }
        plan.pods.push(new);
    }
}
