//! Keeps pods on the nodes whose names match a regular expression. The `regex` crate makes it large.
#![cfg(target_arch = "wasm32")]

use berth_sdk::{Cycle, Node, Plugin, Status, plugin};
use regex::Regex;

struct NamePattern(Regex);

#[plugin]
impl Plugin for NamePattern {
    type Config = Vec<String>;

    fn new(patterns: Vec<String>) -> Result<Self, String> {
        Regex::new(&patterns.join("|")).map(Self).map_err(|error| error.to_string())
    }

    fn filter(&self, _: &Cycle, _: &(), node: Node) -> Status {
        if self.0.is_match(node.name()) { Status::SUCCESS } else { Status::unresolvable("node(s) had another name") }
    }
}
