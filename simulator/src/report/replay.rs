//! The waits, use and evictions of a replay, in all and by team.

use std::collections::{BTreeMap, HashMap};

use serde::Serialize;

use super::outcome::Outcome;
use super::usage::{Amounts, Resource};

/// By resource: each amount times the seconds for which it was requested.
pub type ResourceSeconds = BTreeMap<String, f64>;
/// By resource: the mean part of it that was requested, from 0 to 1.
pub type Shares = BTreeMap<String, f64>;

/// How things stand from one time until the next sample's.
#[derive(Serialize)]
pub struct Sample {
    /// Since the start.
    pub seconds: f64,
    pub waiting: usize,
    pub requested: Amounts,
}

pub struct TeamUse {
    pub used: ResourceSeconds,
    pub evicted: usize,
}

pub struct Recording {
    pub samples: Vec<Sample>,
    pub teams: BTreeMap<String, TeamUse>,
}

/// In seconds. What never starts waits longer than any other, and a percentile that falls on it is `None`.
#[derive(Clone, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Waits {
    pub started: usize,
    pub never_started: usize,
    pub median: Option<f64>,
    pub p95: Option<f64>,
    /// Of those that start.
    pub longest: Option<f64>,
}

#[derive(Clone, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct TeamSummary {
    pub name: String,
    pub waits: Waits,
    pub evicted: usize,
    pub mean_use: Shares,
}

#[derive(Clone, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct ReplaySummary {
    /// From the first arrival to the last change.
    pub seconds: f64,
    pub waits: Waits,
    pub gang_waits: Waits,
    pub mean_use: Shares,
    pub teams: Vec<TeamSummary>,
}

impl Waits {
    fn of(all: &[Option<f64>]) -> Self {
        let mut known = Vec::from_iter(all.iter().flatten().copied());
        known.sort_by(f64::total_cmp);
        let percentile = |percent: usize| known.get((all.len() * percent).div_ceil(100).checked_sub(1)?).copied();
        Self {
            started: known.len(),
            never_started: all.len() - known.len(),
            median: percentile(50),
            p95: percentile(95),
            longest: known.last().copied(),
        }
    }

    /// A gang has waited as long as its slowest member.
    fn of_gangs(pods: &[Outcome]) -> Self {
        let mut by_gang = HashMap::new();
        for (gang, pod) in pods.iter().filter_map(|pod| Some((pod.gang.as_ref()?, pod))) {
            let wait = by_gang.entry(gang).or_insert(Some(0.0));
            *wait = wait.zip(pod.wait_seconds.flatten()).map(|(one, other)| f64::max(one, other));
        }
        Self::of(&Vec::from_iter(by_gang.into_values()))
    }
}

fn used_in(samples: &[Sample]) -> ResourceSeconds {
    let mut used = ResourceSeconds::new();
    for [from, to] in samples.array_windows() {
        for (resource, amount) in &from.requested {
            *used.entry(resource.clone()).or_default() += *amount as f64 * (to.seconds - from.seconds);
        }
    }
    used
}

impl ReplaySummary {
    pub fn new(recording: &Recording, pods: &[Outcome], resources: &[Resource]) -> Self {
        let seconds = recording.samples.last().map_or(0.0, |last| last.seconds);
        let shares = |used: &ResourceSeconds| {
            let share = |Resource { name, allocatable, .. }: &Resource| {
                (name.clone(), used.get(name).unwrap_or(&0.0) / seconds / (*allocatable).max(1) as f64)
            };
            Shares::from_iter(resources.iter().filter(|_| seconds > 0.0).map(share))
        };
        let mut waits_by_team = BTreeMap::from_iter(recording.teams.keys().map(|team| (team, Vec::new())));
        for pod in pods {
            waits_by_team
                .entry(pod.team.as_ref().unwrap_or(&pod.namespace))
                .or_default()
                .push(pod.wait_seconds.flatten());
        }
        let team = |(name, waits): (&String, Vec<_>)| {
            let used = recording.teams.get(name);
            TeamSummary {
                name: name.clone(),
                waits: Waits::of(&waits),
                evicted: used.map_or(0, |team| team.evicted),
                mean_use: shares(used.map_or(&ResourceSeconds::new(), |team| &team.used)),
            }
        };
        Self {
            seconds,
            waits: Waits::of(&Vec::from_iter(pods.iter().map(|pod| pod.wait_seconds.flatten()))),
            gang_waits: Waits::of_gangs(pods),
            mean_use: shares(&used_in(&recording.samples)),
            teams: waits_by_team.into_iter().map(team).collect(),
        }
    }
}
