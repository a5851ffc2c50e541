//! PreScore and Score.

use berth_abi::{Code, Hook, NodeId};

use super::context::Framework;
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

impl Framework<'_> {
    pub fn score(&mut self, nodes: &[NodeId]) -> Result<Scores, Status> {
        self.run_scores(nodes, false)
    }

    /// As [`score`](Self::score), and keeps each plugin's scores for a report.
    pub(crate) fn score_by_plugin(&mut self, nodes: &[NodeId]) -> Result<Scores, Status> {
        self.run_scores(nodes, true)
    }

    fn run_scores(&mut self, nodes: &[NodeId], keeps_each: bool) -> Result<Scores, Status> {
        let skipped = self.extension_point(Hook::PreScore, |framework| framework.pre_score(nodes))?;
        self.extension_point(Hook::Score, |framework| {
            let mut scores = Scores { totals: vec![0; nodes.len()], by_plugin: Vec::new() };
            for enabled in framework.profile.at(Hook::Score) {
                let plugin = enabled.plugin;
                if skipped.contains(&plugin) || framework.call(plugin, Hook::Score, nodes)? == Code::Skip {
                    continue;
                }
                let results = &framework.runtime.reply.results;
                scores.add(results, enabled.weight);
                if keeps_each {
                    scores.by_plugin.push(PluginScores { plugin, scores: results.clone() });
                }
            }
            Ok(scores)
        })
    }

    /// Gives the plugins that skip Score.
    fn pre_score(&mut self, nodes: &[NodeId]) -> Result<Vec<PluginIndex>, Status> {
        let mut skipped = Vec::new();
        for enabled in self.profile.at(Hook::PreScore) {
            if self.call(enabled.plugin, Hook::PreScore, nodes)? == Code::Skip {
                skipped.push(enabled.plugin);
            }
        }
        Ok(skipped)
    }
}
