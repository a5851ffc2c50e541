//! Finding the best node with the answers that plugins gave for equal pods.
//!
//! ```text
//! changed nodes ─▶ leading filters ─▶ Verdicts ─▶ other answers per node ─▶ Ranking
//!                                        │ some plugin promises nothing         │ the best of each group
//!                                        ▼                                      ▼
//!                        every node that passes: Filter, Score        answers per group: Filter, Score
//! ```
//!
//! Either way the result is that of asking every plugin about every node.

use berth_abi::frame::Mark;
use berth_abi::{Code, Hook, NodeId};

use super::context::Framework;
use super::cycle::KnownRejection;
use super::diagnosis::Diagnosis;
use super::found::{Finalists, Found};
use super::memo::{Marks, Ranking, Standing, Verdicts};
use super::signing::{LeadingFilters, Signatures};
use super::status::Status;
use crate::configuration::Enabled;

impl Framework<'_> {
    /// `None` if a plugin has failed and is ignored from now on, so that its earlier answers must not count.
    pub(super) fn search_reusing(&mut self) -> Result<Option<Found>, Status> {
        let mut signatures = self.begin_signatures();
        let leading = self.sign_leading_filters(&mut signatures)?;
        let ignored = self.count_ignored();
        let verdicts = self.current_verdicts(&leading)?;
        if self.count_ignored() > ignored {
            return Ok(None);
        }
        let found = self.search_among(&verdicts, &leading, signatures);
        let nodes = self.cluster().node_indexes();
        self.profile.memo.borrow_mut().put_verdicts(leading.key, verdicts, nodes);
        found.map(Some)
    }

    fn current_verdicts(&mut self, leading: &LeadingFilters) -> Result<Verdicts, Status> {
        let snapshot = self.cache.snapshot();
        let mut known = self.profile.memo.borrow_mut().take_verdicts(&leading.key);
        let changed = known.as_mut().and_then(|verdicts| verdicts.forget_changed(snapshot));
        let (mut verdicts, mut nodes) =
            known.zip(changed).unwrap_or_else(|| (Verdicts::new(snapshot), self.all_nodes()));

        let mut diagnosis = Diagnosis::default();
        self.reject_out_of_scope(&mut nodes, &mut diagnosis);
        self.run_filters(leading.filters, self.cycle.id, &mut nodes, &mut diagnosis)?;
        verdicts.update(&diagnosis, self.cluster());
        Ok(verdicts)
    }

    fn search_among(
        &mut self,
        verdicts: &Verdicts,
        leading: &LeadingFilters,
        mut signatures: Signatures,
    ) -> Result<Found, Status> {
        if verdicts.passed() > 1
            && self.sign_all(&mut signatures)?
            && let Some(finalists) = self.find_finalists(verdicts, leading.others, signatures)?
        {
            return Ok(Found::Finalists(finalists));
        }

        let mut nodes = Vec::new();
        if verdicts.passed() > 0 {
            nodes.extend(self.cluster().nodes().filter(|node| verdicts.passes(*node)).map(|node| node.id()));
        }
        let mut later_rejections = Diagnosis::default();
        self.filter(leading.others, &mut nodes, &mut later_rejections)?;
        if !nodes.is_empty() {
            return Ok(Found::Feasible(nodes));
        }
        let mut diagnosis = verdicts.diagnose(leading.filters, self.cluster());
        diagnosis.append(later_rejections);
        self.cycle.known_rejection = Some(KnownRejection {
            key: leading.key.clone(),
            leading_filters: leading.filters.len(),
            is_shared: verdicts.passed() == 0,
        });
        Ok(Found::Nothing(diagnosis))
    }

    /// `None` if no node is feasible, or if a plugin has failed and is ignored from now on.
    fn find_finalists(
        &mut self,
        verdicts: &Verdicts,
        filters: &[Enabled],
        mut signatures: Signatures,
    ) -> Result<Option<Finalists>, Status> {
        let (per_node, per_group): (Vec<_>, Vec<_>) =
            filters.iter().partition(|enabled| signatures.filters_per_node(enabled.plugin));
        let ignored = self.count_ignored();
        let mut ranking = self.current_ranking(verdicts, &per_node, &mut signatures)?;
        if self.count_ignored() > ignored {
            return Ok(None);
        }
        let mut candidates = ranking.candidates();
        let node_count = self.cluster().node_indexes();
        self.profile.memo.borrow_mut().put_ranking(signatures.key().to_vec(), ranking, node_count);

        let mut nodes: Vec<NodeId> = candidates.iter().map(|candidate| candidate.node).collect();
        self.filter(&per_group, &mut nodes, &mut Diagnosis::default())?;
        if nodes.is_empty() || self.count_ignored() > ignored {
            return Ok(None);
        }
        candidates.retain(|candidate| nodes.binary_search(&candidate.node).is_ok());
        let scored = self.profile.scoring_plugins().filter(|plugin| signatures.scores_per_node(*plugin)).collect();
        Ok(Some(Finalists { candidates, scored }))
    }

    fn current_ranking(
        &mut self,
        verdicts: &Verdicts,
        filters: &[Enabled],
        signatures: &mut Signatures,
    ) -> Result<Ranking, Status> {
        let snapshot = self.cache.snapshot();
        let mut known = self.profile.memo.borrow_mut().take_ranking(signatures.key());
        let changed = known.as_mut().and_then(|ranking| ranking.forget_changed(snapshot));
        let (mut ranking, mut nodes) = known.zip(changed).unwrap_or_else(|| (Ranking::new(snapshot), self.all_nodes()));

        let mut marks = signatures.take_marks();
        marks.push(self.mark_nominated_nodes());
        ranking.set_marks(marks, snapshot);

        nodes.retain(|node| verdicts.passes(snapshot.cluster().node_at(*node)));
        self.run_filters(filters, self.cycle.id, &mut nodes, &mut Diagnosis::default())?;
        if !nodes.is_empty() {
            let standing = self.standing_of(nodes, signatures)?;
            ranking.add(&standing, self.cache.snapshot());
        }
        Ok(ranking)
    }

    /// A node on which room is held needs a dry run of its own, so it is a group by itself.
    fn mark_nominated_nodes(&self) -> Marks {
        let mark = |node: NodeId| {
            let node_index = self.cluster().node_at(node).index() as u32;
            Mark { node_index, amount: node_index as i32 + 1 }
        };
        Marks::new(self.nominated_pods().into_keys().map(mark).collect())
    }

    fn standing_of(&mut self, nodes: Vec<NodeId>, signatures: &Signatures) -> Result<Standing, Status> {
        let scores = self.score_with(&nodes, |plugin| signatures.scores_per_node(plugin))?;
        let mut groups = Vec::new();
        for plugin in signatures.grouping_plugins() {
            let has_hook = self.profile.plugins()[plugin].hooks.contains(Hook::NodeGroup);
            if has_hook && self.call(plugin, Hook::NodeGroup, &nodes)? == Code::Success {
                groups.push(std::mem::take(&mut self.runtime.reply.results));
            }
        }
        Ok(Standing { nodes, scores: scores.into_totals(), groups })
    }
}
