//! What the commands that take files share.

use std::path::PathBuf;

use anyhow::Context;
use berth_scheduler::text::printable;
use berth_simulator::Error;
use berth_simulator::input::{self, Input, Manifest, Request};

use super::progress::Progress;

use crate::bad_input::BadInput;
use crate::plugins::Loaded;

/// The objects in `files` that any of these configs reads.
pub fn read_files(files: &[PathBuf], configs: &[&Loaded]) -> anyhow::Result<Vec<Manifest>> {
    let request = Request { paths: files.to_vec(), ..Request::default() };
    Ok(read(request, configs, Progress::start("reading"))?.manifests)
}

/// `progress` ends before any warning is shown.
pub(super) fn read(request: Request, configs: &[&Loaded], progress: Progress) -> anyhow::Result<Input> {
    let watched = Vec::from_iter(configs.iter().map(|loaded| loaded.configuration.watched_kinds()));
    let is_watched =
        move |api_version: &str, kind: &str| watched.iter().any(|kinds| kinds.find(api_version, kind).is_some());
    let input = input::read(request, is_watched).context(BadInput)?;
    drop(progress);
    for warning in &input.warnings {
        tracing::warn!("{}", printable(warning, 4096));
    }
    Ok(input)
}

/// Marks the simulator's error for the right exit status.
pub fn exit_error(error: Error) -> anyhow::Error {
    match error {
        Error::BadInput(error) => error.context(BadInput),
        Error::Failed(error) => error,
    }
}
