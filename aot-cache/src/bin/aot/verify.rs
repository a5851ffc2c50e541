use std::io::{self, Write};

use anyhow::ensure;
use berth_aot_cache::{Cache, Damage};

use crate::text::printable_path;

pub fn run(cache: &Cache) -> anyhow::Result<()> {
    if !cache.directory().exists() {
        eprintln!("aot: the cache {} does not exist", printable_path(cache.directory()));
    }
    let mut sound = 0;
    let mut damaged = 0;
    for entry in cache.entries()? {
        match &entry.header {
            Ok(_) => sound += 1,
            Err(Damage::Unfinished) => {}
            Err(damage) => {
                damaged += 1;
                writeln!(io::stdout(), "{}: {damage}", printable_path(&entry.path))?;
            }
        }
    }
    writeln!(io::stdout(), "{sound} sound, {damaged} damaged")?;
    ensure!(damaged == 0, "damaged artifacts are never loaded; `aot prune` removes them");
    Ok(())
}
