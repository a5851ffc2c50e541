//! `make bench-cluster`. The method is in `docs/performance.md`.

mod contender;
mod measure;
mod report;
mod workload;

use std::path::PathBuf;

use berth_tests::ControlPlane;
use clap::Parser;

use self::contender::Contender;
use self::report::{Row, Scenario};

/// Drains a backlog on a real control plane with Berth and with kube-scheduler.
#[derive(Parser)]
struct Args {
    #[arg(long, default_value_t = 5000)]
    nodes: usize,
    /// The pods that each scheduler places
    #[arg(long, default_value_t = 2000)]
    backlog: usize,
    /// The pods already bound in the second scenario; 0 leaves it out
    #[arg(long, default_value_t = 50_000)]
    bound: usize,
    /// Run only these [default: all]
    #[arg(long, value_delimiter = ',')]
    only: Vec<Contender>,
    /// Where to write the results as JSON
    #[arg(long)]
    json: Option<PathBuf>,
}

fn main() {
    use Contender::{Berth, Extender, IdleExtender, StockAllNodes, StockSampling};
    let args = Args::parse();
    let plane = ControlPlane::start();
    eprintln!("creating {} nodes", args.nodes);
    plane.api.create_all(&Vec::from_iter((0..args.nodes).map(workload::node)));

    let mut rows = Vec::new();
    for (scenario, contenders) in [
        (Scenario::Plain, &[Berth, StockSampling, StockAllNodes, IdleExtender, Extender][..]),
        (Scenario::Constrained, &[Berth, StockSampling, StockAllNodes]),
    ] {
        if scenario == Scenario::Constrained {
            if args.bound == 0 {
                break;
            }
            eprintln!("creating {} bound pods", args.bound);
            for first in (0..args.bound).step_by(5000) {
                let numbers = first..args.bound.min(first + 5000);
                plane.api.create_all(&Vec::from_iter(numbers.map(|number| workload::bound_pod(number, args.nodes))));
            }
        }
        for &contender in contenders.iter().filter(|it| args.only.is_empty() || args.only.contains(it)) {
            let name = contender.scheduler_name();
            let backlog = Vec::from_iter((0..args.backlog).map(|number| workload::pending_pod(number, name, scenario)));
            let row = Row { scenario, contender, figures: measure::drain(&plane, contender, &backlog) };
            eprintln!("{row}");
            rows.push(row);
        }
    }
    report::print(&rows);
    if let Some(path) = args.json {
        let sizes = serde_json::json!({"nodes": args.nodes, "backlog": args.backlog, "bound": args.bound});
        std::fs::write(path, format!("{:#}\n", serde_json::json!({"sizes": sizes, "runs": rows}))).unwrap();
    }
}
