//! The command line.

use std::io::{self, IsTerminal, Write};
use std::path::Path;
use std::process::ExitCode;

use anyhow::Context;
use clap::{CommandFactory, FromArgMatches, Parser, Subcommand, ValueEnum};
use rustls::crypto::CryptoProvider;
use serde_json::json;
use tracing::level_filters::LevelFilter;
use tracing_subscriber::EnvFilter;

use crate::bad_input::{BadInput, exit_status};
pub use crate::plugin_args::PluginArgs as Plugins;
use crate::{bench, check, crypto, explain, extender, kubectl, run, simulate};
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
    /// Check a config and its plugins as run would at start, with no cluster
    Check(check::Args),
    /// Say why a pod is Pending, or why it is where it is
    Explain(explain::Args),
    /// Time each hook of your plugins, in both tiers, on the cluster in some files
    Bench(bench::Args),
    /// Print a shell's completion script
    Completions { shell: clap_complete::Shell },
}

fn start_log(levels: &str, format: LogFormat, has_time: bool) -> anyhow::Result<()> {
    // kube's client logs each failed request, which Berth reports itself, with more context.
    let filter = EnvFilter::try_new(format!("warn,kube_client=off,{levels}")).context("--log").context(BadInput)?;
    let log =
        tracing_subscriber::fmt().with_env_filter(filter).with_writer(io::stderr).with_ansi(io::stderr().is_terminal());
    match format {
        LogFormat::Json => log.json().flatten_event(true).init(),
        LogFormat::Text if has_time => log.with_target(false).init(),
        LogFormat::Text => log.with_target(false).without_time().init(),
    }
    let is_known = |word: &&str| word.contains(['=', '[']) || *word == "plugin" || word.parse::<LevelFilter>().is_ok();
    for word in levels.split(',').filter(|word| !is_known(word)) {
        tracing::warn!("--log: {word:?} is taken for a target; the levels are off, error, warn, info, debug and trace");
    }
    Ok(())
}

fn dispatch(cli: &Cli) -> anyhow::Result<()> {
    let is_server = matches!(cli.command, Command::Run(_) | Command::Extender(_));
    start_log(&cli.log, cli.log_format, is_server)?;
    if is_server {
        // One live block keeps a whole huge page resident, so memory would creep up with every reload.
        let _ = rustix::thread::disable_transparent_huge_pages(true);
    }
    match &cli.command {
        Command::Simulate(args) => simulate::main(args),
        Command::Run(args) => run::main(args),
        Command::Extender(args) => extender::main(args),
        Command::Check(args) => check::main(args),
        Command::Explain(args) => explain::main(args),
        Command::Bench(args) => bench::main(args),
        Command::Completions { shell } => {
            let mut script = Vec::new();
            clap_complete::generate(*shell, &mut Cli::command(), "scheduler-shim", &mut script);
            Ok(io::stdout().write_all(&script)?)
        }
    }
}

/// Whether the reader of our output has gone, as `head` does.
fn is_broken_pipe(error: &anyhow::Error) -> bool {
    error.downcast_ref::<io::Error>().is_some_and(|error| error.kind() == io::ErrorKind::BrokenPipe)
}

/// Prints straight to standard error, because the log may be filtered or not yet started.
fn print_error(program: &str, error: &anyhow::Error, format: LogFormat) {
    let markers = usize::from(error.is::<BadInput>());
    let causes: Vec<_> = error.chain().skip(markers).map(ToString::to_string).collect();
    let message = printable(&causes.join(": "), 16 << 10);
    let line = match format {
        LogFormat::Text => format!("{program}: {message}"),
        LogFormat::Json => {
            let now = jiff::Timestamp::now();
            json!({"timestamp": now, "level": "ERROR", "message": message, "target": module_path!()}).to_string()
        }
    };
    let _ = writeln!(io::stderr(), "{line}");
}

fn exit_code(program: &str, outcome: anyhow::Result<()>, format: LogFormat) -> ExitCode {
    match outcome {
        Ok(()) => ExitCode::SUCCESS,
        Err(error) if is_broken_pipe(&error) => ExitCode::SUCCESS,
        Err(error) => {
            print_error(program, &error, format);
            ExitCode::from(exit_status(&error))
        }
    }
}

/// The whole program. `version` is what `--version` prints after the program's name.
pub fn main(version: &'static str) -> ExitCode {
    // Installing fails only if the process already has a provider.
    let _ = CryptoProvider::install_default(crypto::provider());
    if std::env::args_os().next().is_some_and(|path| Path::new(&path).ends_with(kubectl::NAME)) {
        let cli = kubectl::Cli::read(version);
        let outcome = start_log("warn", LogFormat::Text, false).and_then(|()| cli.run());
        return exit_code(kubectl::NAME, outcome, LogFormat::Text);
    }
    let matches = Cli::command().version(version).get_matches();
    let cli = Cli::from_arg_matches(&matches).unwrap_or_else(|error| error.exit());
    exit_code("scheduler-shim", dispatch(&cli), cli.log_format)
}
