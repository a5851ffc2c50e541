//! kube-scheduler's integer divisions, without the cost of one per node.

use berth_sdk::MAX_NODE_SCORE;

/// `100 * part / whole`, rounded down, for `0 <= part <= whole` and `whole > 0`.
#[inline]
pub fn percent(part: i64, whole: i64) -> i64 {
    if (part | whole) >> 45 == 0 { quotient(part * MAX_NODE_SCORE, whole) } else { wide_percent(part, whole) }
}

#[cold]
fn wide_percent(part: i64, whole: i64) -> i64 {
    (i128::from(part) * i128::from(MAX_NODE_SCORE)).checked_div(whole.into()).unwrap_or(0) as i64
}

/// `a / b`, rounded down, for `a` and `b` below 2^52 and a result that fits 31 bits.
///
/// A fractional quotient is at least `1 / b` short of the next integer, which at these sizes is
/// more than a float's rounding can make up.
#[inline]
pub fn quotient(a: i64, b: i64) -> i64 {
    truncate(a as f64 / b as f64)
}

/// Drops the fraction of a score. Going through `i32` takes fewer instructions.
#[inline]
pub fn truncate(score: f64) -> i64 {
    (score as i32).into()
}

/// The lowest and the highest score.
pub fn bounds(scores: impl Iterator<Item = i64>) -> (i64, i64) {
    scores.fold((i64::MAX, i64::MIN), |(lowest, highest), score| (lowest.min(score), highest.max(score)))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn percent_is_exact_around_every_step_at_every_size() {
        for whole in (1..63).flat_map(|bits| [(1_i64 << bits) - 1, 1 << bits, (1 << bits) / 100 * 100 + 100]) {
            for step in 0..=100 {
                let edge = (i128::from(whole) * step / 100) as i64;
                for part in (edge - 1).max(0)..=(edge + 1).min(whole) {
                    assert_eq!(i128::from(percent(part, whole)), i128::from(part) * 100 / i128::from(whole));
                }
            }
        }
    }
}
