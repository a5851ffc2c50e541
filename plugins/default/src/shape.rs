//! A score as a function of utilization, as args give it.

use serde::Deserialize;

use crate::args::check_range;

#[derive(Clone, Copy, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Point {
    pub utilization: i64,
    pub score: i64,
}

/// The score at each whole percentage of utilization: straight between the points, flat beyond.
pub fn tabulate(field: &str, shape: &[Point]) -> Result<Vec<i64>, String> {
    let mut before = *shape.first().ok_or(format!("{field}: it needs at least one point"))?;
    let mut table = Vec::new();
    for (at, point) in shape.iter().enumerate() {
        let next = table.len() as i64;
        check_range(format_args!("{field}[{at}].utilization"), point.utilization, 0..=100)?;
        check_range(format_args!("{field}[{at}].score"), point.score, 0..=10)?;
        if point.utilization < next {
            return Err(format!("{field}[{at}].utilization: the points must be in increasing order"));
        }
        let (rise, run) = (10 * (point.score - before.score), (point.utilization - before.utilization).max(1));
        table.extend((next..=point.utilization).map(|x| 10 * before.score + rise * (x - before.utilization) / run));
        before = *point;
    }
    table.resize(101, 10 * before.score);
    Ok(table)
}
