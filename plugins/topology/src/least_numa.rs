//! The LeastNUMANodes strategy: the fewer and the nearer the zones that a pod needs, the better.

use std::cmp::Reverse;

use berth_sdk::MAX_NODE_SCORE;

use crate::report::{Report, Zones, each};
use crate::request::{Need, Request};
use crate::room::Room;

/// With more sets of one size than this, only likely ones are tried.
const MAX_SETS: usize = 2048;
const MAX_LISTS: usize = 64;

/// Sets of zones with their distances, nearest first. Nodes of one model share the lists.
#[derive(Default)]
pub struct ZoneSets(Vec<List>);

struct List {
    costs: Vec<u8>,
    size: usize,
    sets: Vec<(u32, Zones)>,
}

impl ZoneSets {
    pub fn score(&mut self, request: &Request, room: &Room, available: &mut Vec<i64>) -> i64 {
        let report = room.report;
        available.clear();
        available.extend_from_slice(&room.available);
        let containers = request.containers.iter().map(|(_, needs)| needs).filter(|_| !report.pod_scope);
        let (mut most, mut all_nearest) = (0, true);
        for needs in containers.chain(report.pod_scope.then_some(&request.pod)) {
            if needs.iter().all(|need| report.row(need.resource).is_none()) {
                continue;
            }
            let Some((zones, nearest)) = self.choose(needs, report, available) else { return 0 };
            most = most.max(zones.count_ones().into());
            all_nearest &= nearest;
            drain(needs, report, zones, available);
        }
        let step = MAX_NODE_SCORE / report.max_zones;
        (MAX_NODE_SCORE - most * step + if all_nearest { step / 2 } else { 0 }).clamp(0, MAX_NODE_SCORE)
    }

    /// The nearest of the smallest sets that cover `needs`, and whether no set of its size is nearer.
    fn choose(&mut self, needs: &[Need], report: &Report, available: &[i64]) -> Option<(Zones, bool)> {
        let usable =
            needs.iter().try_fold(Zones::MAX, |zones, need| Some(zones & report.row(need.resource)?.listed))?;
        let rows = needs.iter().filter_map(|need| Some((need.millis, &available[report.row(need.resource)?.start..])));
        let covers = |zones: Zones| {
            let total = |amounts: &[i64]| each(zones).fold(0, |sum: i64, zone| sum.saturating_add(amounts[zone]));
            zones & !usable == 0 && rows.clone().all(|(millis, amounts)| total(amounts) >= millis)
        };
        if !covers(usable) {
            return None;
        }
        // Each resource's roomiest zones first. Most pods fit one zone, and never need this.
        let mut rankings = Vec::new();
        for size in 1..=usable.count_ones() as usize {
            if size == 2 {
                rankings.extend(rows.clone().map(|(_, amounts)| ranked(usable, |zone| Reverse(amounts[zone]))));
            }
            let is_too_few = |(ranking, (millis, amounts)): (&Vec<usize>, (i64, &[i64]))| {
                ranking.iter().take(size).fold(0, |sum: i64, zone| sum.saturating_add(amounts[*zone])) < millis
            };
            if rankings.iter().zip(rows.clone()).any(is_too_few) {
                continue;
            }
            let sets = self.of_size(report, size);
            let mut found = sets.iter().copied().find(|(_, zones)| covers(*zones));
            if found.is_none() && !is_enumerable(report.zones, size) {
                // The last takes from each ranking in turn, for resources that lie in different zones.
                let in_turn = (0..report.zones).flat_map(|at| rankings.iter().filter_map(move |list| list.get(at)));
                let roomiest = rankings.iter().map(|ranking| first(size, ranking)).chain([first(size, in_turn)]);
                found = roomiest.filter(|zones| covers(*zones)).map(|zones| (distance(report, zones), zones)).min();
            }
            if let Some((distance, zones)) = found {
                return Some((zones, sets.first().is_none_or(|nearest| distance <= nearest.0)));
            }
        }
        None
    }

    fn of_size(&mut self, report: &Report, size: usize) -> &[(u32, Zones)] {
        let known = self.0.iter().position(|list| list.size == size && list.costs == report.costs);
        let at = known.unwrap_or_else(|| {
            if self.0.len() == MAX_LISTS {
                self.0.clear();
            }
            let mut sets = Vec::from_iter(candidates(report, size).map(|zones| (distance(report, zones), zones)));
            // Among equals, the set with the lowest ids goes first.
            sets.sort_unstable_by_key(|(distance, zones)| (*distance, Reverse(zones.reverse_bits())));
            self.0.push(List { costs: report.costs.clone(), size, sets });
            self.0.len() - 1
        });
        &self.0[at].sets
    }
}

fn is_enumerable(zones: usize, size: usize) -> bool {
    let mut picks = 0..size.min(zones - size);
    picks.try_fold(1, |count, pick| Some(count * (zones - pick) / (pick + 1)).filter(|it| *it <= MAX_SETS)).is_some()
}

/// Every set of `size` zones, or if there are too many, each zone with its nearest neighbours.
fn candidates(report: &Report, size: usize) -> impl Iterator<Item = Zones> {
    let count = report.zones;
    let mut sets = vec![0];
    if is_enumerable(count, size) {
        for left in (0..size).rev() {
            let above = |set: Zones| (Zones::BITS - set.leading_zeros()) as usize..count - left;
            sets = sets.into_iter().flat_map(|set| above(set).map(move |zone| set | 1 << zone)).collect();
        }
    } else {
        let all = Zones::MAX >> (Zones::BITS as usize - count);
        let around = |from| first(size, &ranked(all, |to| (to != from, report.costs[from * count + to])));
        sets = (0..count).map(around).collect();
    }
    sets.into_iter()
}

fn ranked<K: Ord>(zones: Zones, key: impl Fn(usize) -> K) -> Vec<usize> {
    let mut zones = Vec::from_iter(each(zones));
    zones.sort_unstable_by_key(|zone| (key(*zone), *zone));
    zones
}

/// The first `size` distinct zones.
fn first<'a>(size: usize, zones: impl IntoIterator<Item = &'a usize>) -> Zones {
    zones.into_iter().fold(0, |set: Zones, zone| if (set.count_ones() as usize) < size { set | 1 << zone } else { set })
}

/// The sum over ordered pairs, which orders sets of one size as the mean does.
fn distance(report: &Report, zones: Zones) -> u32 {
    each(zones).flat_map(|from| each(zones).map(move |to| u32::from(report.costs[from * report.zones + to]))).sum()
}

fn drain(needs: &[Need], report: &Report, zones: Zones, available: &mut [i64]) {
    for (mut left, row) in needs.iter().filter_map(|need| Some((need.millis, report.row(need.resource)?))) {
        for zone in each(zones) {
            let taken = left.min(available[row.start + zone]);
            available[row.start + zone] -= taken;
            left -= taken;
        }
    }
}
