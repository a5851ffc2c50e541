use std::io::{self, BufWriter, Write};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use anyhow::Context;
use berth_objects::NodeSelector;
use berth_scheduler::text::printable;
use berth_scheduler::{Mode, moves};
use berth_simulator::input::{Input, Request};
use berth_simulator::{Changes, Comparison, Explained, NewNodes, Options, Report, html, print};

use super::files::{exit_error, read};
use super::format::Format;
use super::live;
use super::progress::Progress;
use crate::bad_input::{BadInput, Unplaced};
use crate::config::Config;
use crate::plugin_args::{PluginArgs, name_of};
use crate::plugins::{Loaded, Loader};

const MAX_VERDICTS: usize = 2_000_000;
/// A page with so many has about 50 MB.
const MAX_VERDICTS_ON_A_PAGE: usize = 250_000;

#[derive(clap::Args)]
#[command(group = clap::ArgGroup::new("plan").multiple(true))]
pub struct Args {
    /// Manifests or `kubectl get -o yaml|json` output: files, directories, or - for standard input
    #[arg(required_unless_present = "kubeconfig", value_name = "FILE")]
    files: Vec<PathBuf>,
    /// Read this cluster, and add the files to it. Nothing is written to it
    #[arg(long, value_name = "FILE")]
    kubeconfig: Option<PathBuf>,
    #[command(flatten)]
    plugins: PluginArgs,
    /// Remove the nodes with these labels, and place their pods again
    #[arg(long, value_name = "SELECTOR")]
    remove_nodes: Option<NodeSelector>,
    /// Add this many copies of the node that --like names, with its DaemonSet pods
    #[arg(long, value_name = "N", requires = "like")]
    add_nodes: Option<usize>,
    /// The node that --add-nodes copies
    #[arg(long, value_name = "NODE", requires = "add_nodes")]
    like: Option<String>,
    /// Place every pod again, except DaemonSet and static pods
    #[arg(long)]
    repack: bool,
    /// Plan the moves that free the most CPU in whole nodes, with the fewest moves
    #[arg(long, group = "plan", conflicts_with = "replay")]
    consolidate: bool,
    /// Plan the fewest moves that let the pending pods and gangs be placed
    #[arg(long, group = "plan", conflicts_with = "replay")]
    make_room: bool,
    /// Move at most this many pods
    #[arg(long, value_name = "N", requires = "plan")]
    max_moves: Option<usize>,
    /// Leave this much of each node's CPU and memory free when moving pods to it
    #[arg(long, value_name = "PERCENT", requires = "plan", value_parser = clap::value_parser!(u32).range(..=99))]
    headroom: Option<u32>,
    /// Move pods only between the nodes with these labels
    #[arg(long, value_name = "SELECTOR", requires = "plan")]
    move_nodes: Option<NodeSelector>,
    /// Move only the pods of these namespaces
    #[arg(long, value_name = "A,B", value_delimiter = ',', requires = "plan")]
    move_namespaces: Vec<String>,
    /// Also move jobs, which lose their work
    #[arg(long, requires = "plan")]
    move_jobs: bool,
    /// Count how many more copies of this pod, or of this workload's pod, fit
    #[arg(long, value_name = "FILE")]
    fit: Option<PathBuf>,
    /// Let pods arrive at their creationTimestamp, and run for as long as they did, or may
    #[arg(long)]
    replay: bool,
    /// Show each node's verdict and scores
    #[arg(long)]
    explain: bool,
    /// As --explain, for these pods alone
    #[arg(long, value_name = "[NAMESPACE/]NAME", value_delimiter = ',')]
    explain_pod: Vec<String>,
    /// Run again with this config instead, and list the pods that would move
    #[arg(long, value_name = "FILE", conflicts_with_all = ["explain", "explain_pod"])]
    compare: Option<PathBuf>,
    /// Exit with status 3 if any pod is not placed, or a workload's kind is unknown
    #[arg(long)]
    fail_on_unplaced: bool,
    #[arg(short, long, value_enum, default_value = "table")]
    output: Output,
}

#[derive(Clone, Copy, PartialEq, clap::ValueEnum)]
enum Output {
    Table,
    Json,
    Html,
}

/// What the files and any live cluster hold.
struct Scenario {
    input: Input,
    kubernetes_minor: Option<u32>,
}

impl Args {
    fn options(&self, kubernetes_minor: Option<u32>) -> Options {
        let new_nodes = self.add_nodes.zip(self.like.clone()).map(|(count, like)| NewNodes { count, like });
        Options {
            explained: self.explained(),
            replay: self.replay,
            changes: Changes { removed_nodes: self.remove_nodes.clone(), new_nodes, repacks: self.repack },
            moves: self.plans().then(|| self.moves()),
            maps_nodes: self.output == Output::Html,
            kubernetes_minor,
        }
    }

    fn explained(&self) -> Option<Explained> {
        let max_verdicts = if self.output == Output::Html { MAX_VERDICTS_ON_A_PAGE } else { MAX_VERDICTS };
        (self.explain || !self.explain_pod.is_empty())
            .then(|| Explained { pods: self.explain_pod.clone(), max_verdicts })
    }

    fn plans(&self) -> bool {
        self.consolidate || self.make_room
    }

    fn moves(&self) -> moves::Request {
        let limits = moves::Limits {
            max_moves: self.max_moves,
            headroom_percent: self.headroom.unwrap_or(0),
            nodes: self.move_nodes.clone(),
            namespaces: self.move_namespaces.clone(),
            moves_jobs: self.move_jobs,
            ..moves::Limits::default()
        };
        moves::Request { makes_room: self.make_room, consolidates: self.consolidate, limits }
    }

    fn read(&self, configs: &[&Loaded]) -> anyhow::Result<Scenario> {
        let progress = Progress::start("reading");
        let cluster = self.kubeconfig.as_deref().map(|kubeconfig| live::list(kubeconfig, configs)).transpose()?;
        let kubernetes_minor = cluster.as_ref().and_then(|cluster| cluster.kubernetes_minor);
        let (cluster, unlisted) = cluster.map(|cluster| (cluster.lists, cluster.unlisted)).unzip();
        let unlisted = unlisted.unwrap_or_default();
        let request = Request {
            cluster,
            unlisted,
            paths: self.files.clone(),
            original: self.fit.clone(),
            is_replay: self.replay,
        };
        Ok(Scenario { input: read(request, configs, progress)?, kubernetes_minor })
    }

    fn simulate(&self, loaded: &Loaded, scenario: &Scenario) -> anyhow::Result<Report> {
        let scheduler = loaded.scheduler(Mode::Simulate { explain: self.explained().is_some() }, Arc::default())?;
        let progress = Progress::start("placing");
        let options = self.options(scenario.kubernetes_minor);
        berth_simulator::simulate(scheduler, &scenario.input, &options, &|| progress.count_pod()).map_err(exit_error)
    }

    fn heading(&self) -> html::Heading {
        let cluster = self.kubeconfig.iter().map(|_| "a live cluster".into());
        html::Heading {
            question: self.options(None).question(self.fit.as_deref().map(name_of).as_deref()),
            files: cluster.chain(self.files.iter().map(|file| name_of(file))).collect(),
            configs: [self.plugins.describe()].into_iter().chain(self.compare.as_deref().map(name_of)).collect(),
        }
    }

    /// `first` is the report with the first config, if `report` is that with the other.
    fn print(&self, report: &Report, first: Option<&Report>) -> anyhow::Result<()> {
        let format = match self.output {
            Output::Table => Format::Table,
            Output::Json => Format::Json,
            Output::Html => {
                let mut out = BufWriter::new(io::stdout().lock());
                html::page(&mut out, &self.heading(), report, first)?;
                return Ok(out.flush()?);
            }
        };
        match first.map(|first| Comparison::new(first, report)) {
            Some(comparison) => format.print(&comparison, |out| print::comparison(out, &comparison)),
            None => format.print(report, |out| print::report(out, report)),
        }
    }
}

pub fn main(args: &Args) -> anyhow::Result<()> {
    let (mut loader, mut loaded) = args.plugins.load_patiently()?;
    let mut other = args.compare.as_deref().map(|file| load_other(&mut loader, file).context(BadInput)).transpose()?;
    for loaded in [&mut loaded].into_iter().chain(&mut other) {
        loaded.configuration.is_for_plans = args.plans();
    }
    let scenario = args.read(&Vec::from_iter([&loaded].into_iter().chain(&other)))?;
    let mut report = args.simulate(&loaded, &scenario)?;
    let mut first = None;
    if let Some(other) = &other {
        first = Some(std::mem::replace(&mut report, args.simulate(other, &scenario)?));
    }
    let printed = args.print(&report, first.as_ref());
    // A reader that has gone must not hide the verdict.
    match (report.summary.unplaced, report.summary.workloads_without_pods.len()) {
        _ if !args.fail_on_unplaced => printed,
        (0, 0) => printed,
        (0, workloads) => Err(Unplaced::Workloads(workloads).into()),
        (pods, _) => Err(Unplaced::Pods(pods).into()),
    }
}

fn load_other(loader: &mut Loader, file: &Path) -> anyhow::Result<Loaded> {
    let config = Config::load(Some(file), &[])?;
    for warning in &config.warnings {
        tracing::warn!("{}", printable(warning, 4096));
    }
    loader.load(config)
}
