//! `make bench-cluster`. The method is in `docs/internals/benchmarks.md`.

mod arrivals;
mod backlog;
mod build;
mod claims;
mod contender;
mod crossing;
mod drain;
mod full_nodes;
mod gangs;
mod guard;
mod loading;
mod metrics;
mod preemption;
mod report;
mod site;
mod targets;
mod usage;
mod workload;

use std::path::PathBuf;

use berth_benches::load::Feature;
use berth_tests::{ControlPlane, json};
use clap::{Parser, ValueEnum};

use self::build::Build;
use self::contender::Contender::{self, Berth, Extender, IdleExtender, StockAllNodes, StockDefaultQps, StockSampling};
use self::report::{Figures, Row, Scenario};
use self::workload::Constraints;

/// Compares Berth with kube-scheduler on a real control plane.
#[derive(Parser)]
struct Args {
    /// What to measure [default: everything]
    scenarios: Vec<Scenario>,
    /// The nodes of `plain`, `arrivals`, `constrained` and `preemption`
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
    /// How many of the 45 pairs `crossing` measures, at about a minute each, before all features at once
    #[arg(long, default_value_t = 5)]
    pairs: usize,
    /// The one combination that `crossing` measures instead
    #[arg(long, value_delimiter = ',', conflicts_with = "pairs")]
    features: Vec<Feature>,
    /// It picks those pairs, and changes the shapes in `gangs` and `crossing`
    #[arg(long, default_value_t = 1)]
    seed: u64,
    /// The `dist` folder of release 0.1.0, with which `gangs` is then compared
    #[arg(long)]
    baseline: Option<PathBuf>,
    /// Where to write the results as JSON
    #[arg(long)]
    json: Option<PathBuf>,
}

impl Args {
    fn includes(&self, scenario: Scenario) -> bool {
        self.scenarios.is_empty() || self.scenarios.contains(&scenario)
    }

    fn combinations(&self) -> Vec<Vec<Feature>> {
        if self.features.is_empty() {
            crossing::some_combinations(self.pairs, self.seed)
        } else {
            vec![self.features.clone()]
        }
    }

    fn contenders(&self, scenario: Scenario) -> Vec<Contender> {
        let mut contenders = match scenario {
            _ if !self.includes(scenario) => vec![],
            Scenario::Gangs | Scenario::Crossing => vec![],
            Scenario::Constrained if self.bound == 0 => vec![],
            Scenario::Plain => vec![Berth, StockSampling, StockAllNodes, IdleExtender, Extender],
            Scenario::Arrivals | Scenario::Constrained => vec![Berth, StockSampling, StockAllNodes],
            Scenario::Full | Scenario::Preemption | Scenario::Claims | Scenario::Loading => vec![Berth, StockSampling],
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
            Scenario::Loading => loading::create(&plane.api),
            Scenario::Gangs | Scenario::Crossing => unreachable!("these have no contenders"),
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
            Scenario::Loading => loading::measure(plane, contender),
            Scenario::Gangs | Scenario::Crossing => unreachable!("these have no contenders"),
        }
    }
}

fn main() {
    let args = Args::parse();
    let baseline = args.baseline.as_deref().map(Build::at);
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
    if args.includes(Scenario::Gangs) {
        gangs::measure(baseline.as_ref(), args.seed);
    }
    if args.includes(Scenario::Crossing) {
        crossing::measure(&args.combinations(), args.seed);
    }
    if let Some(path) = args.json {
        let sizes = json!({"nodes": args.nodes, "backlog": args.backlog, "bound": args.bound});
        std::fs::write(path, format!("{:#}\n", json!({"sizes": sizes, "runs": rows}))).unwrap();
    }
}
