//! Asking Filter about a node with pods added or removed, on a copy of every plugin's state.

use berth_abi::frame::Call;
use berth_abi::{Code, Hook, NodeId, PodId};

use super::context::Framework;
use super::diagnosis::Diagnosis;
use super::status::Status;
use crate::configuration::PluginIndex;

const DEVICES_HELD: &str = "node(s) had their devices held for another pod";

/// One copy of the cycle's state, and how its node differs from the real one.
pub(super) struct DryRun {
    id: u64,
    node: NodeId,
    added: Vec<PodId>,
    removed: Vec<PodId>,
}

/// Records a change to the node, which may only undo an earlier one.
fn record_change(pod: PodId, same_way: &mut Vec<PodId>, other_way: &mut Vec<PodId>) {
    match other_way.iter().position(|other| *other == pod) {
        Some(position) => {
            other_way.swap_remove(position);
        }
        None => same_way.push(pod),
    }
}

impl Framework<'_> {
    /// The status that would reject the node with these changes, if any.
    pub fn check_with(&mut self, node: NodeId, added: &[PodId], removed: &[PodId]) -> Result<Option<Status>, Status> {
        self.dry_run(node, |framework, run| {
            framework.remove_pods(run, removed)?;
            framework.add_pods(run, added)?;
            framework.rejection_of(run)
        })
    }

    /// Whether a plugin's many calls at this extension point have together used up its timeout.
    pub fn is_out_of_time(&self) -> bool {
        let mut plugins = self.profile.plugins().iter().zip(&self.cycle.plugins);
        plugins.any(|(plugin, state)| {
            !state.is_ignored && plugin.sandbox.is_some_and(|sandbox| state.spent > sandbox.timeout)
        })
    }

    /// Runs `body` on a fork of the state, which is dropped afterwards.
    pub(super) fn dry_run<T>(
        &mut self,
        node: NodeId,
        body: impl FnOnce(&mut Self, &mut DryRun) -> Result<T, Status>,
    ) -> Result<T, Status> {
        let mut run = DryRun { id: self.runtime.next_dry_run_id(), node, added: Vec::new(), removed: Vec::new() };
        let plugins: Vec<_> = (0..self.cycle.plugins.len()).filter(|plugin| self.filters(*plugin)).collect();
        let result = self.fork(&run, &plugins).and_then(|()| body(self, &mut run));
        self.release_fork(&run, &plugins);
        self.cache.drop_views();
        result
    }

    fn filters(&self, plugin: PluginIndex) -> bool {
        !self.cycle.plugins[plugin].skips_filter && self.profile.runs(Hook::Filter, plugin)
    }

    fn fork(&mut self, run: &DryRun, plugins: &[PluginIndex]) -> Result<(), Status> {
        for &plugin in plugins {
            self.send(plugin, Call { source_cycle: self.cycle.id, ..Call::new(Hook::Fork, run.id) })?;
        }
        Ok(())
    }

    fn release_fork(&mut self, run: &DryRun, plugins: &[PluginIndex]) {
        for &plugin in plugins {
            if self.profile.plugins()[plugin].has_lost(self.cycle.id) {
                continue;
            }
            // One that has been ignored since the fork still holds the copy.
            let was_ignored = std::mem::take(&mut self.cycle.plugins[plugin].is_ignored);
            let _ = self.send(plugin, Call::new(Hook::Release, run.id));
            self.cycle.plugins[plugin].is_ignored |= was_ignored;
        }
    }

    pub(super) fn add_pods(&mut self, run: &mut DryRun, pods: &[PodId]) -> Result<(), Status> {
        for &pod in pods {
            record_change(pod, &mut run.added, &mut run.removed);
            self.announce(run, Hook::AddPod, pod)?;
        }
        Ok(())
    }

    pub(super) fn remove_pods(&mut self, run: &mut DryRun, pods: &[PodId]) -> Result<(), Status> {
        for &pod in pods {
            record_change(pod, &mut run.removed, &mut run.added);
            self.announce(run, Hook::RemovePod, pod)?;
        }
        Ok(())
    }

    /// Calls AddPod or RemovePod. The view of the node is made only if a plugin needs it.
    fn announce(&mut self, run: &DryRun, hook: Hook, other_pod: PodId) -> Result<(), Status> {
        let mut view = None;
        for enabled in self.profile.at(hook) {
            if self.filters(enabled.plugin) {
                let node = *view.get_or_insert_with(|| self.cache.view(run.node, &run.added, &run.removed));
                self.send(enabled.plugin, Call { nodes: &[node], other_pod, ..Call::new(hook, run.id) })?;
            }
        }
        Ok(())
    }

    /// The status that rejects the run's node as it now stands, if any.
    pub(super) fn rejection_of(&mut self, run: &DryRun) -> Result<Option<Status>, Status> {
        let Some(allocator) = self.profile.dynamic_resources().filter(|_| self.cycle.claims.are_found()) else {
            return self.filter_view(run);
        };
        let removed = if self.victims_free_devices() { &run.removed[..] } else { &[] };
        let (pretence, are_served) = self.cache.pretend(run.node, &run.added, removed);
        let rejection = if are_served {
            self.filter_view(run)
        } else {
            Ok(Some(Status::of_plugin(allocator.plugin, Code::Unschedulable, DEVICES_HELD)))
        };
        pretence.undo(self.cache.inventory_mut());
        rejection
    }

    /// kube-scheduler never preempts for devices, so Berth does only where a plugin has a say.
    pub(super) fn victims_free_devices(&self) -> bool {
        self.cycle.scope.is_some() || self.profile.evicts_any_priority()
    }

    fn filter_view(&mut self, run: &DryRun) -> Result<Option<Status>, Status> {
        let mut nodes = vec![self.cache.view(run.node, &run.added, &run.removed)];
        let mut diagnosis = Diagnosis::default();
        self.run_filters(self.profile.at(Hook::Filter), run.id, &mut nodes, &mut diagnosis)?;
        Ok(diagnosis.into_last_status())
    }
}
