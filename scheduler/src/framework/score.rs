//! PreScore and Score.

use berth_abi::frame::{self, Tag};
use berth_abi::{Code, Hook, NodeId};

use super::runner::Framework;
use super::status::Status;
use crate::configuration::PluginIndex;

/// Each list is in the order of the nodes.
#[derive(Default)]
pub struct Scores {
    totals: Vec<i64>,
    by_plugin: Vec<PluginScores>,
}

/// One plugin's scores: normalised, before weights.
pub(crate) struct PluginScores {
    pub plugin: PluginIndex,
    pub scores: Vec<i32>,
}

impl Scores {
    /// Weighted and added up.
    pub fn totals(&self) -> &[i64] {
        &self.totals
    }

    pub(crate) fn into_totals(self) -> Vec<i64> {
        self.totals
    }

    pub(crate) fn by_plugin(&self) -> &[PluginScores] {
        &self.by_plugin
    }

    /// The position of the highest total. Ties go to the first, so equal input gives equal output.
    pub(crate) fn best(&self) -> usize {
        let highest = self.totals.iter().copied().max();
        self.totals.iter().position(|total| Some(*total) == highest).unwrap_or(0)
    }

    /// Adds weighted scores that were known beforehand.
    pub(crate) fn add_totals(&mut self, known: impl Iterator<Item = i64>) {
        for (total, known) in self.totals.iter_mut().zip(known) {
            *total += known;
        }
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

pub fn score(framework: &mut Framework, nodes: &[NodeId]) -> Result<Scores, Status> {
    run_round(framework, &Round { nodes, includes: &|_| true, keeps_each: false }, None)
}

/// As [`score`], and keeps each plugin's scores for a report.
pub(crate) fn score_by_plugin(framework: &mut Framework, nodes: &[NodeId]) -> Result<Scores, Status> {
    run_round(framework, &Round { nodes, includes: &|_| true, keeps_each: true }, None)
}

/// Runs some plugins' PreScore and Score, as a part of another extension point.
pub(crate) fn score_with(
    framework: &mut Framework,
    nodes: &[NodeId],
    includes: impl Fn(PluginIndex) -> bool,
) -> Result<Scores, Status> {
    let round = Round { nodes, includes: &includes, keeps_each: false };
    let skipped = run_pre_scores(framework, &round)?;
    run_scores(framework, &round, &skipped)
}

/// Runs the plugins that `includes` names on one node of each node group, given how many nodes each stands for.
pub(crate) fn score_node_groups(
    framework: &mut Framework,
    nodes: &[NodeId],
    sizes: impl Iterator<Item = u32>,
    includes: impl Fn(PluginIndex) -> bool,
) -> Result<Scores, Status> {
    let round = Round { nodes, includes: &includes, keeps_each: false };
    let sizes = Vec::from_iter(sizes.flat_map(u32::to_le_bytes));
    run_round(framework, &round, Some(&sizes))
}

fn run_round(framework: &mut Framework, round: &Round, group_sizes: Option<&[u8]>) -> Result<Scores, Status> {
    let put_sizes = |input: &mut Vec<u8>| {
        if let Some(sizes) = group_sizes {
            frame::put_record(input, Tag::GroupSizes, &[sizes]);
        }
    };
    let skipped = framework.with_input(put_sizes, |framework| {
        framework.extension_point(Hook::PreScore, |framework| run_pre_scores(framework, round))
    })?;
    framework.extension_point(Hook::Score, |framework| run_scores(framework, round, &skipped))
}

/// Gives the plugins that skip Score.
fn run_pre_scores(framework: &mut Framework, round: &Round) -> Result<Vec<PluginIndex>, Status> {
    let mut skipped = Vec::new();
    for enabled in framework.profile().at(Hook::PreScore) {
        if (round.includes)(enabled.plugin)
            && framework.call(enabled.plugin, Hook::PreScore, round.nodes)? == Code::Skip
        {
            skipped.push(enabled.plugin);
        }
    }
    Ok(skipped)
}

fn run_scores(framework: &mut Framework, round: &Round, skipped: &[PluginIndex]) -> Result<Scores, Status> {
    let mut scores = Scores { totals: vec![0; round.nodes.len()], by_plugin: Vec::new() };
    for enabled in framework.profile().at(Hook::Score) {
        let plugin = enabled.plugin;
        let takes_part = (round.includes)(plugin) && !skipped.contains(&plugin);
        if !takes_part || framework.call(plugin, Hook::Score, round.nodes)? == Code::Skip {
            continue;
        }
        let results = &framework.reply().results;
        scores.add(results, enabled.weight);
        if round.keeps_each {
            scores.by_plugin.push(PluginScores { plugin, scores: results.clone() });
        }
    }
    Ok(scores)
}
