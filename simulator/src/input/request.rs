//! What to read, and what comes of it.

use std::path::PathBuf;

use super::copies::Copies;
use super::manifest::Manifest;

#[derive(Default)]
pub struct Request {
    /// A live cluster's lists, one JSON document after another.
    pub cluster: Option<Vec<u8>>,
    /// Files, directories and `-`.
    pub paths: Vec<PathBuf>,
    /// A file with a pod or workload to copy. Its other objects join the cluster.
    pub original: Option<PathBuf>,
    /// Whether a new workload's pods get its `creationTimestamp`.
    pub is_replay: bool,
}

pub struct Input {
    /// In input order. What a workload creates takes its place, and implied Namespaces come last.
    pub manifests: Vec<Manifest>,
    pub warnings: Vec<String>,
    /// Of the request's `original`.
    pub copies: Option<Copies>,
}
