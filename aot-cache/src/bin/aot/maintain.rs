//! `list`, `verify` and `prune`.

use std::io::{self, Write};
use std::time::Duration;

use anyhow::{Context, ensure};
use berth_aot_cache::{Cache, Damage, Entry, compiler_version};

use crate::printable;

#[derive(clap::Args)]
pub struct PruneArgs {
    /// Also remove artifacts compiled longer ago than this, such as 30d
    #[arg(long, value_parser = humantime::parse_duration, value_name = "AGE")]
    older_than: Option<Duration>,
    /// Remove every artifact
    #[arg(long)]
    all: bool,
    /// Only say what would be removed
    #[arg(long)]
    dry_run: bool,
}

fn path(entry: &Entry) -> String {
    printable(&entry.path.to_string_lossy())
}

pub fn list(cache: &Cache) -> anyhow::Result<()> {
    let row = |[name, module, cpu, size, state]: [&str; 5]| {
        writeln!(
            io::stdout(),
            "{:24} {:12.12} {:10} {size:>9} {state}",
            printable(name),
            printable(module),
            printable(cpu)
        )
    };
    row(["NAME", "MODULE", "CPU", "SIZE", "STATE"])?;
    for entry in cache.entries()? {
        let size = format!("{} KiB", entry.bytes.div_ceil(1024));
        match &entry.header {
            Ok(header) => {
                let state = if header.compiler == compiler_version() { "ok" } else { "other compiler" };
                row([&header.name, &header.module, &header.cpu, &size, state])?;
            }
            Err(Damage::Unfinished) => {}
            Err(damage) => {
                let file = entry.path.file_name().unwrap_or_default().to_string_lossy();
                row(["-", &file, "-", &size, &format!("damaged: {damage}")])?;
            }
        }
    }
    Ok(())
}

pub fn verify(cache: &Cache) -> anyhow::Result<()> {
    if !cache.directory().exists() {
        eprintln!("aot: the cache {} does not exist", printable(&cache.directory().to_string_lossy()));
    }
    let (mut sound, mut damaged) = (0, 0);
    for entry in cache.entries()? {
        match &entry.header {
            Ok(_) => sound += 1,
            Err(Damage::Unfinished) => {}
            Err(damage) => {
                damaged += 1;
                writeln!(io::stdout(), "{}: {damage}", path(&entry))?;
            }
        }
    }
    writeln!(io::stdout(), "{sound} sound, {damaged} damaged")?;
    ensure!(damaged == 0, "damaged artifacts are never loaded; `aot prune` removes them");
    Ok(())
}

pub fn prune(args: &PruneArgs, cache: &Cache) -> anyhow::Result<()> {
    let (mut count, mut bytes) = (0, 0);
    let verb = if args.dry_run { "would remove" } else { "removed" };
    for entry in cache.entries()? {
        let age = entry.modified.elapsed().unwrap_or_default();
        let unwanted = match &entry.header {
            Ok(header) => {
                args.all || header.compiler != compiler_version() || args.older_than.is_some_and(|old| age > old)
            }
            // Another process may still be writing it.
            Err(Damage::Unfinished) => age > Duration::from_secs(3600),
            Err(_) => true,
        };
        if unwanted {
            match if args.dry_run { Ok(()) } else { std::fs::remove_file(&entry.path) } {
                Err(error) if error.kind() == io::ErrorKind::NotFound => continue,
                removed => removed.with_context(|| path(&entry))?,
            }
            (count, bytes) = (count + 1, bytes + entry.bytes);
            writeln!(io::stdout(), "{verb} {}", path(&entry))?;
        }
    }
    Ok(writeln!(io::stdout(), "{verb} {count} files, {} KiB", bytes.div_ceil(1024))?)
}
