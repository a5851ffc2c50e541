//! `make bench`: every serialization strategy on the same logic, and Berth's speed targets.

mod bench;
mod bind;
mod chart;
mod churn;
mod crossing;
mod cycle;
mod driver;
mod gangs;
mod gpu_trace;
mod languages;
mod large_files;
mod moves;
mod page;
mod pass;
mod preemption;
mod records;
mod repack;
mod replay;
mod replica;
mod report;
mod simulation;
mod sizes;
mod strategies;
mod timer;

use std::fs;
use std::path::{Path, PathBuf};

use anyhow::Result;
use berth_benches::load::Feature;
use berth_benches::objects::Size;
use clap::{Parser, ValueEnum};

use self::bench::Bench;

/// The scheduler's own allocator.
#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

#[derive(Clone, Copy, PartialEq, ValueEnum)]
enum Part {
    /// `simulate` on a million nodes, and on a tenth of that
    Scale,
    /// `simulate` on a dump in YAML and in JSON
    Formats,
    /// What quotas and selectors add to device claims
    Claims,
    /// Features in pairs, at two cluster sizes
    Crossing,
    /// Every strategy, tier, object size and cluster size
    Strategies,
    /// Cycles with node updates and a bind between them
    Churn,
    /// The compiled pass against native code and against protobuf
    Pass,
    /// One bind's snapshot update
    Bind,
    /// A whole scheduling cycle at two cluster sizes
    Cycle,
    /// A cycle for a further replica
    Replica,
    /// Finding victims at two cluster sizes
    Preemption,
    /// The same filters in Rust, in Go and as rules
    Languages,
    /// Placing large gangs
    Gangs,
    /// Waiting times and use, in a replay of small pods and gangs
    Replay,
    /// `simulate --repack` at two cluster sizes
    Repack,
    /// Opening the page of `simulate -o html`, at two cluster sizes
    Page,
    /// `simulate --consolidate` on fragmented clusters of four sizes
    Moves,
    /// The first decision of a large plugin with a cold cache
    Cold,
    /// `gpu-packing` on a production trace, if `--gpu-trace` is given
    GpuTrace,
}

#[derive(Parser)]
struct Args {
    /// What to measure [default: everything]
    parts: Vec<Part>,
    /// The cluster sizes of `strategies`
    #[arg(long, value_delimiter = ',', default_value = "100,1000,5000,50000", value_parser = clap::value_parser!(u32).range(1..=50_000))]
    nodes: Vec<u32>,
    /// The object sizes of `strategies`
    #[arg(long, value_delimiter = ',', default_value = "small,realistic")]
    objects: Vec<Size>,
    /// The folder with the `openb_*.csv` files of hkust-adsl/kubernetes-scheduler-simulator
    #[arg(long, value_name = "DIR", required_if_eq("parts", "gpu-trace"))]
    gpu_trace: Option<PathBuf>,
    /// How many orders of each workload `gpu-trace` averages, and how many clusters of each size `moves` does
    #[arg(long, default_value_t = 3, value_parser = clap::value_parser!(u64).range(1..))]
    seeds: u64,
    /// The one combination that `crossing` measures [default: every pair, and all at once]
    #[arg(long, value_delimiter = ',')]
    features: Vec<Feature>,
    /// It changes the shapes in `claims` and `crossing`
    #[arg(long, default_value_t = 1)]
    seed: u64,
    /// Where to write strategies.json and strategies.svg
    #[arg(long, default_value = "target/bench", value_name = "DIR")]
    out: PathBuf,
}

fn main() -> Result<()> {
    let args = Args::parse();
    fs::create_dir_all(&args.out)?;
    let mut bench = Bench::new()?;
    for part in Part::value_variants().iter().filter(|part| args.parts.is_empty() || args.parts.contains(part)) {
        match part {
            Part::Scale => large_files::measure_scale(&mut bench)?,
            Part::Formats => large_files::measure_formats(&mut bench)?,
            Part::Claims => crossing::measure_claims(&mut bench, args.seed)?,
            Part::Crossing => crossing::measure(&mut bench, &args.features, args.seed)?,
            Part::Strategies => strategies::measure(&mut bench, &args.objects, &args.nodes)?,
            Part::Churn => churn::measure(&mut bench)?,
            Part::Pass => pass::measure(&mut bench)?,
            Part::Bind => bind::measure(&mut bench)?,
            Part::Cycle => cycle::measure_growth(&mut bench)?,
            Part::Replica => replica::measure(&mut bench)?,
            Part::Preemption => preemption::measure(&mut bench)?,
            Part::Languages => languages::measure(&mut bench)?,
            Part::Gangs => gangs::measure_cost(&mut bench)?,
            Part::Replay => replay::measure(&mut bench)?,
            Part::Repack => repack::measure(&mut bench)?,
            Part::Page => page::measure(&mut bench)?,
            Part::Moves => moves::measure(&mut bench, args.seeds)?,
            Part::Cold => cycle::measure_cold_start(&mut bench)?,
            Part::GpuTrace => match &args.gpu_trace {
                Some(folder) => gpu_trace::measure(&mut bench, folder, args.seeds)?,
                None => println!("The GPU trace is left out: it needs --gpu-trace"),
            },
        }
    }
    print!("\n{}", bench.report);
    write(&args.out.join("strategies.json"), &(serde_json::to_string_pretty(&bench.report)? + "\n"))?;
    if let Some(chart) = chart::draw(&bench.report.cycles) {
        write(&args.out.join("strategies.svg"), &chart)?;
    }
    Ok(())
}

fn write(path: &Path, text: &str) -> Result<()> {
    fs::write(path, text)?;
    println!("Wrote {}", path.display());
    Ok(())
}
