//! Which of a node's pods its report does not include yet.
//!
//! The answer comes from the snapshot and the report, so a restart loses no charge. The store adds
//! what those cannot tell: the names of deleted pods, and what earlier reports proved.

use std::cmp::Reverse;
use std::collections::{BTreeMap, BTreeSet};

use berth_sdk::{Cycle, Node, Phase, Pod, PodState};
use serde::{Deserialize, Serialize};
use xxhash_rust::xxh64::xxh64;

use crate::fingerprint::{Candidate, Search, Stage, hash_name};
use crate::report::Report;

/// The store holds 16 MiB, and a pod takes at most 16 bytes of it.
const MAX_PODS_IN_STORE: usize = 750_000;
const MAX_PODS_PER_NODE: usize = 1024;
/// Deleted pods that no report has shown, per node.
const MAX_UNSEEN: usize = 16;

#[derive(Clone, Copy, Deserialize, Serialize, PartialEq, Eq)]
enum Proof {
    /// Placed after the current report, which can only mean an earlier pod by that name.
    Late,
    None,
    /// In the last report that matched.
    Shown,
    /// In a report before that one.
    Outlived,
}

#[derive(Clone, Copy, Deserialize, Serialize)]
struct Entry {
    name: u64,
    uid: u32,
    proof: Proof,
}

/// What the store holds under a node's name.
#[derive(Default, Deserialize, Serialize)]
struct Record {
    digest: u64,
    /// Placed pods, then deleted ones, then finished ones, each newest first.
    entries: Vec<Entry>,
}

impl Record {
    fn load(cycle: &Cycle, node: &str) -> Option<Self> {
        postcard::from_bytes(cycle.store().get(node)?).ok()
    }

    fn encode(&self) -> Vec<u8> {
        postcard::to_allocvec(self).unwrap_or_default()
    }
}

pub fn uid(pod: Pod) -> u32 {
    xxh64(pod.uid().as_bytes(), 0) as u32
}

/// Strikes the cycle's pod, which was never bound, from the node's record.
pub fn forget(cycle: &Cycle, node: &str) {
    if let Some(mut record) = Record::load(cycle, node) {
        let uid = uid(cycle.pod());
        record.entries.retain(|entry| entry.uid != uid || entry.proof == Proof::Shown);
        cycle.store_set(node, &record.encode());
    }
}

#[derive(Default)]
pub struct Ledger {
    /// The [`uid`]s of the pods that are charged.
    pub charged: Vec<u32>,
    /// When the first charge lapses.
    pub expires_at: Option<i64>,
    /// Whether the search for the fingerprint was put off for lack of effort.
    pub is_provisional: bool,
}

impl Ledger {
    /// Also gives the node's record, if it differs from the stored one. A thorough search draws
    /// on `effort`.
    pub fn new(
        cycle: &Cycle,
        node: Node,
        report: &Report,
        timeout: i64,
        effort: &mut usize,
    ) -> (Self, Option<Vec<u8>>) {
        let mut pods = Vec::from_iter(node.pods().chain(node.finished_pods()).filter(|pod| report.covers(*pod)));
        pods.sort_by_cached_key(|pod| Reverse((pod.placed_at(), pod.name())));
        let old = Record::load(cycle, node.name());
        let is_new_report = old.as_ref().is_none_or(|old| old.digest != report.digest);
        let mut entries = carry_over(cycle, &pods, &old.unwrap_or_default().entries, is_new_report);

        let mut ledger = Self::default();
        let covered = report.fingerprint.and_then(|target| {
            let candidates = candidates(&pods, &entries);
            let mut search = Search::new(target, &candidates);
            if search.quick() {
                return Some(search.names());
            }
            ledger.is_provisional = *effort == 0;
            let found = !ledger.is_provisional && search.thorough();
            *effort = effort.saturating_sub(search.effort);
            found.then(|| search.names())
        });
        if let Some(covered) = &covered {
            prove(&mut entries, pods.len(), covered, is_new_report);
        }

        for (pod, entry) in pods.iter().zip(&entries) {
            if !pod.state().is_placed() || matches!(entry.proof, Proof::Shown | Proof::Outlived) {
                continue;
            }
            let is_left_out = covered.as_ref().is_some_and(|names| names.binary_search(&entry.name).is_err());
            match pod.placed_at().filter(|time| *time != 0).map(|time| time.saturating_add(timeout)) {
                // The clock is for reports that do not tell, and for pods that the kubelet can know of.
                _ if is_left_out || pod.state() != PodState::Bound => {}
                Some(end) if end > cycle.now() => ledger.expires_at = Some(end.min(ledger.expires_at.unwrap_or(end))),
                None if pod.phase() == Phase::Pending => {}
                _ => continue,
            }
            ledger.charged.push(entry.uid);
        }

        let record = report.fingerprint.map(|_| {
            trim(&mut entries, &pods, cycle.cluster().nodes().len());
            Record { digest: report.digest, entries }.encode()
        });
        (ledger, record.filter(|record| cycle.store().get(node.name()) != Some(record)))
    }
}

/// An entry for each of `pods`, followed by those of pods that are gone.
fn carry_over(cycle: &Cycle, pods: &[Pod], old: &[Entry], is_new_report: bool) -> Vec<Entry> {
    let mut known = BTreeMap::from_iter(old.iter().map(|entry| ((entry.name, entry.uid), entry.proof)));
    let mut entries = Vec::from_iter(pods.iter().map(|pod| {
        let (name, uid) = (hash_name(pod.namespace(), pod.name()), uid(*pod));
        let has_namesake = || known.range((name, 0)..=(name, u32::MAX)).next().is_some();
        let proof = match known.get(&(name, uid)) {
            _ if pod.state() == PodState::Waiting || pod.uid() == cycle.pod().uid() => Proof::Late,
            Some(Proof::Late) | None if is_new_report => Proof::None,
            Some(proof) => *proof,
            None if pod.state() == PodState::Assumed || has_namesake() => Proof::Late,
            None => Proof::None,
        };
        known.remove(&(name, uid));
        Entry { name, uid, proof }
    }));
    entries.extend(old.iter().filter(|entry| known.contains_key(&(entry.name, entry.uid))));
    entries
}

fn candidates(pods: &[Pod], entries: &[Entry]) -> Vec<Candidate> {
    let stage = |pod: &Pod| match pod.phase() {
        Phase::Succeeded | Phase::Failed => Stage::Finished,
        _ if pod.is_terminating() => Stage::Terminating,
        Phase::Pending => Stage::Pending,
        Phase::Running => Stage::Running,
        _ => Stage::Unknown,
    };
    let mut by_name = BTreeMap::new();
    for (age, &Entry { name, proof, .. }) in entries.iter().enumerate() {
        let stage = pods.get(age).map_or(Stage::Deleted, stage);
        by_name.entry(name).or_insert(Candidate { name, stage, shown: false, age }).shown |= proof == Proof::Shown;
    }
    by_name.into_values().collect()
}

/// Notes that a report covers exactly these names. The first `present` entries are of pods that exist.
fn prove(entries: &mut Vec<Entry>, present: usize, covered: &[u64], is_new_report: bool) {
    let (mut index, mut accounted) = (0, BTreeSet::new());
    entries.retain_mut(|entry| {
        let (exists, is_covered) = (index < present, covered.binary_search(&entry.name).is_ok());
        index += 1;
        if is_covered && !(exists && entry.proof == Proof::Late) {
            entry.proof = Proof::Shown;
            return accounted.insert(entry.name) || exists;
        }
        if entry.proof == Proof::Shown {
            entry.proof = Proof::Outlived;
        }
        // A pod that came and went since this report may still turn up in the next.
        exists || !is_new_report && entry.proof != Proof::Outlived
    });
}

fn trim(entries: &mut Vec<Entry>, pods: &[Pod], nodes: usize) {
    let deleted = entries.split_off(pods.len());
    // Finished pods can be many, so they are the first to be cut.
    let (finished, placed): (Vec<_>, Vec<_>) =
        entries.drain(..).zip(pods).partition(|(_, pod)| pod.state() == PodState::Finished);
    entries.extend(placed.into_iter().map(|(entry, _)| entry));
    entries.extend(deleted.iter().filter(|entry| entry.proof != Proof::Shown).take(MAX_UNSEEN));
    entries.extend(deleted.iter().filter(|entry| entry.proof == Proof::Shown));
    entries.extend(finished.into_iter().map(|(entry, _)| entry));
    entries.truncate(MAX_PODS_PER_NODE.min(MAX_PODS_IN_STORE / nodes.max(1)));
}
