//! Turns calls into hooks. The same code serves a plugin in a guest, linked natively and in tests.
//! Not a stable interface.

use std::cell::RefCell;

use berth_abi::frame::{self, Call, MAX_OUTPUT, Tag};
use rustc_hash::FxHashMap;

use crate::{Cluster, Code, Cycle, Hook, Nodes, Plugin, Status, config};

/// A plugin instance of any type.
pub trait Dispatch {
    /// Fills `results`, one per node, and appends records to `output`. Returns the verdict and
    /// the frame's values.
    fn call(&mut self, cluster: Cluster, call: &Call, results: &mut [i32], output: &mut Vec<u8>) -> (i32, [i64; 4]);
}

pub struct Runner<P: Plugin> {
    plugin: P,
    states: FxHashMap<u64, P::State>,
    scores: Vec<i64>,
}

impl<P: Plugin> Runner<P> {
    pub fn new(config: &[u8]) -> Result<Self, String> {
        Ok(Self { plugin: P::new(config::parse(config)?)?, states: FxHashMap::default(), scores: Vec::new() })
    }

    /// Hooks that the plugin lacks are tested with constants, so that their code is left out.
    fn hook(&mut self, cycle: &Cycle, results: &mut [i32], reasons: &mut Reasons, values: &mut [i64; 4]) -> Status {
        let (call, plugin) = (cycle.call, &self.plugin);
        match call.hook {
            Hook::Fork => {
                let copy = self.states.get(&call.source_cycle).cloned().unwrap_or_default();
                self.states.insert(call.cycle, copy);
                return Status::SUCCESS;
            }
            Hook::Release => {
                self.states.remove(&call.cycle);
                return Status::SUCCESS;
            }
            Hook::PreEnqueue => return plugin.pre_enqueue(cycle),
            Hook::QueueSort => {
                *values = plugin.sort_key(cycle);
                return Status::SUCCESS;
            }
            _ => {}
        }
        let state = self.states.entry(call.cycle).or_default();
        let nodes = Nodes { cluster: cycle.cluster, ids: call.nodes };
        let other_pod = || cycle.cluster.pod_at(call.other_pod);
        let first_node = || cycle.cluster.node_at(call.nodes.first().copied().unwrap_or_default());
        let node_name = || input(call, Tag::NodeName).and_then(|name| str::from_utf8(name).ok()).unwrap_or_default();
        match call.hook {
            Hook::PreFilter => plugin.pre_filter(cycle, state),
            Hook::Filter => filter(plugin, cycle, state, nodes, results, reasons),
            Hook::AddPod => plugin.add_pod(cycle, state, other_pod(), first_node()),
            Hook::RemovePod => plugin.remove_pod(cycle, state, other_pod(), first_node()),
            Hook::PostFilter if P::HOOKS.contains(Hook::PostFilter) => {
                let code = |verdict: &i32| Code::from_number(frame::split_verdict(*verdict).0).unwrap_or(Code::Error);
                plugin.post_filter(cycle, state, nodes, &Vec::from_iter(results.iter().map(code)))
            }
            Hook::PreScore => plugin.pre_score(cycle, state, nodes),
            Hook::Score if P::HOOKS.contains(Hook::Score) => {
                self.scores.resize(nodes.len(), 0);
                score(plugin, cycle, state, nodes, &mut self.scores, results)
            }
            Hook::Reserve => plugin.reserve(cycle, state, node_name()),
            Hook::Permit => plugin.permit(cycle, state, node_name()),
            Hook::PreBind => plugin.pre_bind(cycle, state, node_name()),
            Hook::Bind => plugin.bind(cycle, state, node_name()),
            Hook::Unreserve => {
                plugin.unreserve(cycle, state, node_name());
                Status::SUCCESS
            }
            Hook::PostBind => {
                plugin.post_bind(cycle, state, node_name());
                Status::SUCCESS
            }
            _ => Status::SUCCESS,
        }
    }
}

impl<P: Plugin> Dispatch for Runner<P> {
    fn call(&mut self, cluster: Cluster, call: &Call, results: &mut [i32], output: &mut Vec<u8>) -> (i32, [i64; 4]) {
        let cell = RefCell::new(std::mem::take(output));
        let cycle = Cycle { pod: cluster.pod_at(call.pod), cluster, call, output: &cell };
        let (mut reasons, mut values) =
            (Reasons { output: &cell, recent: Vec::new(), numbers: <_>::default() }, [0; 4]);
        let status = self.hook(&cycle, results, &mut reasons, &mut values);
        if status.code() == Code::Wait {
            values[0] = status.wait_millis.into();
        }
        let verdict = if status.is_success() { 0 } else { reasons.add(status) };
        *output = cell.take();
        (verdict, values)
    }
}

/// The first field of the first input record with this tag.
pub(crate) fn input<'a>(call: &Call<'a>, tag: Tag) -> Option<&'a [u8]> {
    frame::records(call.input).flatten().find(|record| record.tag == Some(tag)).map(|record| record.fields[0])
}

/// Not inlined, so that the compiler knows that the loop's stores leave its inputs alone.
#[inline(never)]
fn filter<P: Plugin>(
    plugin: &P,
    cycle: &Cycle,
    state: &P::State,
    nodes: Nodes,
    results: &mut [i32],
    reasons: &mut Reasons,
) -> Status {
    let mut hints = [0; 256];
    for (node, result) in nodes.iter().zip(results) {
        let status = plugin.filter(cycle, state, node);
        *result = match status.code() {
            Code::Success => 0,
            Code::Error => return status,
            _ => reasons.hinted_verdict(status, &mut hints),
        };
    }
    Status::SUCCESS
}

#[inline(never)]
fn score<P: Plugin>(
    plugin: &P,
    cycle: &Cycle,
    state: &P::State,
    nodes: Nodes,
    scores: &mut [i64],
    results: &mut [i32],
) -> Status {
    for (node, score) in nodes.iter().zip(&mut *scores) {
        match plugin.score(cycle, state, node) {
            Ok(value) => *score = value,
            Err(status) => return Status::error(status.reason().to_owned()),
        }
    }
    let status = plugin.normalize_score(cycle, state, nodes, scores);
    for (result, score) in results.iter_mut().zip(scores) {
        *result = (*score).try_into().unwrap_or(i32::MAX);
    }
    status
}

/// Writes each distinct reason once.
struct Reasons<'a> {
    output: &'a RefCell<Vec<u8>>,
    /// Holding the statuses keeps their addresses from being reused for other text.
    recent: Vec<(Status, i32)>,
    numbers: FxHashMap<String, u32>,
}

#[inline(always)]
fn is_same(one: &Status, other: &Status) -> bool {
    std::ptr::eq(one.reason(), other.reason()) && one.code() == other.code()
}

impl Reasons<'_> {
    /// `hints` maps a hash of a reason's address to its place in `recent`. A search there would
    /// cost a mispredicted branch for most rejected nodes.
    #[inline(always)]
    fn hinted_verdict(&mut self, status: Status, hints: &mut [u8; 256]) -> i32 {
        let hint = &mut hints[((status.reason().as_ptr() as u32).wrapping_mul(0x9e37_79b1) >> 24) as usize];
        match self.recent.get(usize::from(*hint)) {
            Some((known, verdict)) if is_same(known, &status) => *verdict,
            _ => self.verdict(status, hint),
        }
    }

    #[cold]
    fn verdict(&mut self, status: Status, hint: &mut u8) -> i32 {
        let Some(place) = self.recent.iter().position(|(known, _)| is_same(known, &status)) else {
            return self.add(status);
        };
        *hint = place as u8;
        self.recent[place].1
    }

    fn add(&mut self, status: Status) -> i32 {
        let (reason, output) = (status.reason(), &mut self.output.borrow_mut());
        let reason = &reason[..reason.floor_char_boundary(4096)];
        let number = match self.numbers.get(reason) {
            Some(number) => *number,
            None if reason.is_empty() || output.len() > MAX_OUTPUT / 2 => 0,
            None => {
                frame::put_record(output, Tag::Reason, &[reason.as_bytes()]);
                self.numbers.insert(reason.into(), self.numbers.len() as u32 + 1);
                self.numbers.len() as u32
            }
        };
        let verdict = frame::verdict(status.code() as u32, number);
        if self.recent.len() < 8 {
            self.recent.push((status, verdict));
        }
        verdict
    }
}
