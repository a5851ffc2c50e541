//! The same filters in Rust, in Go and as rules.

use std::cell::RefCell;

use anyhow::{Context, Result, ensure};
use berth_benches::load::GO_FILTER;
use berth_benches::objects::Size::Realistic;
use berth_benches::{Form, Pass, Version, World, objects};
use serde_json::{Value, json};

use crate::bench::Bench;
use crate::report::Target::AtMost;
use crate::sizes::NODES;
use crate::timer::timed;

const RULE: &str = "node.metadata.labels['topology.kubernetes.io/zone'] != 'west-1a'";
const IMAGE_RULE: &str = "node.status.images.exists(it, pod.spec.containers[0].image in it.names)";
const LABELS_RULE: &str = "node.metadata.labels.all(key, value, !key.endsWith('/pool') || value != pod.metadata.name)";
const IMAGES: usize = 25;

fn passed(pass: &Pass) -> Vec<bool> {
    pass.outcome().verdicts.iter().map(|(code, _)| *code == 0).collect()
}

/// As many images as a kubelet often reports.
fn node(index: usize) -> Value {
    let mut node = objects::node(Realistic, index, false);
    if let Some(images) = node["status"]["images"].as_array_mut() {
        let other = |number| json!({"names": [format!("{}:v1.4.2", objects::image(300 + number + index % 50))]});
        images.extend((images.len()..IMAGES).map(other));
    }
    node
}

/// Each differs in what the rules read, and there are more of them than `rules` remembers.
fn different_pods() -> Vec<Version> {
    let pod = |number: usize| {
        let mut pod = objects::pod(Realistic, None);
        pod["metadata"]["name"] = if number == 0 { "batch".into() } else { format!("web-{number}").into() };
        pod["spec"]["containers"][0]["image"] = format!("{}:v1.4.2", objects::image(10 + number)).into();
        Version::pod(&pod)
    };
    (0..32).map(pod).collect()
}

fn measure_walks(bench: &mut Bench, world: World) -> Result<()> {
    let world = RefCell::new(world);
    let pods = different_pods();
    for (field, rule) in [("images", IMAGE_RULE), ("labels", LABELS_RULE)] {
        let rules = json!({"filter": [{"expression": rule}]}).to_string();
        let mut rules = Pass::of(&bench.products, "plugins/rules.wasm", &rules)?;
        let config = json!({"walks": field}).to_string();
        let mut rust = Pass::of(&bench.products, "test-plugins/bench-node-fields.wasm", &config)?;
        let cycle = |pass: &mut Pass, pod: Option<&Version>| {
            world.borrow_mut().receive_pod(Form::Snapshot, pod.context("there is no pod")?)?;
            timed(|| pass.cycle(&world.borrow(), false))
        };
        cycle(&mut rust, pods.first())?;
        cycle(&mut rules, pods.first())?;
        ensure!(passed(&rust) == passed(&rules), "Rust and rules disagree on {field}");
        ensure!(passed(&rust).contains(&false) && passed(&rust).contains(&true), "all nodes have the same {field}");
        let mut for_rust = pods.iter().cycle();
        let mut for_rules = pods.iter().cycle();
        let [floor, time] = bench.timer.compare([
            (&format!("all {field}/Rust"), &mut || cycle(&mut rust, for_rust.next())),
            (&format!("all {field}/rules"), &mut || cycle(&mut rules, for_rules.next())),
        ])?;
        bench.report.ratio(&format!("A new pod's rule over all {field} / Rust"), time, floor, Some(AtMost(20.0)));
    }
    Ok(())
}

pub fn measure(bench: &mut Bench) -> Result<()> {
    let world = World::new(Realistic, NODES, &[])?.with_documents(node)?;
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
    measure_walks(bench, world)
}
