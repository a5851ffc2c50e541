use std::io::{self, Write};
use std::path::PathBuf;

use berth_abi::declaration::EVICT_ANY_PRIORITY;
use berth_aot_cache::Cache;
use berth_module::Abi;

use crate::input::read_module;
use crate::text::printable_path;

#[derive(clap::Args)]
pub struct Args {
    #[arg(required = true, value_name = "PLUGIN.wasm")]
    plugins: Vec<PathBuf>,
}

fn list(items: impl Iterator<Item = impl ToString>) -> String {
    let items: Vec<_> = items.map(|item| item.to_string()).collect();
    if items.is_empty() { "none".into() } else { items.join(", ") }
}

pub fn run(args: &Args, cache: &Cache) -> anyhow::Result<()> {
    let out = &mut io::stdout();
    for path in &args.plugins {
        let module = read_module(path)?;
        let declaration = module.declaration();
        let abi = match module.abi() {
            Abi::Berth => format!("berth {}", declaration.abi),
            Abi::Protobuf => "kube-scheduler-wasm-extension".into(),
        };
        let reads =
            declaration.reads.iter().map(|read| format!("{} {} ({})", read.api_version, read.kind, read.resource));
        let writes = declaration.writes.iter().map(|kind| format!("{} {} (status)", kind.api_version, kind.kind));
        let events = declaration.events;
        let cached = cache.best(module.digest()).map(|artifact| format!("compiled for {}", artifact.header().cpu));
        writeln!(out, "{}", printable_path(path))?;
        for (field, value) in [
            ("sha256", module.digest().into()),
            ("size", format!("{} bytes", module.bytes().len())),
            ("ABI", abi),
            ("hooks", list(declaration.hooks.iter())),
            ("reads", list(reads)),
            ("writes", list(writes)),
            ("events", if events.is_all() { "all".into() } else { list(events.iter_names().map(|(name, _)| name)) }),
            ("grants", list(declaration.evicts_any_priority.then_some(EVICT_ANY_PRIORITY).into_iter())),
            ("cache", cached.unwrap_or_else(|| "not compiled".into())),
        ] {
            writeln!(out, "  {field:8}{value}")?;
        }
    }
    Ok(())
}
