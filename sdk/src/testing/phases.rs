//! The hooks that lead to a node. In each function, `Err` is the hook's failure.

use std::collections::BTreeMap;

use berth_abi::device_request::{device_indexes, put_devices};
use berth_abi::frame::{self, Tag};
use berth_abi::{Code, DeviceRequest, Hook};

use super::host::{Host, Question};
use super::pod_cycle::PodCycle;
use super::reply::{status_of, tagged, texts};
use crate::status::Status;

/// By the node's name.
pub(super) type Statuses = BTreeMap<String, Status>;

pub(super) struct PreFiltered {
    /// Success, unless PreFilter rejected the pod as a whole.
    pub status: Status,
    /// Whether PreFilter said that more nodes would not help.
    pub is_hopeless: bool,
    pub rejections: Statuses,
    /// The nodes that Filter must look at.
    pub left: Vec<String>,
}

pub(super) fn pre_filter(
    host: &mut Host,
    cycle: &mut PodCycle,
    nodes: &[String],
    input: &[u8],
) -> Result<PreFiltered, Status> {
    let answer = host.ask(cycle, Question { input, ..Question::new(Hook::PreFilter, &[]) });
    let mut limit = texts(&answer.reply, Tag::NodeName);
    match answer.status.code() {
        Code::Success => {}
        Code::Skip => {
            cycle.skip_filter();
            limit.clear();
        }
        Code::Error => return Err(answer.status),
        _ => {
            let is_hopeless = tagged(&answer.reply, Tag::ConditionReason).next().is_some();
            let rejections = same_status(nodes, &answer.status);
            return Ok(PreFiltered { status: answer.status, is_hopeless, rejections, left: Vec::new() });
        }
    }
    let (left, others): (Vec<_>, Vec<_>) =
        nodes.iter().cloned().partition(|node| limit.is_empty() || limit.contains(node));
    let rejections = same_status(&others, &Status::unresolvable("node(s) didn't satisfy plugin(s)"));
    Ok(PreFiltered { status: Status::SUCCESS, is_hopeless: false, rejections, left })
}

pub(super) fn same_status(nodes: &[String], status: &Status) -> Statuses {
    nodes.iter().map(|node| (node.clone(), status.clone())).collect()
}

/// The nodes whose status is Success, in the order of `nodes`.
pub(super) fn passing(nodes: &[String], statuses: &Statuses) -> Vec<String> {
    nodes.iter().filter(|node| statuses.get(*node).is_some_and(Status::is_success)).cloned().collect()
}

/// One call for all the nodes, so a failure on one node fails the pod.
pub(super) fn filter(host: &mut Host, cycle: &mut PodCycle, nodes: &[String]) -> Result<Statuses, Status> {
    if cycle.skips_filter() || nodes.is_empty() {
        return Ok(same_status(nodes, &Status::SUCCESS));
    }
    let ids = host.world().node_ids(nodes);
    let reply = host.ask(cycle, Question::new(Hook::Filter, &ids)).accepted()?.reply;
    let statuses = reply.results.iter().map(|verdict| status_of(&reply, *verdict));
    Ok(nodes.iter().cloned().zip(statuses).collect())
}

/// Runs PreScore and Score. There are no scores if the plugin gives none. `group_sizes` is empty if each node
/// stands for itself alone.
pub(super) fn score(
    host: &mut Host,
    cycle: &mut PodCycle,
    nodes: &[String],
    group_sizes: &[u32],
) -> Result<BTreeMap<String, i64>, Status> {
    if nodes.is_empty() {
        return Ok(BTreeMap::new());
    }
    let ids = host.world().node_ids(nodes);
    let sizes = Vec::from_iter(group_sizes.iter().flat_map(|size| size.to_le_bytes()));
    let mut input = Vec::new();
    frame::put_record(&mut input, Tag::GroupSizes, &[&sizes]);
    let pre_score = host.ask(cycle, Question { input: &input, ..Question::new(Hook::PreScore, &ids) }).accepted()?;
    if pre_score.status.code() == Code::Skip || !host.has(Hook::Score) {
        return Ok(BTreeMap::new());
    }
    let reply = host.ask(cycle, Question::new(Hook::Score, &ids)).accepted()?.reply;
    Ok(nodes.iter().cloned().zip(reply.results.into_iter().map(i64::from)).collect())
}

/// Each node's group, in the order of `nodes`.
pub(super) fn node_groups(host: &mut Host, cycle: &mut PodCycle, nodes: &[String]) -> Result<Vec<i32>, Status> {
    let ids = host.world().node_ids(nodes);
    Ok(host.ask(cycle, Question::new(Hook::NodeGroup, &ids)).accepted()?.reply.results)
}

/// The devices that one request may have.
pub(super) struct DeviceChoice {
    /// How many devices the request needs.
    pub count: usize,
    /// The best first.
    pub names: Vec<String>,
}

/// Offers each request the node's available devices that the request accepts.
pub(super) fn choose_devices(host: &mut Host, cycle: &mut PodCycle, node: &str) -> Result<Vec<DeviceChoice>, Status> {
    let node = host.world().node(node);
    let mut input = Vec::new();
    let mut counts = Vec::new();
    for request in frame::records(host.world().device_requests()).flatten().filter_map(DeviceRequest::decode) {
        let offered = node.devices().filter(|device| device.is_available() && request.accepted().contains(device));
        put_devices(&mut input, request.claim(), request.name(), offered.map(|device| device.index() as u32));
        counts.push(request.count().unwrap_or_default());
    }
    if counts.is_empty() {
        return Ok(Vec::new());
    }
    let nodes = [node.id()];
    let question = Question { input: &input, ..Question::new(Hook::ChooseDevices, &nodes) };
    let reply = host.ask(cycle, question).accepted()?.reply;

    let mut chosen = tagged(&reply, Tag::Devices);
    let mut choices = Vec::new();
    for (offer, count) in frame::records(&input).flatten().zip(counts) {
        let mut unchosen = Vec::from_iter(device_indexes(offer));
        let mut names = Vec::new();
        for index in device_indexes(chosen.next().unwrap_or(offer)) {
            let Some(position) = unchosen.iter().position(|offered| *offered == index) else {
                let request = String::from_utf8_lossy(offer.fields[1]);
                return Err(Status::error(format!("it chose a device that request {request} cannot have")));
            };
            names.push(host.world().device_name(unchosen.swap_remove(position)));
        }
        choices.push(DeviceChoice { count, names });
    }
    Ok(choices)
}
