//! The steps of reading, in order.

use std::path::PathBuf;

use anyhow::{Context, Result, anyhow};

use super::apply::apply;
use super::copies::{self, Copies};
use super::files;
use super::kinds::Wanted;
use super::manifest::Manifest;
use super::picker::Picker;
use super::repeats;
use super::warnings::one_line;

/// What to read.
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

/// `wanted` says whether objects of an `apiVersion` and `kind` are of use. Nodes and Pods always are, and Secrets
/// never are.
pub fn read(request: Request, wanted: impl Fn(&str, &str) -> bool + 'static) -> Result<Input> {
    read_wanted(request, &Wanted::new(wanted)).map_err(|error| anyhow!(one_line(&format!("{error:#}"))))
}

fn read_wanted(mut request: Request, wanted: &Wanted) -> Result<Input> {
    let mut picker = Picker::new(wanted.clone());
    if let Some(lists) = request.cluster.take() {
        picker = files::read_lists("the cluster", &lists, picker)?;
    }
    picker = files::read(&request.paths, picker)?;
    let mut objects = picker.take_objects();
    let mut original = None;
    if let Some(path) = &request.original {
        picker = files::read(std::slice::from_ref(path), picker)?;
        let mut others = picker.take_objects();
        original = Some(copies::take_original(&mut others).with_context(|| path.display().to_string())?);
        objects.extend(others);
    }
    apply(repeats::resolve(objects)?, original, &request, wanted, picker.into_warnings())
}
