//! What the Report hook is given.

use std::fmt::Display;
use std::time::Duration;

use berth_abi::frame::Tag;
use berth_abi::report::{GaugeRecord, StatusRecord, SubjectRecord, WaitingJobRecord};
use berth_abi::{Cluster, Kind, Object, Pod};

use crate::cycle::{Cycle, Level};

/// One call of [`Plugin::report`](crate::Plugin::report).
pub struct Report<'r, 'a> {
    cycle: &'r Cycle<'a>,
}

/// An object whose status the plugin may set in this call.
#[derive(Clone, Copy)]
pub struct Subject<'a> {
    object: Object<'a>,
    position: u32,
    was_reported: bool,
}

/// A gang, a controller's pods or a lone pod that waits in the queue.
#[derive(Clone, Copy)]
#[non_exhaustive]
pub struct WaitingJob<'a> {
    /// The first job has the place 1.
    pub place: usize,
    /// The first of its pods.
    pub pod: Pod<'a>,
    /// Why its last attempt failed. Empty before the first.
    pub message: &'a str,
    /// When the pods that it saves room behind must have ended, if they all have deadlines.
    pub earliest_start: Option<i64>,
}

impl<'a> Subject<'a> {
    /// The object.
    pub fn object(&self) -> Object<'a> {
        self.object
    }

    /// Whether the plugin has set the object's status since this replica became the leader.
    pub fn was_reported(&self) -> bool {
        self.was_reported
    }
}

impl<'r, 'a> Report<'r, 'a> {
    pub(crate) fn new(cycle: &'r Cycle<'a>) -> Self {
        Self { cycle }
    }

    /// The call as other hooks get theirs, for code that they share with this one. Its pod is empty.
    pub fn cycle(&self) -> &'r Cycle<'a> {
        self.cycle
    }

    /// The cluster.
    pub fn cluster(&self) -> Cluster<'a> {
        self.cycle.cluster()
    }

    /// The current time.
    pub fn now(&self) -> i64 {
        self.cycle.now()
    }

    /// When this round began: a key for caching what all its calls need.
    pub fn round(&self) -> i64 {
        self.cycle.queued_at()
    }

    /// Whether this is the round's first call, which is about no object. Set the gauges that need none in it.
    pub fn is_first(&self) -> bool {
        self.cycle.inputs(Tag::Subject).next().is_none()
    }

    /// This call's objects of one of the kinds in [`WRITES`](crate::Plugin::WRITES).
    pub fn subjects(&self, kind: Kind<'static>) -> impl Iterator<Item = Subject<'a>> + use<'a> {
        let objects = self.cluster().objects(kind);
        self.cycle.inputs(Tag::Subject).zip(0..).filter_map(move |(record, position)| {
            let record = SubjectRecord::decode(record)?;
            let is_of_kind = record.api_version == kind.api_version() && record.kind == kind.kind();
            let object = is_of_kind.then(|| objects.get(record.namespace, record.name))??;
            Some(Subject { object, position, was_reported: record.was_reported })
        })
    }

    /// The `schedulerName`s of the profiles that have this plugin.
    pub fn scheduler_names(&self) -> Vec<&'a str> {
        self.cycle.inputs(Tag::SchedulerName).filter_map(|record| str::from_utf8(record.fields[0]).ok()).collect()
    }

    /// The first 32 jobs that waited when the round began, in the order of their turns.
    pub fn waiting_jobs(&self) -> Vec<WaitingJob<'a>> {
        let job = |(record, place)| {
            let WaitingJobRecord { namespace, pod, message, earliest_start } = WaitingJobRecord::decode(record)?;
            Some(WaitingJob { place, pod: self.cluster().pod(namespace, pod)?, message, earliest_start })
        };
        self.cycle.inputs(Tag::WaitingJob).zip(1..).filter_map(job).collect()
    }

    /// Has these fields of the object's status replaced, and those that are null removed. Its other fields stay.
    /// `status` is a mapping of at most 32 KiB.
    ///
    /// Berth writes only what differs, and paces the writes of all plugins: one a second, and one more for every four
    /// pods that it binds or marks as unschedulable. A write that waits is replaced by a later one.
    pub fn set_status(&self, subject: Subject, status: &serde_json::Value) {
        self.put_status(subject, status, false);
    }

    /// As [`set_status`](Self::set_status), for a status that another program waits for. These go first, up to 20 a second.
    pub fn set_status_urgently(&self, subject: Subject, status: &serde_json::Value) {
        self.put_status(subject, status, true);
    }

    fn put_status(&self, subject: Subject, status: &serde_json::Value, is_urgent: bool) {
        let json = status.to_string();
        let record = StatusRecord { position: subject.position, is_urgent, json: json.as_bytes() };
        record.put(&mut self.cycle.output.borrow_mut());
    }

    /// Exports a series of the gauge `berth_NAME`, with the further label `plugin`, until the next round has ended.
    /// Names are of lower-case letters, digits and `_`. A plugin has at most 32 gauges, 8 labels and 50,000 series.
    pub fn set_gauge(&self, name: &str, labels: &[(&str, &str)], value: f64) {
        GaugeRecord { name, labels: labels.into(), value }.put(&mut self.cycle.output.borrow_mut());
    }

    /// Has another round begin after `delay`, even if nothing changes.
    pub fn again_after(&self, delay: Duration) {
        self.cycle.retry_after(delay);
    }

    /// Writes to the scheduler's log.
    pub fn log(&self, level: Level, text: impl Display) {
        self.cycle.log(level, text);
    }
}
