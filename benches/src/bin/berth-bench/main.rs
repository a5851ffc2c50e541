//! `make bench`: every serialization strategy on the same logic, and Berth's speed targets.

mod chart;
mod report;
mod strategies;
mod targets;
mod timer;

use std::fs;
use std::path::PathBuf;

use anyhow::Result;
use berth_benches::Products;
use berth_benches::objects::Size;
use clap::{Parser, ValueEnum};

use self::report::Report;
use self::timer::Timer;

/// The scheduler's own allocator.
#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

#[derive(Clone, Copy, PartialEq, ValueEnum)]
enum Part {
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
    /// The first decision of a large plugin with a cold cache
    Cold,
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
    /// Where to write strategies.json and strategies.svg
    #[arg(long, default_value = "target/bench", value_name = "DIR")]
    out: PathBuf,
}

pub struct Bench {
    products: Products,
    timer: Timer,
    report: Report,
}

fn main() -> Result<()> {
    let args = Args::parse();
    fs::create_dir_all(&args.out)?;
    let mut bench = Bench { products: Products::open()?, timer: Timer::default(), report: Report::new() };
    for part in Part::value_variants().iter().filter(|part| args.parts.is_empty() || args.parts.contains(part)) {
        match part {
            Part::Strategies => bench.strategies(&args.objects, &args.nodes),
            Part::Churn => bench.churn(),
            Part::Pass => bench.pass(),
            Part::Bind => bench.bind(),
            Part::Cycle => bench.cycle(),
            Part::Cold => bench.cold(),
        }?;
    }
    print!("\n{}", bench.report);
    let json = serde_json::to_string_pretty(&bench.report)? + "\n";
    for (name, text) in [("strategies.json", Some(json)), ("strategies.svg", chart::draw(&bench.report.cycles))] {
        if let Some(text) = text {
            fs::write(args.out.join(name), text)?;
            println!("Wrote {}", args.out.join(name).display());
        }
    }
    Ok(())
}
