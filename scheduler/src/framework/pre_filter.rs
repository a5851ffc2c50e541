//! PreFilter: work that is done once for a pod, and that may rule out some nodes or all.

use std::collections::BTreeSet;

use berth_abi::{Cluster, Code, Hook, NodeId};
use rustc_hash::FxHashSet;

use super::context::Framework;
use super::diagnosis::Diagnosis;
use super::profile::Profile;
use super::status::Status;
use crate::configuration::PluginIndex;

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
pub(super) struct PreFiltered {
    limit: Limit,
    /// Of the pod as a whole.
    rejection: Option<Status>,
    condition_reason: Option<String>,
}

impl PreFiltered {
    pub fn allows_all(&self) -> bool {
        self.rejection.is_none() && self.limit.names.is_none()
    }

    /// In the cluster's order, if the pod is limited to some nodes and not rejected.
    pub fn named_nodes(&self, cluster: Cluster) -> Option<Vec<NodeId>> {
        let names = self.limit.names.as_ref().filter(|_| self.rejection.is_none())?;
        let mut nodes: Vec<NodeId> = names.iter().filter_map(|name| Some(cluster.node(name)?.id())).collect();
        nodes.sort_unstable();
        Some(nodes)
    }
}

impl Framework<'_> {
    /// Leaves in `nodes` those that Filter must look at. `Err` is a failure, not a rejection.
    pub fn pre_filter(&mut self, nodes: &mut Vec<NodeId>) -> Result<Diagnosis, Status> {
        let pre_filtered = self.run_pre_filter()?;
        Ok(self.apply_pre_filter(&pre_filtered, nodes))
    }

    pub(super) fn run_pre_filter(&mut self) -> Result<PreFiltered, Status> {
        self.prepare_claims();
        let mut limit = Limit::default();
        match self.extension_point(Hook::PreFilter, |framework| framework.run_pre_filters(&mut limit)) {
            Err(status) if status.is_error() => Err(status),
            outcome => {
                let rejection = outcome.err();
                let condition_reason = self.cycle.condition_reason.take().filter(|_| rejection.is_some());
                Ok(PreFiltered { limit, rejection, condition_reason })
            }
        }
    }

    /// Moves the nodes that PreFilter rules out from `nodes` to a diagnosis.
    pub(super) fn apply_pre_filter(&self, pre_filtered: &PreFiltered, nodes: &mut Vec<NodeId>) -> Diagnosis {
        let limit = &pre_filtered.limit;
        let mut diagnosis = Diagnosis::default();
        diagnosis.set_condition_reason(pre_filtered.condition_reason.clone());
        self.reject_out_of_scope(nodes, &mut diagnosis);
        let ruled_out = self.take_ruled_out(nodes, limit);
        if let Some(status) = pre_filtered.rejection.clone() {
            diagnosis.reject_in_pre_filter(nodes.drain(..), status.clone());
            diagnosis.reject(ruled_out, Status { code: Code::UnschedulableAndUnresolvable, ..status });
        } else {
            if let Some(&plugin) = limit.plugins.first() {
                let reason = limit.reason(self.profile);
                diagnosis.reject(ruled_out, Status::of_plugin(plugin, Code::UnschedulableAndUnresolvable, reason));
            }
            self.reject_blocked(nodes, &mut diagnosis);
        }
        diagnosis.set_limiting_plugins(limit.plugins.clone());
        diagnosis
    }

    fn run_pre_filters(&mut self, limit: &mut Limit) -> Result<(), Status> {
        let mut outcome = Ok(());
        for enabled in self.profile.at(Hook::PreFilter) {
            self.cycle.condition_reason = None;
            let answer = self.call(enabled.plugin, Hook::PreFilter, &[]);
            self.cycle.condition_reason.take_if(|_| answer.is_ok());
            let named_nodes = std::mem::take(&mut self.cycle.named_nodes);
            match answer {
                Ok(Code::Skip) => self.cycle.plugins[enabled.plugin].skips_filter = true,
                Ok(_) if named_nodes.is_empty() => {}
                Ok(_) => limit.narrow(enabled.plugin, named_nodes),
                // Preemption may follow, and needs the later plugins' state.
                Err(status) if status.code == Code::Unschedulable && self.cycle.condition_reason.is_none() => {
                    outcome = Err(status);
                }
                Err(status) => return Err(status),
            }
            if limit.allows_none() {
                let reason = format!("{} simultaneously", limit.reason(self.profile));
                return Err(Status::of_plugin(enabled.plugin, Code::UnschedulableAndUnresolvable, reason));
            }
        }
        outcome
    }

    fn take_ruled_out(&self, nodes: &mut Vec<NodeId>, limit: &Limit) -> Vec<NodeId> {
        let Some(names) = &limit.names else { return Vec::new() };
        let named_nodes = names.iter().filter_map(|name| self.cluster().node(name));
        let allowed: FxHashSet<NodeId> = named_nodes.map(|node| node.id()).collect();
        nodes.extract_if(.., |node| !allowed.contains(node)).collect()
    }

    /// Rejects the nodes of which it is unknown how full they are.
    fn reject_blocked(&self, nodes: &mut Vec<NodeId>, diagnosis: &mut Diagnosis) {
        if self.unreadable.blocks_any_node() {
            let blocked = nodes.extract_if(.., |node| self.unreadable.blocks(self.cluster().node_at(*node).name()));
            diagnosis.reject(blocked, Status::of_berth(Code::UnschedulableAndUnresolvable, UNREADABLE_POD));
        }
    }
}
