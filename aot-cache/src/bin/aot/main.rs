//! `aot`: compiles plugins ahead of time, and looks after the cache.

mod compile;
mod inspect;
mod maintain;

use std::fs::File;
use std::io::{self, Read};
use std::path::{Path, PathBuf};
use std::process::ExitCode;

use anyhow::Context;
use berth_aot_cache::Cache;
use berth_module::{MAX_MODULE_BYTES, Module};
use clap::{CommandFactory, Parser, Subcommand};

/// Compiles Berth plugins ahead of time, and looks after the cache.
#[derive(Parser)]
#[command(name = "aot", version)]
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
    /// Remove damaged artifacts and those of other compiler versions
    Prune(maintain::PruneArgs),
    /// Print a shell's completion script
    Completions { shell: clap_complete::Shell },
}

/// Marks an error as the user's input, for exit status 2.
#[derive(Debug, thiserror::Error)]
#[error("{}", .0.display())]
struct BadInput(PathBuf);

/// Reads and validates a module; `-` is standard input.
fn read_module(path: &Path) -> anyhow::Result<Module> {
    let read = || {
        let source: Box<dyn Read> = if path == "-" { Box::new(io::stdin()) } else { Box::new(File::open(path)?) };
        let mut bytes = Vec::new();
        source.take(MAX_MODULE_BYTES as u64 + 1).read_to_end(&mut bytes)?;
        anyhow::Ok(Module::parse(bytes)?)
    };
    read().with_context(|| BadInput(path.into()))
}

/// Names and messages can come from a module or a file, and must not drive the terminal.
fn printable(text: &str) -> String {
    text.chars().map(|c| if c.is_control() { c.escape_default().to_string() } else { c.into() }).collect()
}

fn run(cli: Cli) -> anyhow::Result<()> {
    let cache = || Cache::open(cli.cache_dir.as_deref());
    match cli.command {
        Command::Compile(args) => compile::run(&args, &cache()?),
        Command::Inspect(args) => inspect::run(&args, &cache()?),
        Command::List => maintain::list(&cache()?),
        Command::Verify => maintain::verify(&cache()?),
        Command::Prune(args) => maintain::prune(&args, &cache()?),
        Command::Completions { shell } => {
            let mut script = Vec::new();
            clap_complete::generate(shell, &mut Cli::command(), "aot", &mut script);
            Ok(io::Write::write_all(&mut io::stdout(), &script)?)
        }
    }
}

fn main() -> ExitCode {
    match run(Cli::parse()) {
        Err(error)
            if error.downcast_ref::<io::Error>().is_none_or(|error| error.kind() != io::ErrorKind::BrokenPipe) =>
        {
            eprintln!("aot: {}", printable(&format!("{error:#}")));
            ExitCode::from(if error.is::<BadInput>() { 2 } else { 1 })
        }
        _ => ExitCode::SUCCESS,
    }
}
