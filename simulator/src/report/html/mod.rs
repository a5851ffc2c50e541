//! A report as one page that needs no other file.

use std::io::{self, Write};

use serde::Serialize;

use super::comparison::Comparison;
use super::node_map::Maps;
use super::summary::reason_of;
use super::whole::Report;

/// What `page.js` draws.
#[derive(Serialize)]
struct Data<'a> {
    #[serde(flatten)]
    report: &'a Report,
    maps: &'a Option<Maps>,
    /// For each pod, its group among the summary's reasons.
    reasons: Vec<Option<String>>,
    /// For each pod, each node's weighted score.
    totals: Vec<Vec<i64>>,
    comparison: Option<&'a Comparison>,
}

/// With a comparison, the report is that of the other config.
pub fn page(out: &mut dyn Write, report: &Report, comparison: Option<&Comparison>) -> io::Result<()> {
    let reasons = report.pods.iter().map(|pod| pod.node.is_none().then(|| reason_of(pod))).collect();
    let totals = report.pods.iter().map(|pod| pod.nodes.iter().flatten().map(|node| node.total).collect()).collect();
    let data = serde_json::to_string(&Data { report, maps: &report.maps, reasons, totals, comparison })?;
    write!(
        out,
        include_str!("page.html"),
        style = include_str!("page.css"),
        // With no `<` in it, no name can end the element that holds it.
        data = data.replace('<', "\\u003c"),
        script = include_str!("page.js"),
    )
}
