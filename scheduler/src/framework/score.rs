//! PreScore and Score.

use berth_abi::frame::{self, Tag};
use berth_abi::{Code, Hook, NodeId};

use super::context::Framework;
use super::found::Finalists;
use super::memo::Candidate;
use super::status::Status;
use crate::configuration::PluginIndex;

/// Each list is in the order of the nodes.
#[derive(Default)]
pub struct Scores {
    totals: Vec<i64>,
    by_plugin: Vec<PluginScores>,
}

/// Normalised, before weights.
pub(super) struct PluginScores {
    pub plugin: PluginIndex,
    pub scores: Vec<i32>,
}

impl Scores {
    /// Weighted and added up.
    pub fn totals(&self) -> &[i64] {
        &self.totals
    }

    pub(super) fn into_totals(self) -> Vec<i64> {
        self.totals
    }

    pub(super) fn by_plugin(&self) -> &[PluginScores] {
        &self.by_plugin
    }

    /// The position of the highest total. Ties go to the first, so equal input gives equal output.
    pub(crate) fn best(&self) -> usize {
        let highest = self.totals.iter().copied().max();
        self.totals.iter().position(|total| Some(*total) == highest).unwrap_or(0)
    }

    fn add(&mut self, scores: &[i32], weight: i64) {
        // Both factors are known to fit 32 bits unsigned, which multiplies fastest.
        let magnitude = u64::from(weight.unsigned_abs() as u32);
        let parts = scores.iter().map(|score| (u64::from(score.cast_unsigned()) * magnitude).cast_signed());
        let pairs = self.totals.iter_mut().zip(parts);
        if weight < 0 {
            for (total, part) in pairs {
                *total -= part;
            }
        } else {
            for (total, part) in pairs {
                *total += part;
            }
        }
    }
}

/// Which nodes are scored, and by whom.
struct Round<'a> {
    nodes: &'a [NodeId],
    includes: &'a dyn Fn(PluginIndex) -> bool,
    /// Whether each plugin's scores are kept, for a report.
    keeps_each: bool,
}

impl Framework<'_> {
    pub fn score(&mut self, nodes: &[NodeId]) -> Result<Scores, Status> {
        self.run_round(&Round { nodes, includes: &|_| true, keeps_each: false }, None)
    }

    /// As [`score`](Self::score), and keeps each plugin's scores for a report.
    pub(crate) fn score_by_plugin(&mut self, nodes: &[NodeId]) -> Result<Scores, Status> {
        self.run_round(&Round { nodes, includes: &|_| true, keeps_each: true }, None)
    }

    /// Runs some plugins' PreScore and Score, as a part of another extension point.
    pub(super) fn score_with(
        &mut self,
        nodes: &[NodeId],
        includes: impl Fn(PluginIndex) -> bool,
    ) -> Result<Scores, Status> {
        let round = Round { nodes, includes: &includes, keeps_each: false };
        let skipped = self.run_pre_scores(&round)?;
        self.run_scores(&round, &skipped)
    }

    /// Adds the scores that the finalists lack.
    pub(super) fn best_finalist(&mut self, finalists: &Finalists) -> Result<NodeId, Status> {
        let Finalists { candidates, scored } = finalists;
        if let [Candidate { node, group_size: 1, .. }] = candidates[..] {
            return Ok(node);
        }
        let nodes: Vec<NodeId> = candidates.iter().map(|candidate| candidate.node).collect();
        let sizes: Vec<u8> = candidates.iter().flat_map(|candidate| candidate.group_size.to_le_bytes()).collect();
        let round = Round { nodes: &nodes, includes: &|plugin| !scored.contains(&plugin), keeps_each: false };
        let mut scores = self.run_round(&round, Some(&sizes))?;
        for (total, candidate) in scores.totals.iter_mut().zip(candidates) {
            *total += candidate.score;
        }
        Ok(nodes[scores.best()])
    }

    fn run_round(&mut self, round: &Round, group_sizes: Option<&[u8]>) -> Result<Scores, Status> {
        let start = self.cycle.input.len();
        if let Some(sizes) = group_sizes {
            frame::put_record(&mut self.cycle.input, Tag::GroupSizes, &[sizes]);
        }
        let sizes_record = start..self.cycle.input.len();
        let skipped = self.extension_point(Hook::PreScore, |framework| framework.run_pre_scores(round));
        self.cycle.input.drain(sizes_record);
        let skipped = skipped?;
        self.extension_point(Hook::Score, |framework| framework.run_scores(round, &skipped))
    }

    /// Gives the plugins that skip Score.
    fn run_pre_scores(&mut self, round: &Round) -> Result<Vec<PluginIndex>, Status> {
        let mut skipped = Vec::new();
        for enabled in self.profile.at(Hook::PreScore) {
            if (round.includes)(enabled.plugin) && self.call(enabled.plugin, Hook::PreScore, round.nodes)? == Code::Skip
            {
                skipped.push(enabled.plugin);
            }
        }
        Ok(skipped)
    }

    fn run_scores(&mut self, round: &Round, skipped: &[PluginIndex]) -> Result<Scores, Status> {
        let mut scores = Scores { totals: vec![0; round.nodes.len()], by_plugin: Vec::new() };
        for enabled in self.profile.at(Hook::Score) {
            let plugin = enabled.plugin;
            let takes_part = (round.includes)(plugin) && !skipped.contains(&plugin);
            if !takes_part || self.call(plugin, Hook::Score, round.nodes)? == Code::Skip {
                continue;
            }
            let results = &self.runtime.reply.results;
            scores.add(results, enabled.weight);
            if round.keeps_each {
                scores.by_plugin.push(PluginScores { plugin, scores: results.clone() });
            }
        }
        Ok(scores)
    }
}
