//! The strategies that score each zone by itself.

use berth_sdk::MAX_NODE_SCORE;
use serde::Deserialize;

use crate::request::{Need, Request};
use crate::room::Room;

#[derive(Clone, Copy, Deserialize, PartialEq, Eq)]
pub enum Strategy {
    LeastAllocated,
    MostAllocated,
    BalancedAllocation,
    #[serde(rename = "LeastNUMANodes")]
    LeastNumaNodes,
}

/// One zone of a node.
#[derive(Clone, Copy)]
pub struct Zone<'a> {
    room: &'a Room<'a>,
    index: usize,
}

impl Zone<'_> {
    #[inline]
    fn available(self, need: &Need) -> i64 {
        self.room.report.row(need.resource).map_or(0, |row| self.room.available[row.start + self.index])
    }
}

/// A request scores as its worst zone, among those that score at all.
pub fn by_zone(request: &Request, room: &Room, strategy: impl Fn(&[Need], Zone) -> i64) -> i64 {
    let score = |needs: &[Need]| {
        let scores = (0..room.report.zones).map(|index| strategy(needs, Zone { room, index }));
        scores.filter(|score| *score > 0).min().unwrap_or(0)
    };
    match request.containers.as_slice() {
        _ if room.report.pod_scope => score(&request.pod),
        [(_, needs)] => score(needs),
        containers => containers.iter().map(|(_, needs)| score(needs)).sum::<i64>() / containers.len().max(1) as i64,
    }
}

/// Whole units, rounded up. A hundred times the result cannot overflow.
fn units(millis: i64) -> i64 {
    millis.unsigned_abs().div_ceil(1000) as i64
}

/// The weighted mean of `part(requested, available)` as a percentage of what is available.
#[inline]
fn weighted(needs: &[Need], zone: Zone, part: impl Fn(i64, i64) -> i64) -> i64 {
    let (mut sum, mut weights) = (0, 0);
    for need in needs {
        let available = zone.available(need);
        if available > 0 && need.millis <= available {
            sum += part(units(need.millis), units(available)) * MAX_NODE_SCORE / units(available) * need.weight;
        }
        weights += need.weight;
    }
    sum / weights.max(1)
}

pub fn least_allocated(needs: &[Need], zone: Zone) -> i64 {
    weighted(needs, zone, |requested, available| available - requested)
}

pub fn most_allocated(needs: &[Need], zone: Zone) -> i64 {
    weighted(needs, zone, |requested, _| requested)
}

pub fn balanced_allocation(needs: &[Need], zone: Zone) -> i64 {
    let fractions = needs.iter().map(|need| match units(zone.available(need)) {
        0 => 1.0,
        available => units(need.millis) as f64 / available as f64,
    });
    if needs.is_empty() || fractions.clone().any(|fraction| fraction > 1.0) {
        return 0;
    }
    let count = needs.len() as f64;
    let mean = fractions.clone().sum::<f64>() / count;
    // The second sum corrects rounding as upstream's does, which decides scores on a boundary.
    let deviations = fractions.map(|fraction| fraction - mean);
    let (squares, drift) = deviations.fold((0.0, 0.0), |(squares, drift), it| (squares + it * it, drift + it));
    let variance = (squares - drift * drift / count) / (count - 1.0).max(1.0);
    ((1.0 - variance) * MAX_NODE_SCORE as f64) as i64
}
