//! Telling that a file has changed. Files are polled, because a ConfigMap changes by a swap of a
//! symlink higher up, which file notifications do not follow.

use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

/// A file's stamp differs once the file has been written or replaced.
#[derive(Clone, PartialEq, Eq)]
pub enum Stamp {
    Missing,
    Present { inode: u64, size: u64, modified: i64, changed: i64, changed_nanos: i64 },
}

fn stamp(path: &Path) -> Stamp {
    let Ok(file) = path.metadata() else { return Stamp::Missing };
    Stamp::Present {
        inode: file.ino(),
        size: file.size(),
        modified: file.mtime(),
        changed: file.ctime(),
        changed_nanos: file.ctime_nsec(),
    }
}

pub fn stamps(files: &[PathBuf]) -> Vec<Stamp> {
    files.iter().map(|path| stamp(path)).collect()
}

/// A pipe, as from a shell's process substitution, can be read only once, and opening it again blocks.
pub fn find_pipe(files: &[PathBuf]) -> Option<&PathBuf> {
    files.iter().find(|file| file.exists() && !file.is_file())
}
