use std::path::{Path, PathBuf};
use std::sync::Arc;

use anyhow::Context;
use berth_scheduler::Mode;
use berth_scheduler::text::printable;
use berth_simulator::input::Manifest;
use berth_simulator::{Comparison, Report, print};

use super::files::{exit_error, read};
use super::format::Format;
use crate::bad_input::BadInput;
use crate::config::Config;
use crate::plugin_args::PluginArgs;
use crate::plugins::{Loaded, Loader};

#[derive(clap::Args)]
pub struct Args {
    /// Manifests or `kubectl get -o yaml|json` output: files, directories, or - for standard input
    #[arg(required = true, value_name = "FILE")]
    files: Vec<PathBuf>,
    #[command(flatten)]
    plugins: PluginArgs,
    /// Show each node's verdict and scores
    #[arg(long)]
    explain: bool,
    /// Run again with this config instead, and list the pods that would move
    #[arg(long, value_name = "FILE", conflicts_with = "explain")]
    compare: Option<PathBuf>,
    #[arg(short, long, value_enum, default_value_t)]
    output: Format,
}

pub fn main(args: &Args) -> anyhow::Result<()> {
    let (mut loader, loaded) = args.plugins.load()?;
    if let Some(file) = &args.compare {
        let other = load_other(&mut loader, file).context(BadInput)?;
        let manifests = read(&args.files, &[&loaded, &other])?;
        let before = simulate(&loaded, &manifests, false)?;
        let after = simulate(&other, &manifests, false)?;
        let comparison = Comparison::new(before, after);
        return args.output.print(&comparison, |out| print::comparison(out, &comparison));
    }
    let manifests = read(&args.files, &[&loaded])?;
    let report = simulate(&loaded, &manifests, args.explain)?;
    args.output.print(&report, |out| print::report(out, &report))
}

fn load_other(loader: &mut Loader, file: &Path) -> anyhow::Result<Loaded> {
    let config = Config::load(Some(file), &[])?;
    for warning in &config.warnings {
        tracing::warn!("{}", printable(warning, 4096));
    }
    loader.load(config)
}

fn simulate(loaded: &Loaded, manifests: &[Manifest], explain: bool) -> anyhow::Result<Report> {
    let scheduler = loaded.scheduler(Mode::Simulate { explain }, Arc::default())?;
    berth_simulator::simulate(scheduler, manifests, explain).map_err(exit_error)
}
