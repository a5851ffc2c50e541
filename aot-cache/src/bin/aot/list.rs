use std::io::{self, Write};

use berth_aot_cache::{Cache, Damage, compiler_version};

use crate::text::printable;

pub fn run(cache: &Cache) -> anyhow::Result<()> {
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
    let shipped = Cache::shipped().map(|shipped| shipped.entries()).transpose()?;
    for entry in cache.entries()?.into_iter().chain(shipped.unwrap_or_default()) {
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
