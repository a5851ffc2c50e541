//! `jobs`: those that wait, as far as the user may read their pods.

use anyhow::Context;
use berth_abi::Kind;
use berth_scheduler::Answer;

use crate::cluster::Lister;
use crate::questions::Asker;
use crate::simulate::{Format, table};

/// An empty namespace stands for all.
pub fn print(lister: &Lister, asker: &Asker, namespace: &str, output: Format) -> anyhow::Result<()> {
    let pods = lister.objects(Kind::POD, namespace, "spec.nodeName=,status.phase=Pending")?;
    let answers = asker.ask(&Vec::from_iter(&pods)).context("the running scheduler could not be asked")?;
    let mut jobs = Vec::from_iter(answers.into_iter().flatten().map(|answer| Answer { nodes: Vec::new(), ..answer }));
    jobs.sort_by(|one, other| (one.place, &one.job).cmp(&(other.place, &other.job)));
    jobs.dedup_by(|one, other| one.job == other.job);

    let row = |job: &Answer| {
        let start = job.earliest_start.as_deref().unwrap_or("-");
        let reason = job.message.as_deref().unwrap_or("its turn");
        vec![job.place.to_string(), job.job.clone(), job.pods.to_string(), start.into(), reason.into()]
    };
    output.print(&jobs, |out| {
        if jobs.is_empty() {
            let scope = if namespace.is_empty() { String::new() } else { format!(" in namespace {namespace}") };
            return writeln!(out, "No job waits for Berth{scope}.");
        }
        table(out, &["PLACE", "JOB", "PODS", "EARLIEST START", "WAITS FOR"], jobs.iter().map(row))
    })
}
