//! The waits and use of a replay.

use std::io::{self, Write};

use super::text::{say, table};
use crate::report::replay::{ReplaySummary, TeamSummary, Waits};

fn percentile(seconds: Option<f64>, waits: &Waits) -> String {
    let missing = if waits.never_started > 0 { "never" } else { "-" };
    seconds.map_or(missing.into(), |seconds| format!("{seconds} s"))
}

fn waits(out: &mut dyn Write, title: &str, waits: &Waits) -> io::Result<()> {
    if waits.started + waits.never_started == 0 {
        return Ok(());
    }
    let [median, high, longest] = [waits.median, waits.p95, waits.longest].map(|seconds| percentile(seconds, waits));
    let never = if waits.never_started > 0 { format!("; {} never start", waits.never_started) } else { String::new() };
    writeln!(out, "{title}: median {median}, 95th percentile {high}, longest {longest}{never}")
}

fn teams(out: &mut dyn Write, replay: &ReplaySummary) -> io::Result<()> {
    let used = replay.mean_use.iter().filter(|(name, share)| **share > 0.0 && *name != "pods");
    let resources = Vec::from_iter(used.map(|(name, _)| name.as_str()));
    let row = |TeamSummary { name, waits, evicted, mean_use }: &TeamSummary| {
        let mut cells = vec![name.clone(), waits.started.to_string(), waits.never_started.to_string()];
        cells.extend([waits.median, waits.p95].map(|seconds| percentile(seconds, waits)));
        cells.push(evicted.to_string());
        cells.extend(resources.iter().map(|name| format!("{:.0}%", 100.0 * mean_use.get(*name).unwrap_or(&0.0))));
        cells
    };
    let header = [&["TEAM", "START", "NEVER", "MEDIAN", "95TH", "EVICTED"], &resources[..]].concat();
    table(out, &header, replay.teams.iter().map(row))?;
    writeln!(out)
}

pub fn replay(out: &mut dyn Write, replay: &ReplaySummary) -> io::Result<()> {
    waits(out, "Waits", &replay.waits)?;
    waits(out, "Waits of gangs", &replay.gang_waits)?;
    if !replay.mean_use.is_empty() {
        writeln!(out, "Mean use over {} s:", replay.seconds)?;
    }
    for (resource, share) in &replay.mean_use {
        say(out, &format!("{:>6.0}%  {resource}", 100.0 * share))?;
    }
    writeln!(out)?;
    if replay.teams.len() > 1 { teams(out, replay) } else { Ok(()) }
}
