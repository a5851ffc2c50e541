//! Reading a plugin's reply, as the host would.

use berth_abi::Code;
use berth_abi::frame::{self, Record, Reply, Tag};

use crate::status::Status;

pub(super) fn text(field: &[u8]) -> String {
    String::from_utf8_lossy(field).into_owned()
}

/// The first field of each record with this tag.
pub(super) fn texts(reply: &Reply, tag: Tag) -> Vec<String> {
    let tagged = frame::records(&reply.output).flatten().filter(|record| record.tag == Some(tag));
    tagged.map(|record| text(record.fields[0])).collect()
}

/// The status of the call as a whole.
pub(super) fn status(reply: &Reply) -> Status {
    status_of(reply, reply.status)
}

/// The status that one of the reply's verdicts stands for.
pub(super) fn status_of(reply: &Reply, verdict: i32) -> Status {
    let (code, number) = frame::split_verdict(verdict);
    let reason = match number {
        0 => String::new(),
        _ => texts(reply, Tag::Reason).swap_remove(number as usize - 1),
    };
    let mut status = Status::new(Code::from_number(code).unwrap(), reason);
    if status.code() == Code::Wait {
        status.wait_millis = reply.values[0] as u32;
    }
    status
}

/// The record's name, and its fields up to the last that is not empty.
pub(super) fn request(tag: Tag, record: &Record) -> Vec<String> {
    let mut words = vec![tag.to_string()];
    words.extend(record.fields.map(text));
    while words.last().is_some_and(String::is_empty) {
        words.pop();
    }
    words
}
