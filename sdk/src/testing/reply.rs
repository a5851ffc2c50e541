//! Reading a plugin's reply, and refusing what the host refuses.

use berth_abi::frame::{self, MAX_OUTPUT, Record, Reply, Tag};
use berth_abi::{Code, Hook, NodeResults};

use crate::score::MAX_NODE_SCORE;
use crate::status::Status;

pub(super) fn text(field: &[u8]) -> String {
    String::from_utf8_lossy(field).into_owned()
}

pub(super) fn tagged(reply: &Reply, tag: Tag) -> impl Iterator<Item = Record<'_>> {
    frame::records(&reply.output).flatten().filter(move |record| record.tag == Some(tag))
}

/// The first field of each record with this tag.
pub(super) fn texts(reply: &Reply, tag: Tag) -> Vec<String> {
    tagged(reply, tag).map(|record| text(record.fields[0])).collect()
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

pub(super) fn check_size(reply: &Reply) -> Result<(), String> {
    if reply.output.len() > MAX_OUTPUT {
        return Err(format!("it returned more than {} KiB of records from one call", MAX_OUTPUT >> 10));
    }
    Ok(())
}

/// The status of the call as a whole, or why the hook may not give this reply.
pub(super) fn checked_status(reply: &Reply, hook: Hook, is_built_in: bool) -> Result<Status, String> {
    let status = status_of(reply, reply.status);
    let code = status.code();
    let may_wait = is_built_in && hook.spec().built_in_may_wait;
    if !(hook.spec().allows(code) || (code == Code::Wait && may_wait)) {
        return Err(format!("it returned the status {code}, which this hook may not"));
    }
    if status.is_success() {
        reply.results.iter().try_for_each(|result| check_result(hook, *result))?;
    }
    Ok(status)
}

fn check_result(hook: Hook, result: i32) -> Result<(), String> {
    match hook.spec().results {
        NodeResults::Verdicts => match Code::from_number(frame::split_verdict(result).0).unwrap() {
            code if code == Code::Success || code.is_rejection() => Ok(()),
            code => Err(format!("it gave a node the status {code}, which {hook} may not")),
        },
        NodeResults::Scores if !(0..=MAX_NODE_SCORE).contains(&result.into()) => {
            Err(format!("it gave the score {result}, which is outside 0 to {MAX_NODE_SCORE}"))
        }
        _ => Ok(()),
    }
}
