//! One whole simulation: load, change, place, count further copies, and sum up.

use berth_scheduler::Scheduler;
use berth_scheduler::ingest::Change;

use super::changes::Changed;
use super::fit::count_copies;
use super::moves::Mover;
use super::options::Options;
use super::outcomes::Outcomes;
use super::simulation::Simulation;
use super::{attempts, drain};
use crate::controllers::gate::Gate;
use crate::controllers::load::{NewPod, advance_past, load_all_but_pending};
use crate::controllers::{Input, clock};
use crate::error::Error;
use crate::report::replay::ReplaySummary;
use crate::report::usage::DeviceCounts;
use crate::report::{Maps, Report, Summary, node_map};

/// Places the pending pods, with `progress` told of each. The scheduler must be new.
pub fn simulate(
    mut scheduler: Scheduler,
    input: &Input,
    options: &Options,
    progress: &dyn Fn(),
) -> Result<Report, Error> {
    let mut pods = load_all_but_pending(&mut scheduler, &input.manifests)?;
    if let Some(minor) = options.kubernetes_minor {
        scheduler.apply(Change::Version { minor })?;
    }
    let mut gate = Gate::new(&input.manifests, options.replay)?;
    let mut devices = DeviceCounts::default();
    devices.count(&input.manifests)?;
    let before = options.maps_nodes.then(|| node_map(&scheduler, &devices));
    let mut summary = Summary::of_input(&scheduler, input, options.changes.repacks);

    let changed = options.changes.apply(&mut scheduler, &input.manifests, &mut pods)?;
    devices.count(&changed.added)?;
    if let Some(explained) = &options.explained {
        explained.check(&pods, scheduler.cluster().nodes().len())?;
    }
    let mut outcomes = Outcomes::default();
    outcomes.add_all(&pods, options);
    record_changes(&changed, &mut outcomes, &mut summary);
    set_clock(&mut scheduler, &pods, input, options);

    let mut mover =
        options.moves.as_ref().map(|request| Mover::new(request, input.manifests.iter().chain(&changed.added)));
    if let Some(mover) = &mut mover {
        mover.make_room(&mut scheduler, &gate, &mut pods)?;
    }
    let mut simulation = Simulation::new(&mut scheduler, &mut gate, &mut outcomes, progress);
    if options.replay {
        simulation.start_replay();
    }
    let recording = simulation.run(pods)?;
    if let Some(mover) = &mut mover {
        mover.consolidate(&mut scheduler, &mut outcomes)?;
    }
    let (moves, plan_summary) = mover.map(Mover::into_report).map(|plan| (plan.moves, plan.summary)).unzip();
    summary.plan = plan_summary;
    summary.count_cluster(&scheduler, &devices);
    let drained = Vec::from_iter(changed.displaced.iter().filter(|pod| changed.removed_nodes.contains(&pod.node)));
    summary.blocking_budgets = drain::blocking_budgets(&input.manifests, &drained, &outcomes)?;
    let maps = before.map(|before| Maps { before, after: node_map(&scheduler, &devices) });

    if let Some(copies) = &input.copies {
        for uid in outcomes.uids() {
            attempts::give_up(&mut scheduler, uid);
        }
        let fit = count_copies(&mut scheduler, &mut gate, copies.clone(), progress)?;
        summary.fit = Some(fit.copies);
        summary.fit_pods = Some(copies.pods_in_each());
        summary.fit_limit = Some(fit.limit);
    }
    let pods = outcomes.into_list();
    summary.count_pods(&pods, !options.changes.is_empty());
    if options.moves.as_ref().is_some_and(|request| request.makes_room) {
        summary.explain_room(&pods);
    }
    summary.replay = recording.as_ref().map(|recording| ReplaySummary::new(recording, &pods, &summary.resources));
    Ok(Report { summary, moves, pods, timeline: recording.map(|recording| recording.samples), maps })
}

fn record_changes(changed: &Changed, outcomes: &mut Outcomes, summary: &mut Summary) {
    for displaced in &changed.displaced {
        if let Some(outcome) = outcomes.get_mut(&displaced.uid) {
            summary.uncontrolled.extend((!displaced.has_controller).then(|| outcome.to_string()));
            outcome.from = Some(displaced.node.clone());
        }
    }
    summary.nodes_removed = changed.removed_nodes.iter().cloned().collect();
    summary.nodes_added = changed.added.iter().filter(|it| it.is_core("Node")).map(|node| node.name.clone()).collect();
}

fn set_clock(scheduler: &mut Scheduler, pods: &[NewPod], input: &Input, options: &Options) {
    if !options.replay {
        return advance_past(scheduler, pods);
    }
    // Loading leaves the clock a millisecond past the bound pods' times, which would count as waiting.
    scheduler.set_time(input.history_start.unwrap_or(scheduler.now() - 1).max(0));
    let first_arrival = pods.iter().map(|pod| pod.record.created_at()).filter(|time| *time > 0).min();
    clock::advance_to(scheduler, first_arrival.unwrap_or(0));
}
