//! Each node's parsed report and remaining room, kept between cycles so that an unchanged node
//! costs no lookup by name and no allocation.

use std::borrow::Cow;
use std::collections::BTreeSet;

use berth_sdk::{Cluster, Cycle, Node, Object, PodState};

use crate::config::Config;
use crate::ledger::{self, Ledger};
use crate::report::{REPORTS, Report};
use crate::request::Request;
use crate::room::Room;
use crate::score::Strategy;

/// The names that a cycle may hash in thorough searches before it puts the rest off.
const EFFORT_PER_CYCLE: usize = 250_000;
const PROVISIONAL_MILLIS: i64 = 1000;
/// A hook's output is limited, so a backlog of store writes is spread over cycles.
const WRITES_PER_CYCLE: usize = 256;
const BYTES_PER_CYCLE: usize = 256 << 10;

struct Entry {
    name: Box<str>,
    revision: u64,
    report: Report,
    balance: Option<Balance>,
}

/// A report less its charges.
struct Balance {
    ledger: Ledger,
    available: Vec<i64>,
    /// The `Node::revision` that the balance is about.
    revision: u64,
}

#[derive(Default)]
pub struct Cache {
    /// `None` if placed pods are not charged.
    timeout: Option<i64>,
    scores_any_policy: bool,
    generation: Option<u64>,
    /// Each object's revision and node, in the order of `Objects::iter`.
    objects: Vec<(u64, Option<usize>)>,
    /// By `Node::index`.
    entries: Vec<Option<Entry>>,
    /// Whether any node could reject a request, and whether any could reject a plain one.
    rejects: (bool, bool),
    /// Nodes whose record may be out of date. Filter cannot write, as it may be in a dry run.
    unsaved: BTreeSet<usize>,
    is_swept: bool,
    effort: usize,
}

impl Balance {
    /// Also gives the node's record to store, if that record has changed.
    #[cold]
    fn new(cycle: &Cycle, node: Node, report: &Report, timeout: i64, effort: &mut usize) -> (Self, Option<Vec<u8>>) {
        let (ledger, record) = Ledger::new(cycle, node, report, timeout, effort);
        let available = report.less(node.pods().filter(|pod| ledger.charged.contains(&ledger::uid(*pod))));
        (Self { revision: node.revision(), ledger, available }, record)
    }

    fn is_due(&self, now: i64, effort: usize) -> bool {
        self.ledger.expires_at.is_some_and(|time| time <= now) || self.ledger.is_provisional && effort > 0
    }
}

impl Cache {
    pub fn new(config: &Config) -> Self {
        Self {
            timeout: config.charge_placed_pods.then(|| i64::from(config.charge_timeout_seconds) * 1000),
            scores_any_policy: config.strategy == Strategy::LeastNumaNodes,
            ..Self::default()
        }
    }

    /// Catches up with the reports, once per cycle.
    pub fn begin(&mut self, cluster: Cluster) {
        self.effort = EFFORT_PER_CYCLE;
        if self.generation != Some(cluster.node_generation()) || self.update(cluster).is_none() {
            self.rebuild(cluster);
        }
    }

    /// Reads the reports that changed, or gives up if one came or went.
    fn update(&mut self, cluster: Cluster) -> Option<()> {
        let (mut count, mut changed) = (0, false);
        for object in cluster.objects(REPORTS).iter() {
            let (revision, index) = *self.objects.get(count)?;
            if revision != object.revision() {
                (cluster.node(object.name()).map(|node| node.index()) == index).then_some(())?;
                self.objects[count].0 = object.revision();
                index.into_iter().for_each(|index| self.read(index, object));
                changed = true;
            }
            count += 1;
        }
        if changed {
            self.summarise();
        }
        (count == self.objects.len()).then_some(())
    }

    #[cold]
    fn rebuild(&mut self, cluster: Cluster) {
        let mut old = std::mem::take(&mut self.entries);
        self.entries.resize_with(cluster.node_indexes(), || None);
        self.objects.clear();
        for object in cluster.objects(REPORTS).iter() {
            let index = cluster.node(object.name()).map(|node| node.index());
            self.objects.push((object.revision(), index));
            let Some(index) = index else { continue };
            match old.get_mut(index).and_then(|entry| entry.take_if(|entry| entry.revision == object.revision())) {
                Some(entry) => self.entries[index] = Some(entry),
                None => self.read(index, object),
            }
        }
        (self.generation, self.is_swept) = (Some(cluster.node_generation()), false);
        self.summarise();
    }

    /// A report that can affect neither Filter nor Score is left out.
    fn read(&mut self, index: usize, object: Object) {
        let report = Report::parse(object.document());
        if report.fingerprint.is_some() {
            self.unsaved.insert(index);
        }
        let matters = report.single_numa_node || self.scores_any_policy;
        self.entries[index] =
            matters.then(|| Entry { name: object.name().into(), revision: object.revision(), report, balance: None });
    }

    fn summarise(&mut self) {
        let mut strict = self.entries.iter().flatten().filter(|entry| entry.report.single_numa_node).peekable();
        self.rejects = (strict.peek().is_some(), strict.any(|entry| !entry.report.admits_plain));
    }

    pub fn could_reject(&self, request: &Request) -> bool {
        if request.is_plain { self.rejects.1 } else { self.rejects.0 }
    }

    /// The node's report, if it has one that matters.
    #[inline]
    pub fn report(&mut self, cycle: &Cycle, node: Node) -> Option<&Report> {
        if self.generation != Some(cycle.cluster().node_generation()) {
            self.rebuild(cycle.cluster());
        }
        Some(&self.entries.get(node.index())?.as_ref()?.report)
    }

    /// What `node`, which may be a view, has left.
    #[inline]
    pub fn room(&mut self, cycle: &Cycle, node: Node) -> Option<Room<'_>> {
        self.report(cycle, node)?;
        let Entry { report, balance, .. } = self.entries.get_mut(node.index())?.as_mut()?;
        let Some(timeout) = self.timeout else {
            return Some(Room { report, available: Cow::Borrowed(&report.available), may_grow_at: None });
        };
        let effort = self.effort;
        let describes =
            |balance: &Balance, node: Node| !balance.is_due(cycle.now(), effort) && balance.revision == node.revision();
        if !balance.as_ref().is_some_and(|it| describes(it, node)) {
            // Fingerprints are about the real node, whatever a dry run adds or removes.
            let real = cycle.cluster().node(node.name()).unwrap_or(node);
            balance.take_if(|balance| !describes(balance, real));
            let Balance { ledger, revision, .. } = &*balance.get_or_insert_with(|| {
                let (balance, record) = Balance::new(cycle, real, report, timeout, &mut self.effort);
                self.unsaved.extend(record.map(|_| node.index()));
                balance
            });
            if node.revision() != *revision {
                let charged = node.pods().filter(|pod| match pod.state() {
                    PodState::Pending => report.covers(*pod),
                    _ => ledger.charged.contains(&ledger::uid(*pod)),
                });
                return Some(Room { report, available: report.less(charged).into(), may_grow_at: None });
            }
        }
        let balance = balance.as_mut()?;
        let Ledger { is_provisional, expires_at, .. } = balance.ledger;
        let may_grow_at =
            if is_provisional { Some(cycle.now().saturating_add(PROVISIONAL_MILLIS)) } else { expires_at };
        Some(Room { report, available: Cow::Borrowed(&balance.available), may_grow_at })
    }

    /// Brings the node's record in the store up to date, and tells how many bytes that wrote.
    pub fn save(&mut self, cycle: &Cycle, node: &str) -> Option<usize> {
        let node = cycle.cluster().node(node)?;
        let entry = self.entries.get_mut(node.index())?.as_mut().filter(|entry| entry.report.fingerprint.is_some())?;
        let (balance, record) = Balance::new(cycle, node, &entry.report, self.timeout?, &mut self.effort);
        entry.balance = Some(balance);
        record.inspect(|record| cycle.store_set(node.name(), record)).map(|record| record.len())
    }

    /// Saves what earlier cycles and new reports changed, and drops the records of nodes that are gone.
    pub fn save_pending(&mut self, cycle: &Cycle) {
        let mut bytes = 0;
        for _ in 0..WRITES_PER_CYCLE {
            let Some(index) = (bytes < BYTES_PER_CYCLE).then(|| self.unsaved.pop_first()).flatten() else { break };
            if let Some(name) = self.entries.get(index).and_then(|entry| Some(entry.as_ref()?.name.clone())) {
                bytes += self.save(cycle, &name).unwrap_or(0);
            }
        }
        if !self.is_swept {
            let is_kept = |name| cycle.cluster().node(name).and_then(|node| self.entries.get(node.index())?.as_ref());
            let mut orphans = cycle.store().iter().filter(|(name, _)| is_kept(name).is_none());
            orphans.by_ref().take(WRITES_PER_CYCLE).for_each(|(name, _)| cycle.store_remove(name));
            self.is_swept = orphans.next().is_none();
        }
    }
}
