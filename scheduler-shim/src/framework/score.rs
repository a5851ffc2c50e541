//! PreScore and Score.

use berth_abi::{Code, Hook, NodeId};

use super::{Cycle, Framework, Status};

/// Scores, each list in the order of the nodes.
#[derive(Default)]
pub struct Scores {
    /// Weighted and added up.
    pub totals: Vec<i64>,
    /// Each plugin's normalised scores, when they are asked for.
    pub by_plugin: Vec<(usize, Vec<i32>)>,
}

impl Scores {
    /// The position of the highest total. Ties go to the first, so equal input gives equal output.
    pub fn best(&self) -> usize {
        let highest = self.totals.iter().copied().max();
        self.totals.iter().position(|total| Some(*total) == highest).unwrap_or(0)
    }
}

impl Cycle {
    pub fn score(&mut self, framework: &mut Framework, nodes: &[NodeId], by_plugin: bool) -> Result<Scores, Status> {
        let mut skipped = Vec::new();
        self.timed(framework, Hook::PreScore, |cycle, framework, profile| {
            for &(plugin, _) in profile.at(Hook::PreScore) {
                if cycle.call(framework, plugin, Hook::PreScore, nodes)? == Code::Skip {
                    skipped.push(plugin);
                }
            }
            Ok(())
        })?;
        self.timed(framework, Hook::Score, |cycle, framework, profile| {
            let mut scores = Scores { totals: vec![0; nodes.len()], ..Scores::default() };
            for &(plugin, weight) in profile.at(Hook::Score).iter().filter(|(plugin, _)| !skipped.contains(plugin)) {
                if cycle.call(framework, plugin, Hook::Score, nodes)? == Code::Skip {
                    continue;
                }
                // Both are known to fit 32 bits unsigned, which multiplies fastest.
                let size = u64::from(weight.unsigned_abs() as u32);
                let parts = framework.reply.results.iter().map(|score| (u64::from(*score as u32) * size) as i64);
                if weight < 0 {
                    scores.totals.iter_mut().zip(parts).for_each(|(total, part)| *total -= part);
                } else {
                    scores.totals.iter_mut().zip(parts).for_each(|(total, part)| *total += part);
                }
                scores.by_plugin.extend(by_plugin.then(|| (plugin, framework.reply.results.clone())));
            }
            Ok(scores)
        })
    }
}
