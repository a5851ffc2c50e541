//! Berth's scheduler on files instead of a cluster.

pub mod input;
