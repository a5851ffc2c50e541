use std::path::PathBuf;

use anyhow::{Context, anyhow, ensure};
use berth_engine::{Plugin, Tier};

use super::cluster::Cluster;
use super::measure::measure;
use super::report::{Report, Samples, Timing};
use crate::bad_input::BadInput;
use crate::plugin_args::PluginArgs;
use crate::plugins::Loaded;
use crate::simulate::{self, Format};

const NOT_COMPILED: &str = "this tier is missing: the cache has no artifact, and aot did not make one";

#[derive(clap::Args)]
pub struct Args {
    /// Manifests or `kubectl get -o yaml|json` output: files, directories, or - for standard input
    #[arg(required = true, value_name = "FILE")]
    files: Vec<PathBuf>,
    #[command(flatten)]
    plugins: PluginArgs,
    #[arg(short, long, value_enum, default_value_t)]
    output: Format,
}

pub fn main(args: &Args) -> anyhow::Result<()> {
    let (_loader, loaded) = args.plugins.load_compiled()?;
    let plugins = distinct_plugins(&loaded);
    if plugins.is_empty() {
        return Err(anyhow!("there is no WebAssembly plugin to time; name one with --plugin or --config"))
            .context(BadInput);
    }
    let mut cluster = Cluster::load(&loaded, simulate::read_files(&args.files, &[&loaded])?)?;

    let mut results = Vec::new();
    let mut has_failed = false;
    for plugin in plugins {
        for tier in [Tier::Compiled, Tier::Interpreted] {
            let mut samples = Samples::default();
            let mut message = None;
            if tier == Tier::Compiled && plugin.tier() != Tier::Compiled {
                message = Some(NOT_COMPILED.into());
            } else if let Err(error) = measure(plugin, tier, &mut cluster, &mut samples) {
                message = Some(format!("{error:#}"));
                has_failed = true;
            }
            let name = plugin.settings().name.clone();
            results.push(Timing { plugin: name, tier: tier.name(), hooks: samples.summarize(), message });
        }
    }
    let report = Report { nodes: cluster.nodes.len(), pods: cluster.pods.len(), results };
    args.output.print(&report, |out| report.print(out))?;
    ensure!(!has_failed, "a plugin failed, so its timings are incomplete");
    Ok(())
}

/// Profiles may share a plugin.
fn distinct_plugins(loaded: &Loaded) -> Vec<&Plugin> {
    let mut plugins: Vec<&Plugin> = Vec::new();
    for guest in loaded.guests() {
        if !plugins.iter().any(|known| std::ptr::eq(*known, &*guest.plugin)) {
            plugins.push(&guest.plugin);
        }
    }
    plugins
}
