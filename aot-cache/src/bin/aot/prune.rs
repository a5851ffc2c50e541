use std::io::{self, Write};
use std::path::PathBuf;
use std::time::{Duration, SystemTime};

use anyhow::Context;
use berth_aot_cache::{Cache, Damage, compiler_version};

use crate::text::printable_path;

/// Another process may still be writing an unfinished file that is younger than this.
const ABANDONED_AFTER: Duration = Duration::from_secs(3600);

#[derive(clap::Args)]
pub struct Args {
    /// Also remove artifacts and downloads stored longer ago than this, such as 30d
    #[arg(long, value_parser = humantime::parse_duration, value_name = "AGE")]
    older_than: Option<Duration>,
    /// Remove every artifact and download
    #[arg(long)]
    all: bool,
    /// Only say what would be removed
    #[arg(long)]
    dry_run: bool,
}

impl Args {
    /// Whether to remove a file that could still be used.
    fn selects(&self, modified: SystemTime) -> bool {
        self.all || self.older_than.is_some_and(|limit| age(modified) > limit)
    }
}

struct Unwanted {
    path: PathBuf,
    bytes: u64,
}

pub fn run(args: &Args, cache: &Cache) -> anyhow::Result<()> {
    let verb = if args.dry_run { "would remove" } else { "removed" };
    let mut count = 0;
    let mut bytes = 0;
    for file in unwanted_files(args, cache)? {
        if !args.dry_run {
            match std::fs::remove_file(&file.path) {
                Err(error) if error.kind() == io::ErrorKind::NotFound => continue,
                removed => removed.with_context(|| printable_path(&file.path))?,
            }
        }
        count += 1;
        bytes += file.bytes;
        writeln!(io::stdout(), "{verb} {}", printable_path(&file.path))?;
    }
    writeln!(io::stdout(), "{verb} {count} files, {} KiB", bytes.div_ceil(1024))?;
    Ok(())
}

fn unwanted_files(args: &Args, cache: &Cache) -> anyhow::Result<Vec<Unwanted>> {
    let mut files = Vec::new();
    for entry in cache.entries()? {
        let is_unwanted = match &entry.header {
            Ok(header) => header.compiler != compiler_version() || args.selects(entry.modified),
            Err(Damage::Unfinished) => age(entry.modified) > ABANDONED_AFTER,
            Err(_) => true,
        };
        if is_unwanted {
            files.push(Unwanted { path: entry.path, bytes: entry.bytes });
        }
    }
    for download in cache.downloads()? {
        // A sound download lets a scheduler start while its registry is down, so it goes only on request.
        if !download.is_sound || args.selects(download.modified) {
            files.push(Unwanted { path: download.path, bytes: download.bytes });
        }
    }
    Ok(files)
}

fn age(modified: SystemTime) -> Duration {
    modified.elapsed().unwrap_or_default()
}
