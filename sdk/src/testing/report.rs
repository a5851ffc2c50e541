//! One round of Report.

use std::collections::BTreeMap;

use berth_abi::frame::{self, Tag};
use berth_abi::report::{GaugeRecord, MAX_OBJECTS, StatusRecord, SubjectRecord};
use berth_abi::{Hook, Kind, PodId};
use serde_json::Value as Json;

use super::host::{Host, Question};
use crate::status::Status;

/// What a plugin has [reported](crate::Plugin::report).
#[derive(Debug, Default)]
#[non_exhaustive]
pub struct Round {
    /// By the object's name.
    pub statuses: BTreeMap<String, Json>,
    /// By series, as `name{key="value"}`.
    pub gauges: BTreeMap<String, f64>,
}

/// An object's name, and its record.
struct Subject {
    name: String,
    record: Vec<u8>,
}

fn subjects_of(host: &Host, kind: Kind) -> Vec<Subject> {
    let subject = |object: berth_abi::Object| {
        let (namespace, name) = (object.namespace(), object.name());
        let mut record = Vec::new();
        SubjectRecord { api_version: kind.api_version(), kind: kind.kind(), namespace, name, was_reported: false }
            .put(&mut record);
        Subject { name: name.into(), record }
    };
    host.world().cluster().objects(kind).iter().map(subject).collect()
}

impl Round {
    pub(super) fn run(host: &mut Host, kinds: &[Kind], scheduler_names: &[&str]) -> Result<Self, Status> {
        let subjects = Vec::from_iter(kinds.iter().flat_map(|kind| subjects_of(host, *kind)));
        let mut round = Self::default();
        for batch in [&[][..]].into_iter().chain(subjects.chunks(MAX_OBJECTS)) {
            let mut input = Vec::from_iter(batch.iter().flat_map(|subject| subject.record.clone()));
            for name in scheduler_names {
                frame::put_record(&mut input, Tag::SchedulerName, &[name.as_bytes()]);
            }
            let mut cycle = host.begin_cycle(PodId::default());
            let answer = host.ask(&mut cycle, Question { input: &input, ..Question::new(Hook::Report, &[]) });
            round.read(&answer.accepted()?.reply.output, batch);
        }
        Ok(round)
    }

    fn read(&mut self, output: &[u8], batch: &[Subject]) {
        let tagged = |tag| frame::records(output).flatten().filter(move |record| record.tag == Some(tag));
        for status in tagged(Tag::ObjectStatus).filter_map(StatusRecord::decode) {
            let name = batch[status.position as usize].name.clone();
            self.statuses.insert(name, serde_json::from_slice(status.json).unwrap_or_default());
        }
        for GaugeRecord { name, labels, value } in tagged(Tag::Gauge).filter_map(GaugeRecord::decode) {
            let labels = Vec::from_iter(labels.iter().map(|(key, value)| format!("{key}={value:?}")));
            self.gauges.insert(format!("{name}{{{}}}", labels.join(",")), value);
        }
    }
}
