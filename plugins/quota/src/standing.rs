//! Whose turn it is: first the teams that are within their `min`, and then the one that has borrowed least.

use crate::amounts::Amounts;
use crate::elastic_quota::ElasticQuota;
use crate::usage::Usage;

/// A standing counts in millionths.
const WHOLE: i64 = 1_000_000;

fn millionths(part: i64, whole: i64) -> i64 {
    (i128::from(part) * i128::from(WHOLE) / i128::from(whole.max(1))).clamp(0, i128::from(WHOLE)) as i64
}

/// Below 0, by the largest part that is used of any `min`.
pub fn within_min(quota: &ElasticQuota, used: &Amounts) -> i64 {
    let of_min = quota.min.used().map(|(resource, min)| millionths(used.get(resource), min));
    of_min.max().unwrap_or(0) - WHOLE - 1
}

/// Above 0, by the largest part of the cluster that is borrowed of any resource.
pub fn borrowing(quota: &ElasticQuota, used: &Amounts, usage: &Usage) -> i64 {
    let borrowed = used.used().map(|(resource, amount)| (resource, amount - quota.min.get(resource)));
    let borrowed = borrowed.filter(|(resource, amount)| *amount > 0 && *resource != "pods");
    let parts = borrowed.map(|(resource, amount)| (amount, usage.capacity(resource)));
    // The cluster has its devices under only one of their two names.
    let parts = parts.filter(|(_, capacity)| *capacity > 0);
    parts.map(|(amount, capacity)| millionths(amount, capacity)).max().unwrap_or(0) + 1
}
