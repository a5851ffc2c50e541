//! Which kubeconfig files count, and merging them.
//!
//! The rules are kubectl's, with one exception. Where the files are empty or `$KUBECONFIG` names only missing
//! ones, kubectl goes on to the pod's service account. That may lead to another cluster, so here it is an error.

use std::ffi::OsStr;
use std::fmt;
use std::io::ErrorKind;
use std::path::{Path, PathBuf};

use anyhow::{Context, ensure};
use berth_objects::text::printable;
use kube::config::Kubeconfig;

/// The files that make up one kubeconfig. There is at least one, and the first to set a value wins.
#[derive(Clone)]
pub struct KubeconfigFiles(Vec<PathBuf>);

impl KubeconfigFiles {
    /// The file that is `named`, or else the files of `$KUBECONFIG`, or else `~/.kube/config`.
    /// `None` means that the user has given no kubeconfig at all.
    pub fn find(named: Option<&Path>) -> anyhow::Result<Option<Self>> {
        if let Some(path) = named {
            return Ok(Some(Self(vec![path.into()])));
        }
        if let Some(list) = std::env::var_os("KUBECONFIG").filter(|list| !list.is_empty()) {
            return Self::of_list(&list).map(Some);
        }
        let in_home = std::env::home_dir().map(|home| home.join(".kube/config"));
        Ok(in_home.filter(|path| !is_missing(path)).map(|path| Self(vec![path])))
    }

    fn of_list(list: &OsStr) -> anyhow::Result<Self> {
        let paths = std::env::split_paths(list).filter(|path| !path.as_os_str().is_empty());
        let (missing, present): (Vec<_>, Vec<_>) = paths.partition(|path| is_missing(path));
        ensure!(!present.is_empty(), "$KUBECONFIG is {list:?}, which names no file that exists");
        for path in missing {
            tracing::warn!("$KUBECONFIG: {} is missing, and is skipped", printable(&path.to_string_lossy(), 4096));
        }
        Ok(Self(present))
    }

    pub fn read(&self) -> anyhow::Result<Kubeconfig> {
        let mut merged = Kubeconfig::default();
        for path in &self.0 {
            let name = || format!("kubeconfig {}", path.display());
            let mut next = Kubeconfig::read_from(path).with_context(name)?;
            // kubectl writes `current-context: ""` to a file that sets none.
            next.current_context.take_if(|context| context.is_empty());
            merged = merged.merge(next).with_context(name)?;
        }
        Ok(merged)
    }

    pub fn has_pipe(&self) -> bool {
        self.0.iter().any(|path| is_pipe(path))
    }
}

impl fmt::Display for KubeconfigFiles {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let names = Vec::from_iter(self.0.iter().map(|path| path.to_string_lossy()));
        write!(f, "kubeconfig {}", names.join(":"))
    }
}

/// A broken link, or a path that may not be searched, is not missing: reading it gives the error.
fn is_missing(path: &Path) -> bool {
    path.symlink_metadata().is_err_and(|error| matches!(error.kind(), ErrorKind::NotFound | ErrorKind::NotADirectory))
}

pub fn is_pipe(path: &Path) -> bool {
    path.exists() && !path.is_file()
}
