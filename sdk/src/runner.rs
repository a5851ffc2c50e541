//! Turns calls into hooks. The same code serves a plugin in a guest, linked natively and in tests.
//! Not a stable interface.

use std::cell::RefCell;

use berth_abi::device_request::{device_indexes, put_devices};
use berth_abi::frame::{self, Call, Tag};
use berth_abi::{Cluster, Code, Device, Hook, Interests, Node};
use rustc_hash::FxHashMap;

use crate::cycle::{Cycle, Nodes};
use crate::plugin::Plugin;
use crate::reasons::{Hints, Reasons};
use crate::report::Report;
use crate::signature::Signature;
use crate::status::Status;
use crate::{config, victim};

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

    pub fn interests(&self) -> Interests {
        self.plugin.interests()
    }

    /// Hooks that the plugin lacks are tested with constants, so that their code is left out.
    fn hook(&mut self, cycle: &Cycle, results: &mut [i32], reasons: &mut Reasons, values: &mut [i64; 4]) -> Status {
        let call = cycle.call;
        let plugin = &self.plugin;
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
            Hook::FormGroup if P::HOOKS.contains(Hook::FormGroup) => {
                return match plugin.form_group(cycle) {
                    Ok(Some(group)) => group.put(&mut cycle.output.borrow_mut(), values),
                    Ok(None) => Status::SKIP,
                    Err(status) => status,
                };
            }
            Hook::QueueShare if P::HOOKS.contains(Hook::QueueShare) => {
                let share = plugin.queue_share(cycle);
                return share.map_or(Status::SKIP, |share| share.put(&mut cycle.output.borrow_mut(), values));
            }
            Hook::MoveCost if P::HOOKS.contains(Hook::MoveCost) => {
                let cost = plugin.move_cost(cycle);
                values[0] = cost.as_ref().map_or(0, |cost| i64::from(*cost));
                return cost.err().unwrap_or(Status::SUCCESS);
            }
            Hook::Report if P::HOOKS.contains(Hook::Report) => {
                plugin.report(&Report::new(cycle));
                return Status::SUCCESS;
            }
            _ => {}
        }
        let state = self.states.entry(call.cycle).or_default();
        let Some(list) = cycle.cluster.nodes_at(call.nodes) else {
            return Status::error("the call names a node of another snapshot");
        };
        let nodes = Nodes { list, group_sizes: &[] };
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
                let codes: Vec<Code> = results.iter().map(code).collect();
                plugin.post_filter(cycle, state, nodes, &codes)
            }
            Hook::PreScore => {
                let (group_sizes, _) = input(call, Tag::GroupSizes).unwrap_or_default().as_chunks();
                plugin.pre_score(cycle, state, Nodes { group_sizes, ..nodes })
            }
            Hook::Sign if P::HOOKS.contains(Hook::Sign) => {
                let mut signature = Signature::default();
                let reuse = plugin.sign(cycle, state, &mut signature);
                values[0] = signature.finish(reuse, &mut cycle.output.borrow_mut()) as i64;
                Status::SUCCESS
            }
            Hook::NodeGroup if P::HOOKS.contains(Hook::NodeGroup) => {
                for (node, result) in nodes.iter().zip(results) {
                    *result = plugin.node_group(cycle, state, node);
                }
                Status::SUCCESS
            }
            Hook::Score if P::HOOKS.contains(Hook::Score) => {
                self.scores.resize(nodes.len(), 0);
                score(plugin, cycle, state, nodes, &mut self.scores, results)
            }
            Hook::ChooseDevices if P::HOOKS.contains(Hook::ChooseDevices) => {
                choose_devices(plugin, cycle, state, first_node());
                Status::SUCCESS
            }
            Hook::ChooseVictims if P::HOOKS.contains(Hook::ChooseVictims) => {
                let node = first_node();
                let mut victims = victim::read(node, input(call, Tag::Victims).unwrap_or_default());
                plugin.choose_victims(cycle, state, node, &mut victims);
                victim::put(node, &victims, &mut cycle.output.borrow_mut())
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
        let mut reasons = Reasons::new(&cell);
        let mut values = [0; 4];
        let status = self.hook(&cycle, results, &mut reasons, &mut values);
        if status.code() == Code::Wait {
            values[0] = status.wait_millis.into();
        }
        let verdict = if status.is_success() { 0 } else { reasons.verdict(status) };
        *output = cell.take();
        (verdict, values)
    }
}

/// The first field of the first input record with this tag.
pub(crate) fn input<'a>(call: &Call<'a>, tag: Tag) -> Option<&'a [u8]> {
    frame::records(call.input).flatten().find(|record| record.tag == Some(tag)).map(|record| record.fields[0])
}

fn choose_devices<P: Plugin>(plugin: &P, cycle: &Cycle, state: &mut P::State, node: Node) {
    let by_index: FxHashMap<u32, &Device> = node.devices().map(|device| (device.index() as u32, device)).collect();
    for offer in frame::records(cycle.call.input).flatten().filter(|record| record.tag == Some(Tag::Devices)) {
        let [claim, name, _] = offer.fields;
        let mut requests = cycle.device_requests();
        let Some(request) = requests.find(|it| it.claim().as_bytes() == claim && it.name().as_bytes() == name) else {
            continue;
        };
        let mut devices = device_indexes(offer).filter_map(|index| by_index.get(&index).copied()).collect();
        plugin.choose_devices(cycle, state, node, request, &mut devices);
        let indexes = devices.iter().map(|device| device.index() as u32);
        put_devices(&mut cycle.output.borrow_mut(), request.claim(), request.name(), indexes);
    }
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
    let mut hints: Hints = [0; 256];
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
