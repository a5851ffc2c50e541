//! Answers one of Berth's calls from a guest's exports, as a guest built on the SDK would.

use std::borrow::Cow;

use berth_abi::frame::{self, Call, Reply, Tag};
use berth_abi::{Code, Hook};
use rustc_hash::FxHashMap;

use super::cycle::Cycle;
use super::imports::Outcome;
use super::output::{MAX_TEXT, bad_json, nul_list, text};
use super::session::{Returned, Session, code};
use crate::fault::Fault;

/// PostFilter's nominating mode that sets the node.
const OVERRIDE: u32 = 1;

pub struct Hooks<'a, 'b> {
    session: &'a mut Session<'b>,
    cycle: &'a mut Cycle,
    call: &'a Call<'b>,
}

impl<'a, 'b> Hooks<'a, 'b> {
    pub fn new(session: &'a mut Session<'b>, cycle: &'a mut Cycle, call: &'a Call<'b>) -> Self {
        Self { session, cycle, call }
    }

    /// Gives the call's verdict, and fills the reply's results and values.
    pub fn answer(&mut self, reply: &mut Reply) -> Result<i32, Fault> {
        let call = self.call;
        let first_node = self.session.context().inputs().node_names().next().unwrap_or_default();
        let chosen = &*chosen_node(call);
        match call.hook {
            Hook::Fork => {
                self.cycle.fork(call);
                Ok(0)
            }
            Hook::Release => {
                self.cycle.release(call.cycle, self.session)?;
                Ok(0)
            }
            Hook::PreFilter => self.pre_filter(),
            Hook::Filter => self.filter(&mut reply.results),
            Hook::AddPod => self.status("addpod", first_node),
            Hook::RemovePod => self.status("removepod", first_node),
            Hook::PostFilter => self.post_filter(&reply.results),
            Hook::PreScore => self.status("prescore", ""),
            Hook::Score => self.score(&mut reply.results),
            Hook::Reserve => self.status("reserve", chosen),
            Hook::Unreserve => self.status("unreserve", chosen),
            Hook::Permit => self.permit(chosen, &mut reply.values[0]),
            Hook::PreBind => self.status("prebind", chosen),
            Hook::Bind => self.status("bind", chosen),
            Hook::PostBind => self.status("postbind", chosen),
            _ => Ok(0),
        }
    }

    fn run(&mut self, export: &str, node: &str) -> Result<Returned, Fault> {
        let call = self.call;
        self.cycle.enter(call.cycle);
        self.cycle.prepare(call, self.session)?;
        let inputs = self.session.context().inputs();
        let has_target = matches!(call.hook, Hook::AddPod | Hook::RemovePod);
        inputs.target_pod = inputs.cluster.filter(|_| has_target).map(|cluster| cluster.pod_at(call.other_pod));
        node.clone_into(&mut inputs.node_name);
        let result = self.session.try_run(export)?;
        self.cycle.record(call, result.is_some_and(Returned::is_success), self.session);
        Ok(result.unwrap_or_default())
    }

    fn status(&mut self, export: &str, node: &str) -> Result<i32, Fault> {
        let returned = self.run(export, node)?;
        self.session.verdict(returned.status)
    }

    fn pre_filter(&mut self) -> Result<i32, Fault> {
        let verdict = self.status("prefilter", "")?;
        let context = self.session.context();
        let names = context.outcome(Outcome::NodeNames).to_vec();
        for name in nul_list(&names).filter(|name| !name.is_empty()) {
            context.output().put(Tag::NodeName, &[name])?;
        }
        Ok(verdict)
    }

    fn filter(&mut self, results: &mut [i32]) -> Result<i32, Fault> {
        for (node, result) in self.session.context().inputs().node_names().zip(results) {
            let verdict = self.status("filter", node)?;
            if frame::split_verdict(verdict).0 == Code::Error as u32 {
                return Ok(verdict);
            }
            *result = verdict;
        }
        Ok(0)
    }

    fn post_filter(&mut self, rejections: &[i32]) -> Result<i32, Fault> {
        let codes = rejections.iter().map(|verdict| frame::split_verdict(*verdict).0 as i32);
        self.session.context().inputs().codes = codes.collect();
        let Returned { value: mode, status } = self.run("postfilter", "")?;
        let node = text(self.session.context().outcome(Outcome::NominatedNodeName), MAX_TEXT).into_owned();
        let may_nominate = code(status).is_some_and(|code| code == Code::Success || code.is_rejection());
        if may_nominate && mode == OVERRIDE && !node.is_empty() {
            self.session.context().output().put(Tag::Nominate, &[node.as_bytes()])?;
        } else if status == 0 {
            // An unused hook succeeds, which would keep preemption from running.
            return Ok(frame::verdict(Code::Unschedulable as u32, 0));
        }
        self.session.verdict(status)
    }

    fn permit(&mut self, node: &str, timeout: &mut i64) -> Result<i32, Fault> {
        let returned = self.run("permit", node)?.with_halves_swapped();
        if code(returned.status) == Some(Code::Wait) {
            *timeout = returned.value.into();
        }
        self.session.verdict(returned.status)
    }

    fn score(&mut self, results: &mut [i32]) -> Result<i32, Fault> {
        for (node, result) in self.session.context().inputs().node_names().zip(&mut *results) {
            let returned = self.run("score", node)?;
            if !returned.is_success() {
                // A score cannot reject a node. An unknown status is kept, for the message to name.
                let status = if code(returned.status).is_some() { Code::Error as u32 } else { returned.status };
                return self.session.verdict(status);
            }
            *result = returned.value as i32;
        }
        self.normalize_scores(results)
    }

    fn normalize_scores(&mut self, results: &mut [i32]) -> Result<i32, Fault> {
        let inputs = self.session.context().inputs();
        inputs.scores = results.to_vec();
        inputs.node_name.clear();
        // Not through `run`: rebuilding the guest's state now would lose what `score` left there.
        let returned = self.session.run("normalizescore")?;
        let json = self.session.context().outcome(Outcome::NormalizedScoreList);
        if !returned.is_success() || json.is_empty() {
            return self.session.verdict(returned.status);
        }
        let scores: Option<FxHashMap<String, i64>> =
            serde_json::from_slice(json).map_err(|error| bad_json("a list of scores", &error))?;
        let scores = scores.unwrap_or_default();
        if scores.is_empty() {
            return Ok(0);
        }
        for (node, result) in self.session.context().inputs().node_names().zip(results) {
            let Some(&score) = scores.get(node) else {
                return Err(Fault::Protocol(format!("its normalized scores leave out the node {node}")));
            };
            *result = score.try_into().unwrap_or(i32::MAX);
        }
        Ok(0)
    }
}

/// From Reserve on, the node that the pod goes to.
fn chosen_node<'a>(call: &Call<'a>) -> Cow<'a, str> {
    match frame::records(call.input).flatten().find(|record| record.tag == Some(Tag::NodeName)) {
        Some(record) => String::from_utf8_lossy(record.fields[0]),
        None => Cow::Borrowed(""),
    }
}
