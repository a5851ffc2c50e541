//! The status of PodGroups.

use std::time::Duration;

use berth_sdk::{Cluster, GangMark, GangName, Kind, Phase, Pod, PodState, Report, Subject, Value, WaitingJob};
use rustc_hash::FxHashMap;
use serde_json::{Value as Json, json};

use crate::members::live_pods;
use crate::pod_group::created_at;
use crate::sources::{self, COSCHEDULING, KOORDINATOR, VOLCANO};

/// Nothing tells whose a PodGroup with no pods is. Another scheduler gets so many milliseconds to set its phase.
const RIGHT_OF_WAY: i64 = 3000;
const MAX_MESSAGE_CHARS: usize = 1024;
/// By this a new leader knows a PodGroup with no pods as one that Berth holds back.
const CONDITION_REASON: &str = "WaitingInBerth";

/// One API's words for the phases that differ between them.
struct Dialect {
    kind: Kind<'static>,
    mark: GangMark,
    /// The gang's pods may be created, and wait for room.
    waiting: &'static str,
    finished: &'static str,
    failed: &'static str,
}

const DIALECTS: [Dialect; 3] = [
    Dialect {
        kind: COSCHEDULING,
        mark: GangMark::Coscheduling,
        waiting: "Pending",
        finished: "Finished",
        failed: "Failed",
    },
    Dialect {
        kind: KOORDINATOR,
        mark: GangMark::Koordinator,
        waiting: "Pending",
        finished: "Finished",
        failed: "Failed",
    },
    Dialect { kind: VOLCANO, mark: GangMark::Volcano, waiting: "Inqueue", finished: "Completed", failed: "Completed" },
];

/// A gang's pods, by where they stand.
#[derive(Clone, Copy, Default)]
struct Counts {
    pending: usize,
    running: usize,
    succeeded: usize,
    failed: usize,
    /// Those among them that name another scheduler.
    foreign: usize,
}

impl Counts {
    fn add(&mut self, pod: Pod, scheduler_names: &[&str]) {
        self.foreign += usize::from(!scheduler_names.contains(&pod.scheduler_name()));
        match (pod.phase(), pod.state()) {
            (Phase::Succeeded, _) => self.succeeded += 1,
            (Phase::Failed, _) => self.failed += 1,
            (_, PodState::Bound) => self.running += 1,
            _ => self.pending += 1,
        }
    }

    fn is_empty(self) -> bool {
        self.pending + self.running + self.succeeded + self.failed == 0
    }

    fn phase(self, least: usize, dialect: &Dialect) -> &'static str {
        match self {
            Self { running: 1.., .. } if self.running + self.succeeded >= least => "Running",
            Self { pending: 0, running: 0, succeeded: 1.., .. } if self.succeeded >= least => dialect.finished,
            Self { pending: 0, running: 0, failed: 1.., .. } if self.failed + self.succeeded >= least => dialect.failed,
            _ => dialect.waiting,
        }
    }
}

/// A cache of each gang's finished pods, by the gang's key. They are counted once a round.
#[derive(Default)]
pub struct Reporter {
    round: Option<i64>,
    finished: FxHashMap<String, Counts>,
}

impl Reporter {
    pub fn report(&mut self, report: &Report) {
        if report.is_first() {
            return;
        }
        let scheduler_names = report.scheduler_names();
        if self.round.replace(report.round()) != Some(report.round()) {
            self.count_finished(report.cluster(), &scheduler_names);
        }
        let jobs = report.waiting_jobs();
        for dialect in &DIALECTS {
            for subject in report.subjects(dialect.kind) {
                let gang = GangName::new(dialect.mark, subject.object().namespace(), subject.object().name());
                let mut counts = self.finished.get(&gang.key()).copied().unwrap_or_default();
                for pod in live_pods(gang, report.cluster()) {
                    counts.add(pod, &scheduler_names);
                }
                let job = jobs.iter().find(|job| job.pod.gang() == Some(gang));
                report_on(subject, counts, job, dialect, report);
            }
        }
    }

    fn count_finished(&mut self, cluster: Cluster, scheduler_names: &[&str]) {
        self.finished.clear();
        for pod in cluster.nodes().flat_map(|node| node.finished_pods()) {
            if let Some(gang) = pod.gang() {
                self.finished.entry(gang.key()).or_default().add(pod, scheduler_names);
            }
        }
    }
}

fn report_on(subject: Subject, counts: Counts, job: Option<&WaitingJob>, dialect: &Dialect, report: &Report) {
    let object = subject.object().document();
    if counts.foreign > 0 {
        return;
    }
    if !counts.is_empty() {
        return report.set_status(subject, &status_of(object, counts, job, dialect));
    }
    let phase = object.path("status.phase").as_str().unwrap_or_default();
    let has_ended = [dialect.finished, dialect.failed].contains(&phase);
    let is_own_condition = |condition: Value| condition.get("reason").as_str() == Some(CONDITION_REASON);
    let is_own = subject.was_reported() || object.path("status.conditions").items().any(is_own_condition);
    if has_ended || (!phase.is_empty() && !is_own) {
        return;
    }
    // A clock that is behind the API server's must not prolong the wait.
    let age =
        created_at(object).map(|time| report.now() - time).filter(|age| (-RIGHT_OF_WAY..RIGHT_OF_WAY).contains(age));
    match age.filter(|_| !is_own) {
        Some(age) => report.again_after(Duration::from_millis((RIGHT_OF_WAY - age).unsigned_abs())),
        // Operators create no pods until a Volcano PodGroup has left Pending.
        None if dialect.kind == VOLCANO => {
            report.set_status_urgently(subject, &status_of(object, counts, job, dialect))
        }
        None => report.set_status(subject, &status_of(object, counts, job, dialect)),
    }
}

fn status_of(object: Value, counts: Counts, job: Option<&WaitingJob>, dialect: &Dialect) -> Json {
    let is_volcano = dialect.kind == VOLCANO;
    let problem = is_volcano.then(|| sources::read_volcano(object).err()).flatten();
    let least = object.path("spec.minMember").as_i64().and_then(|least| usize::try_from(least).ok()).unwrap_or(1);
    let phase = if problem.is_some() && counts.running == 0 { "Pending" } else { counts.phase(least, dialect) };
    let message = problem.map(|problem| format!("The PodGroup {problem}"));
    let message = message.or(job.map(|job| job.message.chars().take(MAX_MESSAGE_CHARS).collect()));
    let message = message.filter(|message| !message.is_empty());
    let earliest_start = job.and_then(|job| jiff::Timestamp::from_second(job.earliest_start? / 1000).ok());
    let mut status = json!({
        "phase": phase,
        "pending": counts.pending,
        "running": counts.running,
        "succeeded": counts.succeeded,
        "failed": counts.failed,
        "place": job.map(|job| job.place),
        "earliestStart": earliest_start.map(|time| time.to_string()),
        "message": message,
    });
    if is_volcano {
        // Volcano's own definition of the kind drops the fields that it does not know, but keeps a condition.
        let condition = |message| json!([{"type": "Unschedulable", "status": "True", "reason": CONDITION_REASON, "message": message}]);
        status["conditions"] = message.map(condition).into();
    }
    status
}
