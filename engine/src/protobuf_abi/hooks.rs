//! Answers one of Berth's calls from a guest's exports, as a guest built on the SDK would.

use berth_abi::frame::{self, Call, Reply, Tag};
use berth_abi::{Code, Hook};
use rustc_hash::FxHashMap;

use super::cycle::Cycle;
use super::imports::Outcome;
use super::output::{MAX_TEXT, bad_json, nul_list, text};
use super::session::{Session, code};
use crate::Fault;

/// PostFilter's nominating mode that sets the node.
const OVERRIDE: u32 = 1;

pub struct Hooks<'a, 'b> {
    pub session: &'a mut Session<'b>,
    pub cycle: &'a mut Cycle,
    pub call: &'a Call<'b>,
}

impl Hooks<'_, '_> {
    /// Gives the call's verdict, and fills the reply's results and values.
    pub fn answer(&mut self, reply: &mut Reply) -> Result<i32, Fault> {
        let call = self.call;
        let first_node = self.session.context.inputs.node_names().next().unwrap_or_default();
        let chosen = frame::records(call.input).flatten().find(|record| record.tag == Some(Tag::NodeName));
        let chosen = &*String::from_utf8_lossy(chosen.map(|record| record.fields[0]).unwrap_or_default());
        match call.hook {
            Hook::Fork => {
                self.cycle.fork(call);
                Ok(0)
            }
            Hook::Release => self.cycle.release(call.cycle, self.session).map(|()| 0),
            Hook::PreFilter => self.pre_filter(),
            Hook::Filter => self.filter(&mut reply.results),
            Hook::AddPod => self.status("addpod", first_node),
            Hook::RemovePod => self.status("removepod", first_node),
            Hook::PostFilter => self.post_filter(&reply.results),
            Hook::PreScore => self.status("prescore", ""),
            Hook::Score => self.score(&mut reply.results),
            Hook::Reserve => self.status("reserve", chosen),
            Hook::Unreserve => self.status("unreserve", chosen),
            Hook::Permit => {
                let (status, timeout) = self.run("permit", chosen)?;
                if code(status) == Some(Code::Wait) {
                    reply.values[0] = timeout.into();
                }
                self.session.verdict(status)
            }
            Hook::PreBind => self.status("prebind", chosen),
            Hook::Bind => self.status("bind", chosen),
            Hook::PostBind => self.status("postbind", chosen),
            _ => Ok(0),
        }
    }

    fn run(&mut self, export: &str, node: &str) -> Result<(u32, u32), Fault> {
        let call = self.call;
        self.cycle.enter(call.cycle);
        self.cycle.prepare(call, self.session)?;
        let inputs = &mut self.session.context.inputs;
        let has_target = matches!(call.hook, Hook::AddPod | Hook::RemovePod);
        inputs.target_pod = inputs.cluster.filter(|_| has_target).map(|cluster| cluster.pod_at(call.other_pod));
        node.clone_into(&mut inputs.node_name);
        let result = self.session.try_run(export)?;
        self.cycle.record(call, matches!(result, Some((_, 0))), self.session);
        Ok(result.unwrap_or_default())
    }

    fn status(&mut self, export: &str, node: &str) -> Result<i32, Fault> {
        let (_, status) = self.run(export, node)?;
        self.session.verdict(status)
    }

    fn pre_filter(&mut self) -> Result<i32, Fault> {
        let verdict = self.status("prefilter", "")?;
        let context = &mut self.session.context;
        let names = context.outcome(Outcome::NodeNames).to_vec();
        for name in nul_list(&names).filter(|name| !name.is_empty()) {
            context.output.put(Tag::NodeName, &[name])?;
        }
        Ok(verdict)
    }

    fn filter(&mut self, results: &mut [i32]) -> Result<i32, Fault> {
        for (node, result) in self.session.context.inputs.node_names().zip(results) {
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
        self.session.context.inputs.codes = codes.collect();
        let (mode, status) = self.run("postfilter", "")?;
        let node = text(self.session.context.outcome(Outcome::NominatedNodeName), MAX_TEXT).into_owned();
        let may_nominate = code(status).is_some_and(|code| code == Code::Success || code.is_rejection());
        if may_nominate && mode == OVERRIDE && !node.is_empty() {
            self.session.context.output.put(Tag::Nominate, &[node.as_bytes()])?;
        } else if status == 0 {
            // An unused hook succeeds, which would keep preemption from running.
            return Ok(frame::verdict(Code::Unschedulable as u32, 0));
        }
        self.session.verdict(status)
    }

    fn score(&mut self, results: &mut [i32]) -> Result<i32, Fault> {
        for (node, result) in self.session.context.inputs.node_names().zip(&mut *results) {
            match self.run("score", node)? {
                (score, 0) => *result = score as i32,
                (_, status) => return self.session.verdict(code(status).map_or(status, |_| Code::Error as u32)),
            }
        }
        // Not through `run`: rebuilding the guest's state now would lose what `score` left there.
        let inputs = &mut self.session.context.inputs;
        (inputs.scores, inputs.node_name) = (results.to_vec(), String::new());
        let (_, status) = self.session.run("normalizescore")?;
        let json = self.session.context.outcome(Outcome::NormalizedScoreList);
        if status == 0 && !json.is_empty() {
            let scores: Option<FxHashMap<String, i64>> =
                serde_json::from_slice(json).map_err(|error| bad_json("a list of scores", &error))?;
            let Some(scores) = scores.filter(|scores| !scores.is_empty()) else { return Ok(0) };
            for (node, result) in self.session.context.inputs.node_names().zip(results) {
                let missing = || Fault::Protocol(format!("its normalized scores leave out the node {node}"));
                *result = (*scores.get(node).ok_or_else(missing)?).try_into().unwrap_or(i32::MAX);
            }
        }
        self.session.verdict(status)
    }
}
