//! One whole simulation: load, change, place, count further copies, and sum up.

use berth_scheduler::Scheduler;
use berth_scheduler::ingest::Change;
use berth_scheduler::moves::Request;

use super::attempts;
use super::changes::Changes;
use super::fit::count_copies;
use super::moves::Mover;
use super::outcomes::Outcomes;
use super::simulation::Simulation;
use crate::controllers::load::{advance_past, load_all_but_pending};
use crate::controllers::{Input, clock};
use crate::error::Error;
use crate::report::usage::DeviceCounts;
use crate::report::{Maps, Outcome, Report, Summary, node_map};

#[derive(Default)]
pub struct Options {
    /// As in the scheduler's `Mode::Simulate`.
    pub explain: bool,
    pub replay: bool,
    pub changes: Changes,
    pub moves: Option<Request>,
    /// Whether the report has each node's use, before and after.
    pub maps_nodes: bool,
    /// A live cluster's version, which counts for more than its nodes' versions.
    pub kubernetes_minor: Option<u32>,
}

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
    let mut devices = DeviceCounts::default();
    devices.count(&input.manifests)?;
    let before = options.maps_nodes.then(|| node_map(&scheduler, &devices));
    let mut summary = Summary::of_input(&scheduler, &input.manifests, options.changes.repacks);

    let changed = options.changes.apply(&mut scheduler, &input.manifests, &mut pods)?;
    devices.count(&changed.added)?;
    let mut outcomes = Outcomes::default();
    let blank = Outcome {
        nodes: options.explain.then(Vec::new),
        wait_seconds: options.replay.then_some(None),
        ..Outcome::default()
    };
    outcomes.add_all(&pods, &blank);
    for displaced in changed.displaced {
        if let Some(outcome) = outcomes.get_mut(&displaced.uid) {
            summary.uncontrolled.extend((!displaced.has_controller).then(|| outcome.to_string()));
            outcome.from = Some(displaced.node);
        }
    }

    if options.replay {
        let first_arrival = pods.iter().map(|pod| pod.record.created_at()).filter(|time| *time > 0).min();
        // Loading leaves the clock a millisecond past the bound pods' times, which would count as waiting.
        scheduler.set_time((scheduler.now() - 1).max(0));
        clock::advance_to(&mut scheduler, first_arrival.unwrap_or(0));
    } else {
        advance_past(&mut scheduler, &pods);
    }
    let mut mover =
        options.moves.as_ref().map(|request| Mover::new(request, input.manifests.iter().chain(&changed.added)));
    if let Some(mover) = &mut mover {
        mover.make_room(&mut scheduler, &mut pods)?;
    }
    let mut simulation = Simulation::new(&mut scheduler, &mut outcomes, progress);
    if options.replay {
        simulation.start_replay();
    }
    let timeline = simulation.run(pods)?;
    if let Some(mover) = &mut mover {
        mover.consolidate(&mut scheduler, &mut outcomes)?;
    }
    let (moves, plan_summary) = mover.map(Mover::into_report).map(|plan| (plan.moves, plan.summary)).unzip();
    summary.plan = plan_summary;
    summary.count_cluster(&scheduler, &devices);
    let maps = before.map(|before| Maps { before, after: node_map(&scheduler, &devices) });

    if let Some(copies) = &input.copies {
        for uid in outcomes.uids() {
            attempts::give_up(&mut scheduler, uid);
        }
        let fit = count_copies(&mut scheduler, copies.clone(), progress)?;
        summary.fit = Some(fit.copies);
        summary.fit_limit = Some(fit.limit);
    }
    let pods = outcomes.into_list();
    summary.count_pods(&pods, !options.changes.is_empty());
    if options.moves.as_ref().is_some_and(|request| request.makes_room) {
        summary.explain_room(&pods);
    }
    Ok(Report { summary, moves, pods, timeline, maps })
}
