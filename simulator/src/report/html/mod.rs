//! A report as one page that needs no other file.

use std::io::{self, Write};

use serde::Serialize;

use super::comparison::{Comparison, Move};
use super::node_map::NodeUse;
use super::summary::reason_of;
use super::whole::Report;

/// Each comes after those that it imports.
const MODULES: [&str; 12] = [
    include_str!("format.js"),
    include_str!("dom.js"),
    include_str!("table.js"),
    include_str!("answer.js"),
    include_str!("summary.js"),
    include_str!("lookup.js"),
    include_str!("map.js"),
    include_str!("explain.js"),
    include_str!("pods.js"),
    include_str!("chart.js"),
    include_str!("replay.js"),
    include_str!("page.js"),
];

/// What was asked, and of what.
#[derive(Serialize)]
pub struct Heading {
    pub question: String,
    pub files: Vec<String>,
    /// One for each side.
    pub configs: Vec<String>,
}

/// The simulation with one config.
#[derive(Serialize)]
struct Side<'a> {
    #[serde(flatten)]
    report: &'a Report,
    nodes: &'a [NodeUse],
    /// For each pod, its group among the summary's reasons.
    reasons: Vec<Option<String>>,
}

/// What the script draws.
#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct Data<'a> {
    heading: &'a Heading,
    nodes_before: &'a [NodeUse],
    sides: Vec<Side<'a>>,
    /// The pods whose node differs between the sides.
    differences: Option<Vec<Move>>,
}

impl<'a> Side<'a> {
    fn of(report: &'a Report) -> Self {
        let reasons = report.pods.iter().map(|pod| pod.node.is_none().then(|| reason_of(pod))).collect();
        Self { report, nodes: report.maps.as_ref().map_or(&[], |maps| &maps.after), reasons }
    }
}

/// The modules as one, since a page without other files can import nothing.
fn script() -> String {
    let lines = MODULES.iter().flat_map(|module| module.lines()).filter(|line| !line.starts_with("import "));
    Vec::from_iter(lines.map(|line| line.strip_prefix("export ").unwrap_or(line))).join("\n")
}

/// `first` is the report with the first config, if `report` is that with the other.
pub fn page(out: &mut dyn Write, heading: &Heading, report: &Report, first: Option<&Report>) -> io::Result<()> {
    let data = Data {
        heading,
        nodes_before: report.maps.as_ref().map_or(&[], |maps| &maps.before),
        sides: first.into_iter().chain([report]).map(Side::of).collect(),
        differences: first.map(|first| Comparison::new(first, report).moved),
    };
    write!(
        out,
        include_str!("page.html"),
        style = include_str!("page.css"),
        // With no `<` in it, no name can end the element that holds it.
        data = serde_json::to_string(&data)?.replace('<', "\\u003c"),
        script = script(),
    )
}
