//! One label filter in Rust, in Go and as a rule.

use anyhow::{Result, ensure};
use berth_benches::objects::Size::Realistic;
use berth_benches::{Pass, World};
use serde_json::json;

use crate::bench::Bench;
use crate::report::Target::AtMost;
use crate::sizes::NODES;
use crate::timer::timed;

pub const GO_FILTER: &str = "test-plugins/bench-label-filter-go.wasm";
const RULE: &str = "node.metadata.labels['topology.kubernetes.io/zone'] != 'west-1a'";

fn passed(pass: &Pass) -> Vec<bool> {
    pass.outcome().verdicts.iter().map(|(code, _)| *code == 0).collect()
}

pub fn measure(bench: &mut Bench) -> Result<()> {
    let world = World::new(Realistic, NODES, &[])?.with_documents(Realistic)?;
    let rules = json!({"filter": [{"expression": RULE, "message": "wrong zone"}]}).to_string();
    let mut rust = Pass::of(&bench.products, "test-plugins/bench-label-filter.wasm", "")?;
    for (name, file, config, limit) in [("Go", GO_FILTER, "", 10.0), ("rules", "plugins/rules.wasm", &rules, 20.0)] {
        let mut other = Pass::of(&bench.products, file, config)?;
        let [floor, time] = bench.timer.compare([
            (&format!("label filter against {name}/Rust"), &mut || timed(|| rust.cycle(&world, false))),
            (&format!("label filter/{name}"), &mut || timed(|| other.cycle(&world, false))),
        ])?;
        ensure!(passed(&rust) == passed(&other) && passed(&rust).contains(&false), "Rust and {name} disagree");
        bench.report.ratio(&format!("A label filter in {name} / in Rust"), time, floor, Some(AtMost(limit)));
    }
    Ok(())
}
