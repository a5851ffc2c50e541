//! Which members of a role form a slice.

use std::collections::{BTreeMap, BTreeSet};

use berth_sdk::Pod;

use crate::levels::Level;
use crate::members::Members;

/// Where workloads put a pod's index: as labels, or in older Jobs as an annotation.
const INDEX_KEYS: [&str; 5] = [
    "kueue.x-k8s.io/pod-group-pod-index",
    "batch.kubernetes.io/job-completion-index",
    "leaderworkerset.sigs.k8s.io/worker-index",
    "training.kubeflow.org/replica-index",
    "apps.kubernetes.io/pod-index",
];
/// A JobSet's Jobs each count their pods from 0.
const JOB_INDEX_KEY: &str = "jobset.sigs.k8s.io/job-index";
/// What to take from the index, as for workers that come after a leader.
const OFFSET_KEY: &str = "kueue.x-k8s.io/pod-index-offset";

fn number_of(pod: Pod, key: &str) -> Option<u64> {
    let number: u32 = pod.label(key).or(pod.annotations().get(key))?.parse().ok()?;
    Some(number.into())
}

/// Each member's rank in its role, by UID.
pub struct Ranks<'a>(BTreeMap<&'a str, u64>);

impl<'a> Ranks<'a> {
    /// `None` unless each member has an index, and no two have the same rank.
    pub fn of(role: &Members<'a>) -> Option<Self> {
        let index_of = |pod: Pod| {
            let index = INDEX_KEYS.iter().find_map(|key| number_of(pod, key))?;
            index.checked_sub(number_of(pod, OFFSET_KEY).unwrap_or(0))
        };
        let indexes: Vec<u64> = role.all().map(index_of).collect::<Option<_>>()?;
        let job_size = indexes.iter().max()? + 1;
        let rank_of =
            |(pod, index): (Pod<'a>, u64)| (pod.uid(), number_of(pod, JOB_INDEX_KEY).unwrap_or(0) * job_size + index);
        let ranks = BTreeMap::from_iter(role.all().zip(indexes).map(rank_of));
        let distinct = BTreeSet::from_iter(ranks.values()).len();
        (distinct == ranks.len()).then_some(Self(ranks))
    }
}

/// Cuts the members into slices of at most `size`, each of which is to share a domain of the level.
pub fn cut<'a>(members: &Members<'a>, ranks: Option<&Ranks>, level: &Level, size: usize) -> Vec<Members<'a>> {
    let Some(Ranks(ranks)) = ranks else { return cut_by_name(members, level, size) };
    members.grouped_by(|pod| ranks[pod.uid()] / size as u64).into_values().collect()
}

/// The pending members first fill up the slices that placed members have begun.
fn cut_by_name<'a>(members: &Members<'a>, level: &Level, size: usize) -> Vec<Members<'a>> {
    let domain_of = |pod: Pod<'a>| Vec::from_iter(level.iter().map(|label| pod.node()?.label(label)));
    let placed = Members { pending: Vec::new(), placed: members.placed.clone() };
    let mut pending = members.pending.clone();
    // This puts `w-2` before `w-10`.
    pending.sort_by_key(|pod| (pod.name().len(), pod.name()));
    let mut pending = pending.into_iter().peekable();

    let mut slices = Vec::new();
    for mut begun in placed.grouped_by(domain_of).into_values() {
        begun.placed.truncate(begun.placed.len() % size);
        if !begun.placed.is_empty() {
            begun.pending.extend(pending.by_ref().take(size - begun.placed.len()));
            slices.push(begun);
        }
    }
    while pending.peek().is_some() {
        slices.push(Members { pending: pending.by_ref().take(size).collect(), placed: Vec::new() });
    }
    slices
}
