//! Opening the page of a large simulation, in Firefox.

use std::fs::{self, File};
use std::process::Command;

use anyhow::{Context, Result, ensure};
use berth_tests::browser::{Browser, Theme};
use berth_tests::objects::{node, set, workload};
use serde_json::json;

use crate::bench::Bench;
use crate::report::Target::AtMost;

const PODS_PER_NODE: usize = 20;
const OPENINGS: usize = 5;
/// Asking for a size makes the browser lay the page out first.
const MILLIS_UNTIL_LAID_OUT: &str = "document.querySelector('#pods').offsetHeight && performance.now()";

/// The shortest of some openings.
fn nanos_to_open(bench: &Bench, browser: &Browser, nodes: usize) -> Result<f64> {
    println!("page/{nodes} nodes");
    let zoned = |number| {
        let labels = json!({"topology.kubernetes.io/zone": format!("zone-{}", number % 3)});
        set(node(&format!("node-{number}"), 32), "metadata.labels", labels)
    };
    let app = |number| workload("Deployment", &format!("app-{number}"), 1000, json!({"replicas": 10 * PODS_PER_NODE}));
    let objects = Vec::from_iter((0..nodes).map(zoned).chain((0..nodes / 10).map(app)));
    let directory = tempfile::tempdir()?;
    let [input, page] = ["in.json", "page.html"].map(|name| directory.path().join(name));
    fs::write(&input, serde_json::to_vec(&objects)?)?;
    let mut command = Command::new(bench.products.path("bin/scheduler-shim")?);
    command.args(["simulate", "-o", "html"]).arg(input).stdout(File::create(&page)?);
    ensure!(command.status()?.success(), "simulate failed");

    let mut shortest = f64::INFINITY;
    for _ in 0..OPENINGS {
        browser.open(&page);
        shortest = shortest.min(browser.evaluate(MILLIS_UNTIL_LAID_OUT).as_f64().context("the page gave no time")?);
    }
    Ok(shortest * 1e6)
}

pub fn measure(bench: &mut Bench) -> Result<()> {
    let browser = Browser::start(Theme::Light);
    let tenth = nanos_to_open(bench, &browser, 500)?;
    let whole = nanos_to_open(bench, &browser, 5000)?;
    let name = "Opening the page of 100,000 pods on 5,000 nodes / of a tenth of that";
    bench.report.ratio(name, whole, tenth, Some(AtMost(10.0)));
    Ok(())
}
