//! The expressions of the `rules` plugin, against the API server's own CEL.

mod cases;
mod policy;

use std::fs;

use berth_tests::objects::{node, pod};
use berth_tests::{Value, config, dist, json, precompile, repository};

use self::cases::{Answer, Case, answer_in, shown};
use crate::support::{Simulation, Tier, set};

/// A pod picks one expression of one rule. The other rules' answers for it are remembered ones.
const PER_RULE: usize = 25;

fn subject(name: &str) -> Value {
    let pod = set(pod(name, 250), "metadata.labels.team", "red");
    set(pod, "spec.tolerations", json!([{"operator": "Exists"}]))
}

/// A rule shows a value by failing to find it as a key.
fn rule(batch: usize, cases: &[Case]) -> Value {
    let branch = |(position, case): (usize, &Case)| {
        format!(" || pick == '{position}' && {{'': true}}[{}]", shown(&case.in_rule))
    };
    let branches = String::from_iter(cases.iter().enumerate().map(branch));
    let expression = format!("cel.bind(pick, pod.metadata.labels.?rule{batch}.orValue(''), pick == ''{branches})");
    json!({"expression": expression, "message": "answer"})
}

fn answers_of_rules(tier: Tier, cases: &[Case]) -> Vec<Answer> {
    let plugin = dist("plugins/rules.wasm");
    if tier == Tier::Compiled {
        precompile(&plugin);
    }
    let rules = Vec::from_iter(cases.chunks(PER_RULE).enumerate().map(|(batch, cases)| rule(batch, cases)));
    let config = config(&[("rules", &plugin, json!({"guestConfig": {"filter": rules}, "timeout": "60s"}))]);
    let name = |number: usize| format!("case-{number}");
    let picking = |number: usize| {
        let label = format!("metadata.labels.rule{}", number / PER_RULE);
        set(subject(&name(number)), &label, (number % PER_RULE).to_string())
    };
    let objects = Vec::from_iter((0..cases.len()).map(picking).chain([node("node", 1)]));
    let simulation = Simulation::in_tier(tier, &config, &objects);
    let answer = |number: usize| {
        simulation.assert_refused(&name(number), &format!("answer (filter[{}]: ", number / PER_RULE));
        answer_in(simulation.message(&name(number)))
    };
    (0..cases.len()).map(answer).collect()
}

/// The names in the manual's table of functions.
fn documented_functions() -> Vec<String> {
    let page = fs::read_to_string(repository("docs/plugins/rules.md")).unwrap();
    let section = page.split("\n## ").find(|section| section.starts_with("Functions\n")).unwrap();
    let rows = section.lines().filter(|line| line.starts_with('|'));
    rows.flat_map(|row| row.split('`').skip(1).step_by(2)).map(String::from).collect()
}

fn calls(expression: &str, function: &str) -> bool {
    let begins_a_name = |start: usize| !expression[..start].ends_with(|c: char| c.is_alphanumeric() || c == '_');
    expression.match_indices(&format!("{function}(")).any(|(start, _)| begins_a_name(start))
}

#[test]
fn every_documented_function_answers_as_in_an_admission_policy_in_both_tiers() {
    let cases = cases::all();
    let expected = policy::answers(&cases, &subject("subject"));

    let with_value = Vec::from_iter(cases.iter().zip(&expected).filter(|(_, answer)| answer.is_some()));
    let errors = cases.len() - with_value.len();
    println!("{} expressions, of which {errors} are errors", cases.len());
    assert!(with_value.len() >= 500 && errors >= 100);
    let mut untested = documented_functions();
    assert!(untested.len() >= 100, "the manual's table was misread: {untested:?}");
    untested.retain(|function| !with_value.iter().any(|(case, _)| calls(&case.in_rule, function)));
    assert!(untested.is_empty(), "no expression gets a value from {untested:?}");

    for tier in [Tier::Interpreted, Tier::Compiled] {
        let mut differences = String::new();
        for ((case, expected), actual) in cases.iter().zip(&expected).zip(answers_of_rules(tier, &cases)) {
            if actual != *expected {
                differences += &format!("{}\n  policy: {expected:?}\n  rules:  {actual:?}\n", case.in_rule);
            }
        }
        assert!(differences.is_empty(), "{tier:?}:\n{differences}");
    }
}
