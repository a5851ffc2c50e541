//! The command line.

use std::io::{self, IsTerminal, Write};
use std::path::PathBuf;
use std::process::ExitCode;

use anyhow::Context;
use clap::{CommandFactory, Parser, Subcommand, ValueEnum};
use rustls::crypto::CryptoProvider;
use tracing::level_filters::LevelFilter;
use tracing_subscriber::EnvFilter;

use crate::bad_input::BadInput;
use crate::config::Config;
use crate::plugins::{Loaded, Loader};
use crate::{bench, explain, extender, run, simulate};
use berth_scheduler::text::printable;

/// Berth: a Kubernetes scheduler that runs WebAssembly plugins.
#[derive(Parser)]
#[command(name = "scheduler-shim", version)]
struct Cli {
    /// How to write the log, which goes to standard error
    #[arg(long, global = true, value_enum, default_value = "text", value_name = "FORMAT")]
    log_format: LogFormat,
    /// What to log: a level, or targets and levels such as warn,plugin=debug
    #[arg(long, global = true, env = "BERTH_LOG", default_value = "info", value_name = "FILTER")]
    log: String,
    #[command(subcommand)]
    command: Command,
}

#[derive(Clone, Copy, ValueEnum)]
enum LogFormat {
    Text,
    Json,
}

#[derive(Subcommand)]
enum Command {
    /// Place the pods in some files, with no cluster
    Simulate(simulate::Args),
    /// Schedule the pods that name Berth, beside kube-scheduler
    Run(run::Args),
    /// Serve plugins to kube-scheduler as an extender
    Extender(extender::Args),
    /// Say why a pod is Pending, or why it is where it is
    Explain(explain::Args),
    /// Time each hook of your plugins, in both tiers, on the cluster in some files
    Bench(bench::Args),
    /// Print a shell's completion script
    Completions { shell: clap_complete::Shell },
}

/// The flags that say which plugins run.
#[derive(Clone, clap::Args)]
pub struct Plugins {
    /// A KubeSchedulerConfiguration, YAML or JSON
    #[arg(long, value_name = "FILE")]
    pub config: Option<PathBuf>,
    /// A plugin to add to every profile, named after the file, with weight 1; may be repeated
    #[arg(long, value_name = "PATH")]
    plugin: Vec<PathBuf>,
    /// The artifact cache [default: ~/.cache/berth]
    #[arg(long, env = "BERTH_CACHE_DIR", value_name = "DIR")]
    cache_dir: Option<PathBuf>,
}

impl Plugins {
    pub fn read_config(&self) -> anyhow::Result<Config> {
        Config::load(self.config.as_deref(), &self.plugin)
    }

    pub fn load(&self) -> anyhow::Result<(Loader, Loaded)> {
        self.load_after(|_, _| ())
    }

    /// Waits for `aot` instead of starting interpreted.
    pub fn load_compiled(&self) -> anyhow::Result<(Loader, Loaded)> {
        self.load_after(Loader::precompile)
    }

    fn load_after(&self, prepare: fn(&mut Loader, &Config)) -> anyhow::Result<(Loader, Loaded)> {
        let config = self.read_config().context(BadInput)?;
        config.warnings.iter().for_each(|warning| tracing::warn!("{}", printable(warning, 4096)));
        let mut loader = Loader::new(self.cache_dir.as_deref());
        prepare(&mut loader, &config);
        let loaded = loader.load(config).context(BadInput)?;
        Ok((loader, loaded))
    }
}

fn start_log(cli: &Cli) -> anyhow::Result<()> {
    // The client logs each failed request, which its callers report with more to say.
    let filter = EnvFilter::try_new(format!("warn,kube_client=off,{}", cli.log)).context("--log").context(BadInput)?;
    let log =
        tracing_subscriber::fmt().with_env_filter(filter).with_writer(io::stderr).with_ansi(io::stderr().is_terminal());
    match (cli.log_format, &cli.command) {
        (LogFormat::Json, _) => log.json().flatten_event(true).init(),
        (LogFormat::Text, Command::Run(_) | Command::Extender(_)) => log.with_target(false).init(),
        (LogFormat::Text, _) => log.with_target(false).without_time().init(),
    }
    let is_known = |word: &&str| word.contains(['=', '[']) || *word == "plugin" || word.parse::<LevelFilter>().is_ok();
    for word in cli.log.split(',').filter(|word| !is_known(word)) {
        tracing::warn!("--log: {word:?} is taken for a target; the levels are off, error, warn, info, debug and trace");
    }
    Ok(())
}

#[allow(deprecated, reason = "kube is built on ring too, and the alternative needs more than a C compiler")]
pub(crate) fn crypto_provider() -> CryptoProvider {
    rustls::crypto::ring::default_provider()
}

fn dispatch(cli: &Cli) -> anyhow::Result<()> {
    start_log(cli)?;
    // It fails only if one is installed already.
    let _ = CryptoProvider::install_default(crypto_provider());
    if matches!(cli.command, Command::Run(_) | Command::Extender(_)) {
        // One live block keeps a whole huge page resident, so memory would creep up with every reload.
        let _ = rustix::thread::disable_transparent_huge_pages(true);
    }
    match &cli.command {
        Command::Simulate(args) => simulate::main(args),
        Command::Run(args) => run::main(args),
        Command::Extender(args) => extender::main(args),
        Command::Explain(args) => explain::main(args),
        Command::Bench(args) => bench::main(args),
        Command::Completions { shell } => {
            let mut script = Vec::new();
            clap_complete::generate(*shell, &mut Cli::command(), "scheduler-shim", &mut script);
            Ok(io::stdout().write_all(&script)?)
        }
    }
}

/// The whole program.
pub fn main() -> ExitCode {
    let cli = Cli::parse();
    match dispatch(&cli) {
        Err(error)
            if error.downcast_ref::<io::Error>().is_none_or(|error| error.kind() != io::ErrorKind::BrokenPipe) =>
        {
            let is_bad_input = error.is::<BadInput>();
            let causes: Vec<_> = error.chain().skip(is_bad_input.into()).map(ToString::to_string).collect();
            let message = printable(&causes.join(": "), 16 << 10);
            // Not through the log, which may be filtered or not yet started.
            let line = match cli.log_format {
                LogFormat::Text => format!("scheduler-shim: {message}"),
                LogFormat::Json => {
                    let (timestamp, target) = (jiff::Timestamp::now(), module_path!());
                    serde_json::json!({"timestamp": timestamp, "level": "ERROR", "message": message, "target": target})
                        .to_string()
                }
            };
            let _ = writeln!(io::stderr(), "{line}");
            ExitCode::from(if is_bad_input { 2 } else { 1 })
        }
        _ => ExitCode::SUCCESS,
    }
}
