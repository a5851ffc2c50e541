//! Each node's verdict from the filters that judge a node by itself.

use berth_abi::{Cluster, Node, NodeId};
use berth_snapshot::{Snapshot, Version};
use rustc_hash::FxHashMap;

use crate::configuration::Enabled;
use crate::framework::{Diagnosis, Status};

/// A position among the statuses, counted from 1.
type StatusNumber = u32;
const NO_STATUS: StatusNumber = 0;
/// A plugin may word a reason for each node, and each of its versions. Past so many, the table is made anew.
const SPARE_STATUSES: usize = 64;

/// The node would be rejected with this status even if every pod of lower priority left it.
pub struct Hopeless<'a>(pub &'a Status);

/// Tables are by node index.
pub struct Verdicts {
    version: Version,
    statuses: Vec<Status>,
    numbers: FxHashMap<Status, StatusNumber>,
    text_bytes: usize,
    rejections: Vec<StatusNumber>,
    passed: usize,
    /// Empty until preemption has been tried.
    hopeless: Vec<StatusNumber>,
}

impl Verdicts {
    /// Every node passes until it is [updated](Self::update).
    pub fn new(snapshot: &Snapshot) -> Self {
        Self {
            version: snapshot.version(),
            statuses: Vec::new(),
            numbers: FxHashMap::default(),
            text_bytes: 0,
            rejections: vec![NO_STATUS; snapshot.cluster().node_indexes()],
            passed: snapshot.cluster().nodes().len(),
            hopeless: Vec::new(),
        }
    }

    /// Forgets the verdicts on the nodes that have changed, and gives those nodes. `None` if the table must be made anew.
    pub fn forget_changed(&mut self, snapshot: &Snapshot) -> Option<Vec<NodeId>> {
        if self.statuses.len() > 2 * self.rejections.len() + SPARE_STATUSES {
            return None;
        }
        let changed = snapshot.nodes_changed_since(self.version)?;
        self.version = snapshot.version();
        for node in &changed {
            let index = snapshot.cluster().node_at(*node).index();
            let was_rejected = std::mem::take(&mut self.rejections[index]) != NO_STATUS;
            self.passed += usize::from(was_rejected);
            if let Some(hopeless) = self.hopeless.get_mut(index) {
                *hopeless = NO_STATUS;
            }
        }
        Some(changed)
    }

    /// Takes the rejections among the nodes that had no verdict.
    pub fn update(&mut self, diagnosis: &Diagnosis, cluster: Cluster) {
        let numbers: Vec<_> = diagnosis.statuses().iter().map(|status| self.number_of(status)).collect();
        for rejection in diagnosis.rejections() {
            self.rejections[cluster.node_at(rejection.node).index()] = numbers[rejection.status as usize];
        }
        self.passed -= diagnosis.rejections().len();
    }

    fn number_of(&mut self, status: &Status) -> StatusNumber {
        if let Some(number) = self.numbers.get(status) {
            return *number;
        }
        self.statuses.push(status.clone());
        self.text_bytes += status.reason.len();
        let number = self.statuses.len() as StatusNumber;
        self.numbers.insert(status.clone(), number);
        number
    }

    fn status(&self, number: StatusNumber) -> Option<&Status> {
        self.statuses.get(number.checked_sub(1)? as usize)
    }

    /// How many nodes pass.
    pub fn passed(&self) -> usize {
        self.passed
    }

    pub fn passes(&self, node: Node) -> bool {
        self.rejections[node.index()] == NO_STATUS
    }

    /// The diagnosis that these filters would give if they ran on every node now.
    pub fn diagnose(&self, filters: &[Enabled], cluster: Cluster) -> Diagnosis {
        let mut diagnosis = Diagnosis::default();
        let mut positions = vec![None; self.statuses.len() + 1];
        for filter in filters {
            let is_its_own = |status: &&Status| status.plugin == Some(filter.plugin);
            if !self.statuses.iter().any(|status| is_its_own(&status)) {
                continue;
            }
            for node in cluster.nodes() {
                let number = self.rejections[node.index()];
                if let Some(status) = self.status(number).filter(is_its_own) {
                    let position =
                        positions[number as usize].get_or_insert_with(|| diagnosis.add_status(status.clone()));
                    diagnosis.add_rejection(node.id(), *position);
                }
            }
        }
        diagnosis
    }

    pub fn hopeless(&self, node: Node) -> Option<Hopeless<'_>> {
        self.status(*self.hopeless.get(node.index())?).map(Hopeless)
    }

    pub fn set_hopeless(&mut self, node: Node, Hopeless(status): Hopeless) {
        self.hopeless.resize(self.rejections.len(), NO_STATUS);
        self.hopeless[node.index()] = self.number_of(status);
    }

    pub fn bytes(&self) -> usize {
        let tables = size_of_val(self.rejections.as_slice()) + size_of_val(self.hopeless.as_slice());
        tables + 2 * (self.text_bytes + size_of_val(self.statuses.as_slice()))
    }
}
