//! Asking Filter about a node with pods added or removed, on a copy of every plugin's state.

use berth_abi::frame::Call;
use berth_abi::{Hook, NodeId, PodId};

use super::{Cycle, Diagnosis, Framework, Status};

/// One copy of the cycle's state, and how its node differs from the real one.
pub(super) struct DryRun {
    id: u64,
    node: NodeId,
    added: Vec<PodId>,
    removed: Vec<PodId>,
}

impl Cycle {
    fn takes_part(&self, plugin: usize) -> bool {
        !self.seats[plugin].skips_filter && self.profile.runs(Hook::Filter, plugin)
    }

    /// Runs `body` on a fork of the state, which is dropped afterwards.
    pub(super) fn dry_run<T>(
        &mut self,
        framework: &mut Framework,
        node: NodeId,
        body: impl FnOnce(&mut Self, &mut Framework, &mut DryRun) -> Result<T, Status>,
    ) -> Result<T, Status> {
        let mut run = DryRun { id: framework.next_cycle(), node, added: Vec::new(), removed: Vec::new() };
        let plugins: Vec<_> = (0..self.seats.len()).filter(|plugin| self.takes_part(*plugin)).collect();
        let fork = Call { source_cycle: self.id, ..Call::new(Hook::Fork, run.id) };
        let forked = plugins.iter().try_for_each(|plugin| self.send(framework, *plugin, fork).map(drop));
        let result = forked.and_then(|()| body(self, framework, &mut run));
        for plugin in plugins {
            if !self.seats[plugin].lease.as_ref().is_some_and(berth_engine::Lease::is_lost) {
                let was_ignored = std::mem::take(&mut self.seats[plugin].is_ignored);
                let _ = self.send(framework, plugin, Call::new(Hook::Release, run.id));
                self.seats[plugin].is_ignored |= was_ignored;
            }
        }
        framework.snapshot.drop_views();
        result
    }

    /// Adds pods to the run's node, or removes them, and tells the plugins.
    pub(super) fn adjust(
        &mut self,
        framework: &mut Framework,
        run: &mut DryRun,
        hook: Hook,
        pods: &[PodId],
    ) -> Result<(), Status> {
        let profile = self.profile.clone();
        for &other_pod in pods {
            let (undone, done) = if hook == Hook::AddPod {
                (&mut run.removed, &mut run.added)
            } else {
                (&mut run.added, &mut run.removed)
            };
            match undone.iter().position(|pod| *pod == other_pod) {
                Some(position) => drop(undone.swap_remove(position)),
                None => done.push(other_pod),
            }
            let mut view = None;
            for &(plugin, _) in profile.at(hook) {
                if self.takes_part(plugin) {
                    let view = *view.get_or_insert_with(|| framework.snapshot.view(run.node, &run.added, &run.removed));
                    self.send(framework, plugin, Call { nodes: &[view], other_pod, ..Call::new(hook, run.id) })?;
                }
            }
        }
        Ok(())
    }

    /// The status that rejects the run's node as it now stands, if any.
    pub(super) fn verdict(&mut self, framework: &mut Framework, run: &DryRun) -> Result<Option<Status>, Status> {
        let (mut nodes, mut diagnosis) =
            (vec![framework.snapshot.view(run.node, &run.added, &run.removed)], Diagnosis::default());
        self.run_filters(framework, run.id, &mut nodes, &mut diagnosis)?;
        Ok(diagnosis.statuses.pop())
    }

    /// The status that would reject the node with these changes, if any.
    pub fn check_with(
        &mut self,
        framework: &mut Framework,
        node: NodeId,
        added: &[PodId],
        removed: &[PodId],
    ) -> Result<Option<Status>, Status> {
        self.dry_run(framework, node, |cycle, framework, run| {
            cycle.adjust(framework, run, Hook::RemovePod, removed)?;
            cycle.adjust(framework, run, Hook::AddPod, added)?;
            cycle.verdict(framework, run)
        })
    }

    /// A plugin whose many calls in this phase have together used up its timeout.
    pub fn plugin_out_of_time(&self) -> Option<usize> {
        self.seats.iter().zip(&self.profile.plugins).position(|(seat, plugin)| {
            !seat.is_ignored && plugin.guest().is_some_and(|guest| seat.spent > guest.plugin.timeout())
        })
    }
}
