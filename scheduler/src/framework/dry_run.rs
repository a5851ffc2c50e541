//! Asking Filter about a node with pods added or removed, on a copy of every plugin's state.

use berth_abi::frame::Call;
use berth_abi::{Code, Hook, NodeId, PodId};
use berth_devices::TrialAllocations;

use super::diagnosis::Diagnosis;
use super::filter_pass::run_filters;
use super::runner::Framework;
use super::status::Status;
use crate::configuration::PluginIndex;

const DEVICES_HELD: &str = "node(s) had their devices held for another pod";

/// The status that would reject the node with these changes, if any.
pub fn check_with(
    framework: &mut Framework,
    node: NodeId,
    added: &[PodId],
    removed: &[PodId],
) -> Result<Option<Status>, Status> {
    DryRun::with(framework, node, |run| {
        run.remove_pods(removed)?;
        run.add_pods(added)?;
        run.rejection()
    })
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

/// One copy of the cycle's state, and how its node differs from the real node.
pub(crate) struct DryRun<'r, 'a> {
    framework: &'r mut Framework<'a>,
    id: u64,
    node: NodeId,
    added: Vec<PodId>,
    removed: Vec<PodId>,
}

impl<'a> DryRun<'_, 'a> {
    /// Runs `body` on a fork of the state, which is dropped afterwards.
    pub fn with<T>(
        framework: &mut Framework<'a>,
        node: NodeId,
        body: impl FnOnce(&mut DryRun<'_, 'a>) -> Result<T, Status>,
    ) -> Result<T, Status> {
        let id = framework.env_mut().ids.next_dry_run();
        let plugins = 0..framework.profile().plugins().len();
        let mut run = DryRun { framework, id, node, added: Vec::new(), removed: Vec::new() };
        let filters = Vec::from_iter(plugins.filter(|plugin| run.is_filter(*plugin)));
        let result = run.fork(&filters).and_then(|()| body(&mut run));
        run.release(&filters);
        result
    }

    pub fn framework(&self) -> &Framework<'a> {
        self.framework
    }

    pub fn add_pods(&mut self, pods: &[PodId]) -> Result<(), Status> {
        for &pod in pods {
            record_change(pod, &mut self.added, &mut self.removed);
            self.announce(Hook::AddPod, pod)?;
        }
        Ok(())
    }

    pub fn remove_pods(&mut self, pods: &[PodId]) -> Result<(), Status> {
        for &pod in pods {
            record_change(pod, &mut self.removed, &mut self.added);
            self.announce(Hook::RemovePod, pod)?;
        }
        Ok(())
    }

    /// The status that rejects the node as it now stands, if any.
    pub fn rejection(&mut self) -> Result<Option<Status>, Status> {
        let has_claims = self.framework.cycle().claims().are_found();
        // The devices of an added pod may take CPU or memory, which a pod without claims needs too.
        let may_take_room = !self.added.is_empty() && self.framework.env().cache.inventory().has_node_resources();
        let Some(allocator) = self.framework.profile().device_allocator().filter(|_| has_claims || may_take_room)
        else {
            return self.filter_view(None);
        };
        let removed = if self.framework.victims_free_devices() { &self.removed[..] } else { &[] };
        match self.framework.env_mut().cache.try_devices(self.node, &self.added, removed) {
            Some(allocations) => {
                let rejection = self.filter_view(Some(&allocations));
                allocations.undo(self.framework.env_mut().cache.inventory_mut());
                rejection
            }
            None if has_claims => Ok(Some(Status::of_plugin(allocator, Code::Unschedulable, DEVICES_HELD))),
            None => self.filter_view(None),
        }
    }

    /// The status that would reject the node with these pods on it too. `None` if there are none to add.
    pub fn rejection_beside(&mut self, pods: &[PodId]) -> Result<Option<Status>, Status> {
        if pods.is_empty() {
            return Ok(None);
        }
        self.add_pods(pods)?;
        let rejection = self.rejection()?;
        self.remove_pods(pods)?;
        Ok(rejection)
    }

    fn is_filter(&self, plugin: PluginIndex) -> bool {
        !self.framework.skips_filter(plugin) && self.framework.profile().runs(Hook::Filter, plugin)
    }

    fn fork(&mut self, plugins: &[PluginIndex]) -> Result<(), Status> {
        let source_cycle = self.framework.cycle().id();
        for &plugin in plugins {
            self.framework.send(plugin, Call { source_cycle, ..Call::new(Hook::Fork, self.id) })?;
        }
        Ok(())
    }

    fn release(self, plugins: &[PluginIndex]) {
        for &plugin in plugins {
            if !self.framework.profile().plugin(plugin).has_lost(self.framework.cycle().id()) {
                self.framework.send_even_if_ignored(plugin, Call::new(Hook::Release, self.id));
            }
        }
        self.framework.env_mut().cache.drop_views();
    }

    fn view(&mut self) -> NodeId {
        self.framework.env_mut().cache.view(self.node, &self.added, &self.removed)
    }

    /// Calls AddPod or RemovePod. The view of the node is made only if a plugin needs it.
    fn announce(&mut self, hook: Hook, other_pod: PodId) -> Result<(), Status> {
        let mut view = None;
        for enabled in self.framework.profile().at(hook) {
            if self.is_filter(enabled.plugin) {
                let node = *view.get_or_insert_with(|| self.view());
                self.framework.send(enabled.plugin, Call { nodes: &[node], other_pod, ..Call::new(hook, self.id) })?;
            }
        }
        Ok(())
    }

    fn filter_view(&mut self, devices: Option<&TrialAllocations>) -> Result<Option<Status>, Status> {
        let mut nodes = vec![self.view()];
        if let Some(devices) = devices {
            self.framework.env_mut().cache.add_to_view(devices);
        }
        let mut diagnosis = Diagnosis::default();
        let filters = self.framework.profile().at(Hook::Filter);
        run_filters(self.framework, filters, self.id, &mut nodes, &mut diagnosis)?;
        Ok(diagnosis.into_last_status())
    }
}
