//! What users are handed: the chart, the package and the plugin template.

mod chart;
mod package;
mod template;

use std::process::Command;

use berth_tests::{Value, run};

/// Runs a `simulate`, and gives each pod as `NAME=NODE`, with `-` for no node.
fn placements(simulate: &mut Command) -> Vec<String> {
    let output: Value = serde_json::from_str(&run(simulate.args(["-o", "json"]))).unwrap();
    let place = |pod: &Value| format!("{}={}", pod["name"].as_str().unwrap(), pod["node"].as_str().unwrap_or("-"));
    output["pods"].as_array().unwrap().iter().map(place).collect()
}

/// Runs a command that must fail, and gives its complaint.
fn refusal(command: &mut Command) -> String {
    let output = command.output().unwrap();
    assert!(!output.status.success(), "{command:?} succeeded");
    String::from_utf8(output.stderr).unwrap()
}
