//! Filter: which nodes a pod fits.

use berth_abi::frame::{Call, split_verdict};
use berth_abi::{Code, Hook, NodeId};
use rustc_hash::FxHashMap;

use super::context::Framework;
use super::diagnosis::Diagnosis;
use super::reply::{reasons, rejection_text};
use super::status::Status;
use crate::configuration::{Enabled, PluginIndex};

/// Below this, kube-scheduler does not sample.
const MIN_FEASIBLE_NODES: usize = 100;

fn feasible_nodes_to_find(percentage: Option<u32>, nodes: usize) -> usize {
    let percentage = match percentage {
        None => 100,
        Some(0) => 50_usize.saturating_sub(nodes / 125).max(5),
        Some(percentage) => percentage as usize,
    };
    (nodes * percentage / 100).max(MIN_FEASIBLE_NODES).min(nodes)
}

impl Framework<'_> {
    /// Runs PreFilter and Filter, and narrows `nodes` to the feasible ones. `Err` is a failure, not a rejection.
    pub fn find_feasible(&mut self, nodes: &mut Vec<NodeId>) -> Result<Diagnosis, Status> {
        let mut diagnosis = self.pre_filter(nodes)?;
        let filters = self.profile.at(Hook::Filter);
        self.extension_point(Hook::Filter, |framework| framework.filter(filters, nodes, &mut diagnosis))?;
        Ok(diagnosis)
    }

    pub(super) fn samples_nodes(&self) -> bool {
        let nodes = self.cluster().nodes().len();
        feasible_nodes_to_find(self.profile.percentage_of_nodes_to_score(), nodes) < nodes
    }

    /// Stops at a nominated node that fits, or at a large enough sample.
    pub(super) fn filter_until_enough(
        &mut self,
        nodes: &mut Vec<NodeId>,
        diagnosis: &mut Diagnosis,
    ) -> Result<(), Status> {
        let filters = self.profile.at(Hook::Filter);
        if let Some(nominated) = self.nominated_node()
            && let Some(position) = nodes.iter().position(|node| *node == nominated)
        {
            let mut alone = vec![nodes.remove(position)];
            self.filter(filters, &mut alone, diagnosis)?;
            if !alone.is_empty() {
                *nodes = alone;
                return Ok(());
            }
        }
        let enough = feasible_nodes_to_find(self.profile.percentage_of_nodes_to_score(), nodes.len());
        if enough == nodes.len() {
            self.filter(filters, nodes, diagnosis)
        } else {
            self.sample(nodes, enough, diagnosis)
        }
    }

    /// Filters ever larger batches, from where the last sample ended, until enough nodes pass.
    fn sample(&mut self, feasible: &mut Vec<NodeId>, enough: usize, diagnosis: &mut Diagnosis) -> Result<(), Status> {
        let mut all = std::mem::take(feasible);
        let start = self.profile.next_start_node.get() % all.len();
        all.rotate_left(start);
        let mut seen = 0;
        while feasible.len() < enough && seen < all.len() {
            let end = (seen + enough.max(seen)).min(all.len());
            let mut batch = all[seen..end].to_vec();
            self.filter(self.profile.at(Hook::Filter), &mut batch, diagnosis)?;
            feasible.extend(batch);
            seen = end;
        }
        let surplus = feasible.len().saturating_sub(enough);
        self.profile.next_start_node.set(start + seen - surplus);
        feasible.truncate(enough);
        Ok(())
    }

    /// A node must fit both without and with the pods nominated to it, as they may never come.
    pub(super) fn filter(
        &mut self,
        filters: &[Enabled],
        nodes: &mut Vec<NodeId>,
        diagnosis: &mut Diagnosis,
    ) -> Result<(), Status> {
        self.run_filters(filters, self.cycle.id, nodes, diagnosis)?;
        let nominated = self.nominated_among(nodes);
        if nominated.is_empty() {
            return Ok(());
        }
        for node in std::mem::take(nodes) {
            let rejection = match nominated.get(&node) {
                Some(pods) => self.check_with(node, pods, &[])?,
                None => None,
            };
            match rejection {
                Some(status) => diagnosis.reject([node], self.name_saved_room(node, status)),
                None => nodes.push(node),
            }
        }
        Ok(())
    }

    /// One call per plugin, each on the nodes that are left.
    pub(super) fn run_filters(
        &mut self,
        filters: &[Enabled],
        cycle: u64,
        nodes: &mut Vec<NodeId>,
        diagnosis: &mut Diagnosis,
    ) -> Result<(), Status> {
        for enabled in filters {
            if self.cycle.plugins[enabled.plugin].skips_filter || nodes.is_empty() {
                continue;
            }
            let code = self.send(enabled.plugin, Call { nodes, ..Call::new(Hook::Filter, cycle) })?;
            if code != Code::Skip && has_rejection(&self.runtime.reply.results) {
                self.remove_rejected(enabled.plugin, nodes, diagnosis);
            }
        }
        Ok(())
    }

    /// Moves the nodes that the last reply rejects from `nodes` to the diagnosis.
    fn remove_rejected(&self, plugin: PluginIndex, nodes: &mut Vec<NodeId>, diagnosis: &mut Diagnosis) {
        let reply = &self.runtime.reply;
        let reasons: Vec<&[u8]> = reasons(&reply.output).collect();
        let status_of = |verdict: i32| {
            let (code, number) = split_verdict(verdict);
            let code = Code::from_number(code).unwrap_or(Code::Unschedulable);
            let reason = number.checked_sub(1).and_then(|position| reasons.get(position as usize).copied());
            Status::of_plugin(plugin, code, rejection_text(reason, &self.profile.plugins()[plugin]))
        };

        let mut statuses = FxHashMap::default();
        // Neighbours mostly share a verdict, which saves the lookup.
        let mut last_verdict = 0;
        let mut last_status = 0;
        let mut kept = 0;
        for (position, &verdict) in reply.results.iter().enumerate() {
            let node = nodes[position];
            if is_success(verdict) {
                nodes[kept] = node;
                kept += 1;
                continue;
            }
            if verdict != last_verdict {
                last_verdict = verdict;
                last_status = *statuses.entry(verdict).or_insert_with(|| diagnosis.add_status(status_of(verdict)));
            }
            diagnosis.add_rejection(node, last_status);
        }
        nodes.truncate(kept);
    }
}

fn is_success(verdict: i32) -> bool {
    let (code, _) = split_verdict(verdict);
    code == Code::Success as u32
}

/// Unlike `any`, a fold lets the compiler check many at once.
fn has_rejection(verdicts: &[i32]) -> bool {
    !is_success(verdicts.iter().fold(0, |bits, verdict| bits | verdict))
}
