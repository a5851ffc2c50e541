//! `make bench-cluster`. The method is in `docs/internals/benchmarks.md`.

mod arrivals;
mod backlog;
mod claims;
mod contender;
mod drain;
mod full_nodes;
mod guard;
mod metrics;
mod preemption;
mod report;
mod targets;
mod usage;
mod workload;

use std::path::PathBuf;

use berth_tests::{ControlPlane, json};
use clap::{Parser, ValueEnum};

use self::contender::Contender::{self, Berth, Extender, IdleExtender, StockAllNodes, StockDefaultQps, StockSampling};
use self::report::{Figures, Row, Scenario};
use self::workload::Constraints;

/// Compares Berth with kube-scheduler on a real control plane.
#[derive(Parser)]
struct Args {
    /// What to measure [default: everything]
    scenarios: Vec<Scenario>,
    /// The nodes of every scenario but `full`, `claims` and `guard`
    #[arg(long, default_value_t = 5000)]
    nodes: usize,
    /// The pods that each scheduler drains
    #[arg(long, default_value_t = 2000)]
    backlog: usize,
    /// The pods already bound in `constrained`; 0 leaves it out
    #[arg(long, default_value_t = 50_000)]
    bound: usize,
    /// Run only these [default: all]
    #[arg(long, value_delimiter = ',')]
    only: Vec<Contender>,
    /// Where to write the results as JSON
    #[arg(long)]
    json: Option<PathBuf>,
}

impl Args {
    fn contenders(&self, scenario: Scenario) -> Vec<Contender> {
        let mut contenders = match scenario {
            _ if !self.scenarios.is_empty() && !self.scenarios.contains(&scenario) => vec![],
            Scenario::Constrained if self.bound == 0 => vec![],
            Scenario::Plain => vec![Berth, StockSampling, StockAllNodes, IdleExtender, Extender],
            Scenario::Arrivals | Scenario::Constrained => vec![Berth, StockSampling, StockAllNodes],
            Scenario::Full | Scenario::Preemption | Scenario::Claims => vec![Berth, StockSampling],
            Scenario::Guard => vec![Berth, StockSampling, StockDefaultQps],
        };
        contenders.retain(|contender| self.only.is_empty() || self.only.contains(contender));
        contenders
    }

    fn create_cluster(&self, scenario: Scenario) -> ControlPlane {
        let plane = ControlPlane::start();
        match scenario {
            Scenario::Plain | Scenario::Arrivals => workload::create(&plane.api, self.nodes, 0),
            Scenario::Constrained => workload::create(&plane.api, self.nodes, self.bound),
            Scenario::Full => full_nodes::create(&plane.api, backlog::NODES),
            Scenario::Preemption => full_nodes::create(&plane.api, self.nodes),
            Scenario::Claims => claims::create(&plane.api),
            Scenario::Guard => guard::create(&plane.api),
        }
        plane
    }

    fn measure(&self, scenario: Scenario, plane: &ControlPlane, contender: Contender) -> Figures {
        let drain = |constraints| {
            let pod = |number| workload::pending_pod(number, contender.scheduler_name(), constraints);
            drain::measure(plane, contender, &Vec::from_iter((0..self.backlog).map(pod)))
        };
        match scenario {
            Scenario::Plain => drain(Constraints::None),
            Scenario::Constrained => drain(Constraints::SpreadAndAntiAffinity),
            Scenario::Arrivals => arrivals::measure(plane, contender),
            Scenario::Full => backlog::measure(plane, contender),
            Scenario::Preemption => preemption::measure(plane, contender),
            Scenario::Claims => claims::measure(plane, contender),
            Scenario::Guard => guard::measure(plane, contender),
        }
    }
}

fn main() {
    let args = Args::parse();
    let mut rows = Vec::new();
    for &scenario in Scenario::value_variants() {
        let contenders = args.contenders(scenario);
        if contenders.is_empty() {
            continue;
        }
        let plane = args.create_cluster(scenario);
        for contender in contenders {
            let row = Row { scenario, contender, figures: args.measure(scenario, &plane, contender) };
            println!("{row}");
            rows.push(row);
        }
    }
    println!();
    targets::print(&rows);
    if let Some(path) = args.json {
        let sizes = json!({"nodes": args.nodes, "backlog": args.backlog, "bound": args.bound});
        std::fs::write(path, format!("{:#}\n", json!({"sizes": sizes, "runs": rows}))).unwrap();
    }
}
