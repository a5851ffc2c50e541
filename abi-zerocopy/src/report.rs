//! The records of the Report hook.

use crate::container::pair_key;
use crate::fields::{bytes, numbers, wide_numbers};
use crate::frame::{Record, Tag, put_record};

/// The most objects that one call is about.
pub const MAX_OBJECTS: usize = 128;
/// The most waiting jobs that a call is told of.
pub const MAX_WAITING_JOBS: usize = 32;
/// The longest status, as JSON.
pub const MAX_STATUS_BYTES: usize = 32 << 10;

fn pair(field: &[u8]) -> Option<(&str, &str)> {
    str::from_utf8(field).ok()?.split_once('\0')
}

/// An object whose status the plugin may set.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct SubjectRecord<'a> {
    pub api_version: &'a str,
    pub kind: &'a str,
    pub namespace: &'a str,
    pub name: &'a str,
    /// The plugin has set the object's status under this leader.
    pub was_reported: bool,
}

impl<'a> SubjectRecord<'a> {
    pub fn put(self, out: &mut Vec<u8>) {
        let kind = pair_key(self.api_version, self.kind);
        let name = pair_key(self.namespace, self.name);
        let mark: &[u8] = if self.was_reported { b"reported" } else { b"" };
        put_record(out, Tag::Subject, &[kind.as_bytes(), name.as_bytes(), mark]);
    }

    pub fn decode(record: Record<'a>) -> Option<Self> {
        let (api_version, kind) = pair(record.fields[0])?;
        let (namespace, name) = pair(record.fields[1])?;
        Some(Self { api_version, kind, namespace, name, was_reported: !record.fields[2].is_empty() })
    }
}

/// One of the first jobs in the queue.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct WaitingJobRecord<'a> {
    pub namespace: &'a str,
    /// The name of the job's first pod.
    pub pod: &'a str,
    pub message: &'a str,
    pub earliest_start: Option<i64>,
}

impl<'a> WaitingJobRecord<'a> {
    pub fn put(self, out: &mut Vec<u8>) {
        let name = pair_key(self.namespace, self.pod);
        let start = Vec::from_iter(self.earliest_start.into_iter().flat_map(i64::to_le_bytes));
        put_record(out, Tag::WaitingJob, &[name.as_bytes(), self.message.as_bytes(), &start]);
    }

    pub fn decode(record: Record<'a>) -> Option<Self> {
        let [name, message, start] = record.fields;
        let (namespace, pod) = pair(name)?;
        Some(Self {
            namespace,
            pod,
            message: str::from_utf8(message).ok()?,
            earliest_start: wide_numbers(start).next(),
        })
    }
}

/// What an object's status should say.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct StatusRecord<'a> {
    /// The object's position among the call's Subject records.
    pub position: u32,
    pub is_urgent: bool,
    pub json: &'a [u8],
}

impl<'a> StatusRecord<'a> {
    pub fn put(self, out: &mut Vec<u8>) {
        put_record(out, Tag::ObjectStatus, &[&bytes([self.position, self.is_urgent.into()]), self.json]);
    }

    pub fn decode(record: Record<'a>) -> Option<Self> {
        let mut numbers = numbers(record.fields[0]);
        Some(Self { position: numbers.next()?, is_urgent: numbers.next()? != 0, json: record.fields[1] })
    }
}

/// One series of a gauge.
#[derive(Clone, Debug, PartialEq)]
pub struct GaugeRecord<'a> {
    pub name: &'a str,
    pub labels: Vec<(&'a str, &'a str)>,
    pub value: f64,
}

impl<'a> GaugeRecord<'a> {
    pub fn put(&self, out: &mut Vec<u8>) {
        let words = self.labels.iter().flat_map(|(key, value)| [key, value]);
        let labels = String::from_iter(words.map(|word| word.replace('\0', " ") + "\0"));
        put_record(out, Tag::Gauge, &[self.name.as_bytes(), labels.as_bytes(), &self.value.to_le_bytes()]);
    }

    pub fn decode(record: Record<'a>) -> Option<Self> {
        let [name, labels, value] = record.fields;
        let mut words = str::from_utf8(labels).ok()?.split_terminator('\0');
        Some(Self {
            name: str::from_utf8(name).ok()?,
            labels: std::iter::from_fn(|| words.next().zip(words.next())).collect(),
            value: f64::from_le_bytes(*value.first_chunk()?),
        })
    }
}
