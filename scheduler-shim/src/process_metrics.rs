//! The metrics about this process, which come from /proc.

use berth_scheduler::metrics::Metrics;
use procfs::process::Process;

/// Call it before each scrape.
pub fn update(metrics: &Metrics) {
    let Ok(process) = Process::myself() else { return };
    metrics.resident_memory.set(proportional_set_size(&process).unwrap_or(0) as i64);

    let ticks = process.stat().map_or(0, |stat| stat.utime + stat.stime);
    let seconds = ticks as f64 / procfs::ticks_per_second() as f64;
    let since_last_scrape = seconds - metrics.cpu_seconds.get();
    metrics.cpu_seconds.inc_by(since_last_scrape.max(0.0));
}

fn proportional_set_size(process: &Process) -> Option<u64> {
    let rollup = process.smaps_rollup().ok()?;
    let totals = rollup.memory_map_rollup.0.first()?;
    totals.extension.map.get("Pss").copied()
}
