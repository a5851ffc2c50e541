//! The pods that are yet to arrive and to finish, and the record of use over time.

use std::collections::{BTreeMap, HashMap};

use berth_abi::Pod;
use berth_scheduler::{Millis, Scheduler};

use super::teams::Teams;
use crate::controllers::load::NewPod;
use crate::report::replay::{Recording, Sample};
use crate::report::usage::Usage;

/// What happens at one time.
#[derive(Default)]
pub struct Moment {
    /// The UIDs of the pods that finish.
    pub departures: Vec<String>,
    pub arrivals: Vec<NewPod>,
}

pub struct Replay {
    start: Millis,
    moments: BTreeMap<Millis, Moment>,
    /// Of the pods that say so and have yet to start, by UID.
    run_times: HashMap<String, Millis>,
    usage: Usage,
    teams: Teams,
    waiting: usize,
    samples: Vec<Sample>,
}

impl Replay {
    /// A replay starts with the pods that are bound now.
    pub fn new(scheduler: &Scheduler) -> Self {
        let start = scheduler.now();
        let mut this = Self {
            start,
            moments: BTreeMap::new(),
            run_times: HashMap::new(),
            usage: Usage::default(),
            teams: Teams::default(),
            waiting: 0,
            samples: Vec::new(),
        };
        for pod in scheduler.cluster().nodes().flat_map(|node| node.pods()) {
            let bound_at = pod.placed_at().filter(|time| *time > 0).unwrap_or(start);
            this.start_running(scheduler, pod, bound_at);
        }
        this
    }

    pub fn arrival_of(&self, created_at: Millis) -> Millis {
        if created_at == 0 { self.start } else { created_at }
    }

    pub fn expect(&mut self, pod: NewPod, run_time: Option<Millis>) {
        self.run_times.extend(run_time.map(|time| (pod.record.uid().into(), time)));
        self.moments.entry(self.arrival_of(pod.record.created_at())).or_default().arrivals.push(pod);
    }

    pub fn next_time(&self) -> Option<Millis> {
        self.moments.keys().next().copied()
    }

    pub fn take_due(&mut self, now: Millis) -> Option<Moment> {
        let moment = self.moments.first_entry().filter(|first| *first.key() <= now)?.remove();
        self.waiting += moment.arrivals.len();
        Some(moment)
    }

    pub fn note_placed(&mut self, scheduler: &Scheduler, pod: Pod) {
        self.waiting = self.waiting.saturating_sub(1);
        self.start_running(scheduler, pod, scheduler.now());
    }

    fn start_running(&mut self, scheduler: &Scheduler, pod: Pod, bound_at: Millis) {
        self.usage.add(scheduler, pod);
        self.teams.add(scheduler, pod);
        let deadline = pod.active_deadline_seconds().map(|seconds| seconds.saturating_mul(1000));
        if let Some(run_time) = self.run_times.remove(pod.uid()).into_iter().chain(deadline).min() {
            let end = bound_at.saturating_add(run_time);
            self.moments.entry(end).or_default().departures.push(pod.uid().into());
        }
    }

    pub fn note_leaving(&mut self, scheduler: &Scheduler, pod: Pod) {
        self.usage.remove(scheduler, pod);
        self.teams.remove(scheduler, pod);
    }

    pub fn note_eviction(&mut self, scheduler: &Scheduler, victim: Pod) {
        self.teams.count_eviction(scheduler, victim);
    }

    /// Records how things stand, unless nothing has changed.
    pub fn sample(&mut self, now: Millis) {
        let seconds = now.saturating_sub(self.start) as f64 / 1000.0;
        self.samples.pop_if(|last| last.seconds == seconds);
        let requested = self.usage.amounts();
        if self.samples.last().is_none_or(|last| last.waiting != self.waiting || last.requested != *requested) {
            self.samples.push(Sample { seconds, waiting: self.waiting, requested: requested.clone() });
        }
    }

    /// The replay ends with its last change.
    pub fn finish(self) -> Recording {
        let length = self.samples.last().map_or(0.0, |last| last.seconds * 1000.0);
        Recording { teams: self.teams.finish(self.start.saturating_add(length as Millis)), samples: self.samples }
    }
}
