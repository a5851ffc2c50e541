//! Whose turn it is. First come the teams within their own `min`, then those within that of a team above them, and last
//! the borrowers. In each class a higher `priority` goes first.

use crate::guarantee::Petition;
use crate::lineage::{Level, Lineage};
use crate::usage::Usage;

/// A part counts in millionths.
const WHOLE: i64 = 1_000_000;
/// Room for two parts, of which the first counts more.
const SPAN_OF_PRIORITY: i64 = (WHOLE + 1) * (WHOLE + 1);
const MAX_PRIORITY: i64 = 1_000_000;
const SPAN_OF_CLASS: i64 = (MAX_PRIORITY + 1) * SPAN_OF_PRIORITY;

fn millionths(part: i64, whole: i128) -> i64 {
    (i128::from(part) * i128::from(WHOLE) / whole.max(1)).clamp(0, i128::from(WHOLE)) as i64
}

/// The largest part that is used of any `min`.
fn used_of_min(Level { team, used, .. }: &Level) -> i64 {
    team.terms.min.used().map(|(resource, min)| millionths(used.get(resource), min.into())).max().unwrap_or(0)
}

/// The largest part of the cluster that is borrowed of any resource, for each unit of the team's weight.
fn borrowed(Level { team, used, .. }: &Level, usage: &Usage) -> i64 {
    let part = |(resource, amount): (&str, i64)| {
        let capacity = Some(usage.capacity().get(resource)).filter(|capacity| *capacity > 0 && resource != "pods")?;
        Some(millionths(amount, i128::from(capacity) * i128::from(team.terms.weight)))
    };
    used.beyond(&team.terms.min).iter().filter_map(part).max().unwrap_or(0)
}

/// Pods with no team stand at 0, before the borrowers. `owed` is the pod's petition, if a team grants it.
pub fn of(lineage: &Lineage, owed: Option<Petition>, usage: &Usage) -> i64 {
    let own = lineage.own();
    let (start, first, second) = match owed.map(|petition| petition.level) {
        Some(0) => (-2 * SPAN_OF_CLASS, 0, used_of_min(own)),
        Some(level) => (-SPAN_OF_CLASS, level as i64, borrowed(own, usage)),
        None => {
            // Departments take turns first, however many teams each has.
            let department = lineage.levels().iter().rfind(|level| !level.team.is_root()).unwrap_or(own);
            (1, borrowed(department, usage), borrowed(own, usage))
        }
    };
    let rank = MAX_PRIORITY - own.team.terms.priority.min(MAX_PRIORITY);
    start + rank * SPAN_OF_PRIORITY + first * (WHOLE + 1) + second
}
