//! Ranking nodes by how much of their storage a pod's claims would take.

use berth_sdk::Cluster;

use super::supply::StorageUse;
use crate::arithmetic::percent;
use crate::shape::{Point, tabulate};

/// From this Kubernetes version on, storage is scored unasked.
const SCORES_BY_DEFAULT_FROM: u32 = 37;
const MOST_ROOM_FIRST: [Point; 2] = [Point { utilization: 0, score: 10 }, Point { utilization: 100, score: 0 }];

pub struct Scorer {
    by_utilization: Vec<i64>,
    /// An older kube-scheduler accepts a shape only if its feature gate has turned scoring on.
    has_own_shape: bool,
}

impl Scorer {
    pub fn new(shape: Option<&[Point]>) -> Result<Self, String> {
        let by_utilization = tabulate("shape", shape.unwrap_or(&MOST_ROOM_FIRST))?;
        Ok(Self { by_utilization, has_own_shape: shape.is_some() })
    }

    pub fn is_on(&self, cluster: Cluster) -> bool {
        self.has_own_shape || cluster.is_at_least(SCORES_BY_DEFAULT_FROM)
    }

    /// The mean of the classes' scores, rounded to the nearest.
    pub fn score(&self, classes: &[StorageUse]) -> i64 {
        let sum: i64 = classes.iter().map(|class| self.score_class(class)).sum();
        let count = classes.len() as i64;
        (2 * sum + count).checked_div(2 * count).unwrap_or(0)
    }

    fn score_class(&self, class: &StorageUse) -> i64 {
        let is_full = class.capacity <= 0 || class.requested > class.capacity;
        let utilization = if is_full { 100 } else { percent(class.requested.max(0), class.capacity) };
        self.by_utilization[utilization as usize]
    }
}
