//! Bringing scores into range.

/// The highest score that a node may end up with.
pub const MAX_NODE_SCORE: i64 = 100;

/// kube-scheduler's default normalisation: the highest score becomes 100, or with `reverse` 0.
pub fn normalize(scores: &mut [i64], reverse: bool) {
    let highest = scores.iter().copied().max().unwrap_or(0);
    // Scores repeat, and division is slow.
    let mut last_score = 0;
    let mut scaled = 0;
    for score in scores {
        if highest > 0 && *score != last_score {
            last_score = *score;
            scaled = score.saturating_mul(MAX_NODE_SCORE) / highest;
        }
        *score = if reverse { MAX_NODE_SCORE - scaled } else { scaled };
    }
}
