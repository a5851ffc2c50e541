//! Running a profile's plugins for one pod: synchronous, with no I/O, the same in every driver.

mod call;
mod cycle;
mod dry_run;
mod filter;
mod health;
mod preemption;
mod profile;
mod report;
mod score;
mod stores;

use std::collections::BTreeMap;
use std::rc::Rc;
use std::sync::Arc;

use berth_abi::declaration::Read;
use berth_abi::frame::Reply;
use berth_abi::host::Snapshot;
use berth_abi::{Code, PodId, StoreId};
use rustc_hash::FxHashSet;

pub use self::cycle::{Cycle, Nomination};
pub use self::filter::Diagnosis;
pub use self::preemption::{BUDGETS, PreemptionArgs};
pub use self::profile::{Profile, points};
pub use self::report::NodeReport;
pub use self::score::Scores;
use berth_scheduler::metrics::Metrics;

/// What cycles share.
pub struct Framework {
    pub snapshot: Snapshot,
    /// Milliseconds since the Unix epoch.
    pub now: i64,
    pub metrics: Arc<Metrics>,
    /// Pending pods that have room held for them, and where.
    pub nominated: BTreeMap<PodId, String>,
    /// Victims that are on their way out.
    pub preempted: FxHashSet<PodId>,
    /// Kinds that the API server will not let us read, and why.
    pub refused: BTreeMap<Read, String>,
    /// What plugins have asked for, and their names, for the driver to take.
    pub requests: Vec<(Rc<str>, Request)>,
    /// Set when a fault has destroyed an instance, for the driver to clear.
    pub lost_instance: bool,
    /// Whether quick failures count towards backing a plugin off. Virtual time would never end it.
    pub backs_off_quick_failures: bool,
    /// In the order in which a config last named them.
    stores: Vec<Rc<StoreId>>,
    reply: Reply,
    cycles: u64,
}

/// What a plugin asks for that reaches beyond its own cycle.
#[derive(Debug)]
pub enum Request {
    Event { pod: PodId, is_warning: bool, reason: String, note: String },
    Allow { uid: String },
    Reject { uid: String, reason: String },
    Activate { uid: String },
}

/// A plugin's answer, validated.
#[derive(Clone, Debug)]
pub struct Status {
    pub code: Code,
    /// Printable, with one reason a line.
    pub reason: String,
    /// Indexes the profile's plugins.
    pub plugin: usize,
}

impl Status {
    /// The reasons on one line.
    pub fn message(&self) -> String {
        self.reason.replace('\n', ", ")
    }
}

impl Framework {
    pub fn new(metrics: Arc<Metrics>) -> std::io::Result<Self> {
        Ok(Self {
            snapshot: Snapshot::new()?,
            now: 0,
            metrics,
            nominated: BTreeMap::new(),
            preempted: FxHashSet::default(),
            refused: BTreeMap::new(),
            requests: Vec::new(),
            lost_instance: false,
            backs_off_quick_failures: true,
            stores: Vec::new(),
            reply: Reply::default(),
            cycles: 0,
        })
    }

    fn next_cycle(&mut self) -> u64 {
        self.cycles += 1;
        self.cycles
    }
}
