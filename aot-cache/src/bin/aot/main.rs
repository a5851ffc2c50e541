//! `aot`: compiles plugins ahead of time, and looks after the cache.

mod compile;
mod input;
mod inspect;
mod list;
mod prune;
mod text;
mod verify;

use std::io::{self, Write};
use std::path::PathBuf;
use std::process::ExitCode;

use berth_aot_cache::Cache;
use clap::{CommandFactory, Parser, Subcommand};

use crate::input::BadInput;
use crate::text::printable;

const VERSION: &str = git_version::git_version!(
    args = ["--always", "--abbrev=12", "--exclude=*"],
    prefix = concat!(env!("CARGO_PKG_VERSION"), " ("),
    suffix = ")",
    fallback = concat!(env!("CARGO_PKG_VERSION"), " (unknown commit)"),
);

/// Compiles Berth plugins ahead of time, and looks after the cache.
#[derive(Parser)]
#[command(name = "aot", version = VERSION)]
struct Cli {
    /// The artifact cache [default: ~/.cache/berth]
    #[arg(long, global = true, env = "BERTH_CACHE_DIR", value_name = "DIR")]
    cache_dir: Option<PathBuf>,
    #[command(subcommand)]
    command: Command,
}

#[derive(Subcommand)]
enum Command {
    /// Compile plugins into the cache
    Compile(compile::Args),
    /// Show a plugin's ABI, hooks, declared reads and cache state
    Inspect(inspect::Args),
    /// List the cache's artifacts
    List,
    /// Check every artifact; fail if any is damaged
    Verify,
    /// Remove damaged artifacts and downloads, and artifacts of other compiler versions
    Prune(prune::Args),
    /// Print a shell's completion script
    Completions { shell: clap_complete::Shell },
}

fn run(cli: Cli) -> anyhow::Result<()> {
    let cache = || Cache::open(cli.cache_dir.as_deref());
    match cli.command {
        Command::Compile(args) => compile::run(&args, &cache()?),
        Command::Inspect(args) => inspect::run(&args, &cache()?),
        Command::List => list::run(&cache()?),
        Command::Verify => verify::run(&cache()?),
        Command::Prune(args) => prune::run(&args, &cache()?),
        Command::Completions { shell } => {
            let mut script = Vec::new();
            clap_complete::generate(shell, &mut Cli::command(), "aot", &mut script);
            Ok(io::stdout().write_all(&script)?)
        }
    }
}

fn main() -> ExitCode {
    let Err(error) = run(Cli::parse()) else { return ExitCode::SUCCESS };
    // As in `aot list | head`.
    if error.downcast_ref::<io::Error>().is_some_and(|error| error.kind() == io::ErrorKind::BrokenPipe) {
        return ExitCode::SUCCESS;
    }
    eprintln!("aot: {}", printable(&format!("{error:#}")));
    ExitCode::from(if error.is::<BadInput>() { 2 } else { 1 })
}
