//! What Filter and Score see of a node.

use std::borrow::Cow;

use crate::report::Report;

/// What a node's zones have left.
pub struct Room<'a> {
    pub report: &'a Report,
    /// Laid out as [`Report::available`].
    pub available: Cow<'a, [i64]>,
    /// When there may be more, with no change to the cluster.
    pub may_grow_at: Option<i64>,
}
