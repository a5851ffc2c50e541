//! The table, and the ratios against their targets.

use std::fmt;

use crate::contender::Contender;
use crate::measure::Figures;

#[derive(Clone, Copy, Debug, PartialEq, serde::Serialize)]
#[serde(rename_all = "kebab-case")]
pub enum Scenario {
    /// An empty cluster, and pods with no constraint.
    Plain,
    /// Many pods already bound, and spread and anti-affinity on every pod.
    Constrained,
}

#[derive(serde::Serialize)]
pub struct Row {
    pub scenario: Scenario,
    pub contender: Contender,
    #[serde(flatten)]
    pub figures: Figures,
}

impl fmt::Display for Row {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Figures { pods_per_second, cpu_millis_per_pod, p99_attempt_millis, pss_mib, api_cpu_millis_per_pod } =
            self.figures;
        write!(f, "{:12} {:33}", format!("{:?}", self.scenario), self.contender.title())?;
        write!(
            f,
            "{pods_per_second:7.0} {cpu_millis_per_pod:11.2} {p99_attempt_millis:7.0} {pss_mib:8.0} {api_cpu_millis_per_pod:11.2}"
        )
    }
}

pub fn print(rows: &[Row]) {
    use Contender::{Berth, Extender, IdleExtender, StockAllNodes, StockSampling};
    use Scenario::{Constrained, Plain};
    type Figure = fn(&Figures) -> f64;
    let [rate, cpu, memory]: [Figure; 3] = [|it| it.pods_per_second, |it| it.cpu_millis_per_pod, |it| it.pss_mib];

    println!("{:46} pods/s  CPU ms/pod  p99 ms  PSS MiB  API ms/pod", "scenario     scheduler");
    for row in rows {
        println!("{row}");
    }
    println!();
    for (title, scenario, figure, above, below, target) in [
        ("CPU per pod, kube-scheduler on every node over Berth", Plain, cpu, StockAllNodes, Berth, 20.0),
        ("pods/s, Berth over kube-scheduler sampling", Plain, rate, Berth, StockSampling, 1.5),
        (
            "CPU per pod with constraints, kube-scheduler on every node over Berth",
            Constrained,
            cpu,
            StockAllNodes,
            Berth,
            10.0,
        ),
        (
            "memory with the bound pods, kube-scheduler sampling over Berth",
            Constrained,
            memory,
            StockSampling,
            Berth,
            2.0,
        ),
        ("pods/s, Berth's extender over an idle one", Plain, rate, Extender, IdleExtender, 0.9),
    ] {
        let find = |contender| rows.iter().find(|row| row.scenario == scenario && row.contender == contender);
        if let Some((above, below)) = find(above).zip(find(below)) {
            let ratio = figure(&above.figures) / figure(&below.figures);
            println!(
                "{title}: {ratio:.2} (target: at least {target}; {})",
                if ratio >= target { "met" } else { "missed" }
            );
        }
    }
}
