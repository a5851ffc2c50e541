//! From all nodes to the best one.

use berth_abi::{Hook, NodeId};

use super::context::Framework;
use super::diagnosis::Diagnosis;
use super::found::Found;
use super::pre_filter::PreFiltered;
use super::status::Status;

/// Asking about so many nodes again costs less than keeping their answers in tables for the whole cluster.
const SMALL_DOMAIN: usize = 128;

pub(crate) enum Selection {
    Node(NodeId),
    NoneFits(Diagnosis),
}

impl Framework<'_> {
    /// Runs PreFilter to Score. `Err` is a failure, not a rejection.
    pub(crate) fn select_node(&mut self) -> Result<Selection, Status> {
        let pre_filtered = self.run_pre_filter()?;
        let found = self.extension_point(Hook::Filter, |framework| {
            if framework.may_reuse(&pre_filtered)
                && let Some(found) = framework.search_reusing()?
            {
                return Ok(found);
            }
            framework.search_afresh(&pre_filtered)
        })?;
        Ok(match found {
            Found::Feasible(nodes) if nodes.len() == 1 => Selection::Node(nodes[0]),
            Found::Feasible(nodes) => Selection::Node(nodes[self.score(&nodes)?.best()]),
            Found::Finalists(finalists) => Selection::Node(self.best_finalist(&finalists)?),
            Found::Nothing(diagnosis) => Selection::NoneFits(diagnosis),
        })
    }

    /// Whether every node is in the running.
    fn may_reuse(&self, pre_filtered: &PreFiltered) -> bool {
        self.runtime.reuses_answers
            && self.profile.has_small_scores()
            && pre_filtered.allows_all()
            && !self.unreadable.blocks_any_node()
            && !self.samples_nodes()
            && self.nominated_node().is_none()
            && self.cycle.scope.as_ref().is_none_or(|scope| scope.domain.size(self.cluster()) > SMALL_DOMAIN)
    }

    fn search_afresh(&mut self, pre_filtered: &PreFiltered) -> Result<Found, Status> {
        let named = pre_filtered.named_nodes(self.cluster());
        let mut nodes = named.clone().unwrap_or_else(|| self.nodes_in_scope());
        let mut diagnosis = self.apply_pre_filter(pre_filtered, &mut nodes);
        self.filter_until_enough(&mut nodes, &mut diagnosis)?;
        if !nodes.is_empty() {
            return Ok(Found::Feasible(nodes));
        }
        let Some(named) = named else { return Ok(Found::Nothing(diagnosis)) };

        // Only now are the other nodes worth listing, as each pod of a DaemonSet names one.
        let mut others = self.nodes_in_scope();
        others.retain(|node| named.binary_search(node).is_err());
        let mut whole = self.apply_pre_filter(pre_filtered, &mut others);
        whole.append(diagnosis);
        Ok(Found::Nothing(whole))
    }
}
