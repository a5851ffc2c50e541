use std::io::{self, IsTerminal, Write};
use std::path::PathBuf;
use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::mpsc::{self, RecvTimeoutError};
use std::time::{Duration, Instant};

use anyhow::{Context, ensure};
use berth_aot_cache::{Cache, Cpu, Header, compiler_version};
use berth_module::{Module, Tier};
use rustix::process::{self, Resource, Rlimit, Signal};
use wasmer::Engine;
use wasmer::sys::{CompilerConfig, CpuFeature, Features, NativeEngineExt, Target, Triple};
use wasmer_compiler_llvm::LLVM;
use wasmer_types::CompilationProgressCallback;

use crate::input::read_module;
use crate::text::printable;

#[derive(clap::Args)]
pub struct Args {
    /// The plugins; `-` is standard input
    #[arg(required = true, value_name = "PLUGIN.wasm")]
    plugins: Vec<PathBuf>,
    /// The CPU to compile for: portable, native, or a level such as x86-64-v3
    #[arg(long, visible_alias = "target-cpu", default_value = "portable")]
    cpu: Cpu,
    /// Compile even if the cache has the artifact
    #[arg(long)]
    force: bool,
    /// Give up on a plugin after this long
    #[arg(long, default_value = "15m", value_parser = humantime::parse_duration)]
    timeout: Duration,
    /// The most memory that compiling may take, in MiB
    #[arg(long, default_value_t = 8192, value_name = "MIB")]
    memory_limit: u32,
    /// Run as the scheduler's child, for the plugin so named: at low priority, and ending with it
    #[arg(long, hide = true)]
    background: Option<String>,
}

pub fn run(args: &Args, cache: &Cache) -> anyhow::Result<()> {
    ensure!(
        compiler_version().starts_with(&format!("wasmer-{} ", wasmer_types::VERSION)),
        "this build's cache key is wrong"
    );
    if args.background.is_some() {
        process::nice(19)?;
        process::set_parent_process_death_signal(Some(Signal::KILL))?;
    }
    let limit = process::getrlimit(Resource::Data);
    let current = limit.current.unwrap_or(u64::MAX).min(u64::from(args.memory_limit) << 20);
    process::setrlimit(Resource::Data, Rlimit { current: Some(current), ..limit })?;

    // A typo in the last name should not wait for the first compilation.
    let modules = args.plugins.iter().map(|path| read_module(path)).collect::<Result<Vec<_>, _>>()?;
    for (path, module) in args.plugins.iter().zip(modules) {
        let stem = path.file_stem().unwrap_or_default().to_string_lossy();
        let name = printable(args.background.as_deref().unwrap_or(&stem));
        let cpu = args.cpu.name();
        if !args.force && cache.get(module.digest(), args.cpu).is_some() {
            writeln!(io::stdout(), "{name}: already cached for {cpu}")?;
            continue;
        }
        let started = Instant::now();
        let code = compile(&module, &name, args).with_context(|| format!("{name} could not be compiled"))?;
        let header = Header {
            module: module.digest().into(),
            name: name.clone(),
            compiler: compiler_version(),
            cpu: cpu.into(),
        };
        let stored = cache.put(&header, &code)?;
        let seconds = started.elapsed().as_secs_f32();
        writeln!(io::stdout(), "{name}: compiled for {cpu} in {seconds:.1} s, to {}", stored.display())?;
    }
    Ok(())
}

fn compile(module: &Module, name: &str, args: &Args) -> anyhow::Result<Vec<u8>> {
    let mut llvm = LLVM::new();
    // Both tiers must give the same bits. Loads stay volatile, which the poll page relies on.
    llvm.canonicalize_nans(true);
    llvm.non_volatile_memops(false);
    let cpu = args.cpu.features().map(str::parse::<CpuFeature>).collect::<Result<_, _>>()?;
    let features = Features { threads: false, extended_const: true, ..Features::new() };
    let engine = <Engine as NativeEngineExt>::new(Box::new(llvm), Target::new(Triple::host(), cpu), features);

    let _timer = exit_after(args.timeout, name.to_owned());
    let compiled = engine.new_module_with_progress(&module.prepare(Tier::Compiled)?, progress(name.to_owned()));
    if io::stderr().is_terminal() {
        eprint!("\r\x1b[K");
    }
    Ok(compiled?.serialize()?.into())
}

/// LLVM cannot be interrupted inside a function, so the whole process gives up. Dropping the sender
/// cancels the timer.
fn exit_after(timeout: Duration, name: String) -> mpsc::Sender<()> {
    let (running, finished) = mpsc::channel();
    std::thread::spawn(move || {
        if finished.recv_timeout(timeout) == Err(RecvTimeoutError::Timeout) {
            eprintln!("aot: {name} was not compiled within {}; see --timeout", humantime::format_duration(timeout));
            std::process::exit(1);
        }
    });
    running
}

/// One line that is redrawn on a terminal, or a line per quarter elsewhere.
fn progress(name: String) -> CompilationProgressCallback {
    let shown = AtomicU64::new(0);
    let terminal = io::stderr().is_terminal();
    CompilationProgressCallback::new(move |progress| {
        let done = progress.phase_step().unwrap_or(0);
        let all = progress.phase_step_count().unwrap_or(1);
        let percent = done * 100 / all.max(1);
        let step = if terminal { percent } else { percent / 25 } + 1;
        if shown.fetch_max(step, Ordering::Relaxed) < step {
            let _ = write!(io::stderr(), "{name}: compiling, {percent}%{}", if terminal { '\r' } else { '\n' });
        }
        Ok(())
    })
}
