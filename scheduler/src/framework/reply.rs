//! Checking a plugin's reply. Nothing in it is used before it has passed here.

use berth_abi::frame::{self, Reply, Tag};
use berth_abi::{Code, Hook, NodeResults};

use super::profile_plugin::ProfilePlugin;
use crate::plugin::{Cause, Fault};
use crate::text::printable;

const MAX_REASON_BYTES: usize = 1024;
const MAX_REASON_LINES: usize = 32;

/// A status that the hook may give.
pub(super) struct Answer {
    pub code: Code,
    /// Empty unless the code is a rejection.
    pub reason: String,
}

pub(crate) fn protocol_fault(message: impl Into<String>) -> Fault {
    Fault::new(Cause::Protocol, message)
}

pub(super) fn check(reply: &Reply, hook: Hook, plugin: &ProfilePlugin) -> Result<Answer, Fault> {
    let (number, reason_number) = frame::split_verdict(reply.status);
    let Some(code) = Code::from_number(number) else {
        return Err(protocol_fault(format!("it returned the unknown status {number}")));
    };
    let reason = reason_number.checked_sub(1).and_then(|position| reasons(&reply.output).nth(position as usize));
    if code == Code::Error {
        let text = printable_lines(reason);
        return Err(Fault::new(Cause::Error, if text.is_empty() { "it returned Error" } else { &text }));
    }
    if !is_legal(hook, code, plugin) {
        return Err(protocol_fault(format!("it returned the status {code}, which this hook may not")));
    }
    if code.is_rejection() {
        // An empty answer from PostFilter adds nothing to the pod's message.
        let reason = if hook == Hook::PostFilter { printable_lines(reason) } else { rejection_text(reason, plugin) };
        return Ok(Answer { code, reason });
    }
    match hook.spec().results {
        NodeResults::Verdicts => check_verdicts(&reply.results)?,
        NodeResults::Scores => check_scores(&reply.results)?,
        _ => {}
    }
    Ok(Answer { code, reason: String::new() })
}

fn is_legal(hook: Hook, code: Code, plugin: &ProfilePlugin) -> bool {
    let may_wait = hook.spec().built_in_may_wait && plugin.sandbox().is_none();
    hook.spec().allows(code) || (code == Code::Wait && may_wait)
}

fn check_verdicts(verdicts: &[i32]) -> Result<(), Fault> {
    let is_legal = |verdict: &i32| matches!(verdict & 0xff, 0 | 2 | 3);
    // Unlike `all`, a fold lets the compiler check many at once.
    if verdicts.iter().fold(true, |all, verdict| all & is_legal(verdict)) {
        return Ok(());
    }
    let number = verdicts.iter().find(|verdict| !is_legal(verdict)).map_or(0, |verdict| verdict & 0xff);
    let name = Code::from_number(number as u32).map_or(number.to_string(), |code| code.to_string());
    Err(protocol_fault(format!("it gave a node the status {name}, which Filter may not")))
}

fn check_scores(scores: &[i32]) -> Result<(), Fault> {
    let is_legal = |score: &i32| score.cast_unsigned() <= 100;
    if scores.iter().fold(true, |all, score| all & is_legal(score)) {
        return Ok(());
    }
    let score = scores.iter().find(|score| !is_legal(score)).unwrap_or(&0);
    Err(protocol_fault(format!("it gave the score {score}, which is outside 0 to 100")))
}

/// The reasons in a reply, in the order that verdicts count them.
pub(super) fn reasons(output: &[u8]) -> impl Iterator<Item = &[u8]> {
    let records = frame::records(output).flatten();
    records.filter(|record| record.tag == Some(Tag::Reason)).map(|record| record.fields[0])
}

/// The plugin's reason, or else one that names the plugin.
pub(super) fn rejection_text(reason: Option<&[u8]>, plugin: &ProfilePlugin) -> String {
    let text = printable_lines(reason);
    if text.is_empty() { format!("node(s) were rejected by plugin {}", printable(plugin.name(), 253)) } else { text }
}

fn printable_lines(reason: Option<&[u8]>) -> String {
    let text = String::from_utf8_lossy(reason.unwrap_or_default());
    let lines = text.lines().filter(|line| !line.is_empty()).take(MAX_REASON_LINES);
    let lines: Vec<String> = lines.map(|line| printable(line, MAX_REASON_BYTES)).collect();
    lines.join("\n")
}
