//! What users are handed: the chart, the package and the plugin template.

mod chart;
mod package;
mod readme;
mod template;
mod template_go;
mod toolchain;
mod version;

use std::fs;
use std::process::Command;

use berth_tests::{Value, repository, run};

/// A guide's code blocks in one language.
fn code_blocks(guide: &str, language: &str) -> Vec<String> {
    let text = fs::read_to_string(repository(guide)).unwrap();
    text.split("```").filter_map(|block| Some(block.strip_prefix(language)?.strip_prefix('\n')?.into())).collect()
}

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
