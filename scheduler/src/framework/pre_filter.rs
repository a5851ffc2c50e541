//! PreFilter: work that is done once for a pod, and that may rule out some nodes or all.

use std::collections::BTreeSet;

use berth_abi::{Cluster, Code, Hook, NodeId};
use rustc_hash::FxHashSet;

use super::diagnosis::Diagnosis;
use super::profile::Profile;
use super::runner::Framework;
use super::status::Status;
use crate::configuration::PluginIndex;
use crate::holds::{BrokenPromise, broken_promise};

const UNREADABLE_POD: &str = "node(s) had a pod that Berth cannot read";

/// The nodes that plugins have limited the pod to.
#[derive(Default)]
struct Limit {
    /// `None` until a plugin names some.
    names: Option<FxHashSet<String>>,
    plugins: Vec<PluginIndex>,
}

impl Limit {
    fn narrow(&mut self, plugin: PluginIndex, mut names: Vec<String>) {
        names.retain(|name| self.allows(name));
        self.names = Some(names.into_iter().collect());
        self.plugins.push(plugin);
    }

    fn allows(&self, name: &str) -> bool {
        self.names.as_ref().is_none_or(|names| names.contains(name))
    }

    fn allows_none(&self) -> bool {
        self.names.as_ref().is_some_and(FxHashSet::is_empty)
    }

    fn reason(&self, profile: &Profile) -> String {
        let names: BTreeSet<&str> = self.plugins.iter().map(|plugin| profile.plugin_name(*plugin)).collect();
        format!("node(s) didn't satisfy plugin(s) [{}]", Vec::from_iter(names).join(" "))
    }
}

/// What PreFilter has decided.
pub(crate) struct PreFiltered {
    limit: Limit,
    /// A rejection of the pod as a whole.
    rejection: Option<Status>,
    condition_reason: Option<String>,
}

impl PreFiltered {
    pub fn allows_all(&self) -> bool {
        self.rejection.is_none() && self.limit.names.is_none()
    }

    /// The nodes that the pod is limited to, in the cluster's order. `None` if it is not limited, or is rejected.
    pub fn named_nodes(&self, cluster: Cluster) -> Option<Vec<NodeId>> {
        let names = self.limit.names.as_ref().filter(|_| self.rejection.is_none())?;
        let mut nodes: Vec<NodeId> = names.iter().filter_map(|name| Some(cluster.node(name)?.id())).collect();
        nodes.sort_unstable();
        Some(nodes)
    }
}

/// Leaves in `nodes` those that Filter must look at. `Err` is a failure, not a rejection.
pub fn pre_filter(framework: &mut Framework, nodes: &mut Vec<NodeId>) -> Result<Diagnosis, Status> {
    let pre_filtered = run_pre_filter(framework)?;
    Ok(apply_pre_filter(framework, &pre_filtered, nodes))
}

pub(crate) fn run_pre_filter(framework: &mut Framework) -> Result<PreFiltered, Status> {
    if let Some(mut devices) = framework.dynamic_resources() {
        devices.prepare_claims();
    }
    let mut limit = Limit::default();
    match framework.extension_point(Hook::PreFilter, |framework| run_pre_filters(framework, &mut limit)) {
        Err(status) if status.is_error() => Err(status),
        outcome => {
            let condition_reason = framework.wishes_mut().condition_reason.take().filter(|_| outcome.is_err());
            let rejection = outcome.err().or_else(|| respect_promises(framework));
            Ok(PreFiltered { limit, rejection, condition_reason })
        }
    }
}

/// Moves the nodes that PreFilter rules out from `nodes` to a diagnosis.
pub(crate) fn apply_pre_filter(
    framework: &Framework,
    pre_filtered: &PreFiltered,
    nodes: &mut Vec<NodeId>,
) -> Diagnosis {
    let limit = &pre_filtered.limit;
    let mut diagnosis = Diagnosis::default();
    diagnosis.set_condition_reason(pre_filtered.condition_reason.clone());
    framework.env().cache.take_unselected(nodes);
    reject_out_of_scope(framework, nodes, &mut diagnosis);
    let ruled_out = take_ruled_out(framework, nodes, limit);
    if let Some(status) = pre_filtered.rejection.clone() {
        diagnosis.reject_in_pre_filter(nodes.drain(..), status.clone());
        diagnosis.reject(ruled_out, Status { code: Code::UnschedulableAndUnresolvable, ..status });
    } else {
        if let Some(&plugin) = limit.plugins.first() {
            let reason = limit.reason(framework.profile());
            diagnosis.reject(ruled_out, Status::of_plugin(plugin, Code::UnschedulableAndUnresolvable, reason));
        }
        reject_blocked(framework, nodes, &mut diagnosis);
    }
    diagnosis.set_limiting_plugins(limit.plugins.clone());
    diagnosis
}

fn run_pre_filters(framework: &mut Framework, limit: &mut Limit) -> Result<(), Status> {
    let mut outcome = Ok(());
    framework.wishes_mut().blockers.clear();
    for enabled in framework.profile().at(Hook::PreFilter) {
        framework.wishes_mut().condition_reason = None;
        let answer = framework.call(enabled.plugin, Hook::PreFilter, &[]);
        framework.wishes_mut().condition_reason.take_if(|_| answer.is_ok());
        let named_nodes = std::mem::take(&mut framework.wishes_mut().named_nodes);
        match answer {
            Ok(Code::Skip) => framework.cycle_mut().plugin_mut(enabled.plugin).skips_filter = true,
            Ok(_) if named_nodes.is_empty() => {}
            Ok(_) => limit.narrow(enabled.plugin, named_nodes),
            // Preemption may follow, and needs the later plugins' state.
            Err(status) if status.code == Code::Unschedulable && framework.wishes_mut().condition_reason.is_none() => {
                outcome = Err(status);
            }
            Err(status) => return Err(status),
        }
        if limit.allows_none() {
            let reason = format!("{} simultaneously", limit.reason(framework.profile()));
            return Err(Status::of_plugin(enabled.plugin, Code::UnschedulableAndUnresolvable, reason));
        }
    }
    outcome
}

/// Rejects a pod that would take what is kept for a group's further members.
fn respect_promises(framework: &mut Framework) -> Option<Status> {
    let BrokenPromise { reason, until } = broken_promise(framework.held_room(), &framework.env().cache)?;
    framework.ask_to_retry_after(until - framework.now());
    Some(Status::of_berth(Code::UnschedulableAndUnresolvable, reason))
}

fn take_ruled_out(framework: &Framework, nodes: &mut Vec<NodeId>, limit: &Limit) -> Vec<NodeId> {
    let Some(names) = &limit.names else { return Vec::new() };
    let named_nodes = names.iter().filter_map(|name| framework.cluster().node(name));
    let allowed: FxHashSet<NodeId> = named_nodes.map(|node| node.id()).collect();
    nodes.extract_if(.., |node| !allowed.contains(node)).collect()
}

/// Rejects the nodes of which it is unknown how full they are.
fn reject_blocked(framework: &Framework, nodes: &mut Vec<NodeId>, diagnosis: &mut Diagnosis) {
    if framework.env().unreadable.blocks_any_node() {
        let blocked =
            nodes.extract_if(.., |node| framework.env().unreadable.blocks(framework.cluster().node_at(*node).name()));
        diagnosis.reject(blocked, Status::of_berth(Code::UnschedulableAndUnresolvable, UNREADABLE_POD));
    }
}

/// Moves the nodes outside the domain of a group's member from `nodes` to the diagnosis.
pub(crate) fn reject_out_of_scope(framework: &Framework, nodes: &mut Vec<NodeId>, diagnosis: &mut Diagnosis) {
    let Some(scope) = framework.cycle().scope() else { return };
    let outside = Vec::from_iter(nodes.extract_if(.., |node| !scope.domain.contains(*node)));
    if !outside.is_empty() {
        let reason = format!("node(s) were outside {}", scope.domain.name);
        diagnosis.reject(outside, Status::of_plugin(scope.group.plugin, Code::UnschedulableAndUnresolvable, reason));
    }
}
