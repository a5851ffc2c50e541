//! What to read.

use std::path::PathBuf;

#[derive(Default)]
pub struct Request {
    /// A live cluster's lists, one JSON document after another.
    pub cluster: Option<Vec<u8>>,
    /// The resources that the live cluster would not list.
    pub unlisted: Vec<String>,
    /// Files, directories and `-`.
    pub paths: Vec<PathBuf>,
    /// A file with a pod or workload to copy. Its other objects join the cluster.
    pub original: Option<PathBuf>,
    /// Whether finished pods are to run again, and a new workload's pods get its `creationTimestamp`.
    pub is_replay: bool,
}
