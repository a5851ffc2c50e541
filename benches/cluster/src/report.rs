//! What is measured, and by whom.

use std::collections::BTreeMap;
use std::fmt;

use crate::contender::Contender;

#[derive(Clone, Copy, Debug, PartialEq, clap::ValueEnum, serde::Serialize)]
#[serde(rename_all = "kebab-case")]
pub enum Scenario {
    /// Drain a backlog of plain pods onto an empty cluster
    Plain,
    /// Time pods that arrive at a steady rate on an empty cluster
    Arrivals,
    /// Drain a backlog with many pods already bound, and spread and anti-affinity on every pod
    Constrained,
    /// Keep a backlog that does not fit on a full cluster, while pods leave
    Full,
    /// Preempt on a full cluster with disruption budgets
    Preemption,
    /// Drain a backlog of pods with one resource claim each
    Claims,
    /// Drain backlogs with the guard and without, in turns, while Berth runs
    Guard,
    /// Start on 10,000 realistic pods, and watch updates to them
    Loading,
    /// Let pods leave while 300 gangs wait
    Gangs,
    /// Features in pairs, at two cluster sizes
    Crossing,
}

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, serde::Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Figure {
    PodsPerSecond,
    GuardedPodsPerSecond,
    /// What the guard adds to Berth's.
    AddedCpuMillisPerPod,
    AddedApiCpuMillisPerPod,
    CpuMillisPerPod,
    P99AttemptMillis,
    PssMib,
    /// The API server's, which shares the cores.
    ApiCpuMillisPerPod,
    CpuSeconds,
    /// The API server's and etcd's.
    StartCpuSeconds,
    ApiWrites,
    MedianWaitMillis,
    P99WaitMillis,
    /// Before there is a backlog.
    P99IdleWaitMillis,
}

impl Figure {
    fn unit(self) -> &'static str {
        match self {
            Self::PodsPerSecond => "pods/s",
            Self::GuardedPodsPerSecond => "pods/s with the guard",
            Self::AddedCpuMillisPerPod => "ms more of Berth's CPU/pod",
            Self::AddedApiCpuMillisPerPod => "ms more API server CPU/pod",
            Self::CpuMillisPerPod => "ms CPU/pod",
            Self::P99AttemptMillis => "ms p99 attempt",
            Self::PssMib => "MiB PSS",
            Self::ApiCpuMillisPerPod => "ms API server CPU/pod",
            Self::CpuSeconds => "s CPU",
            Self::StartCpuSeconds => "s control plane CPU to start",
            Self::ApiWrites => "writes",
            Self::MedianWaitMillis => "ms median wait",
            Self::P99WaitMillis => "ms p99 wait",
            Self::P99IdleWaitMillis => "ms p99 wait when idle",
        }
    }
}

pub type Figures = BTreeMap<Figure, f64>;

#[derive(serde::Serialize)]
pub struct Row {
    pub scenario: Scenario,
    pub contender: Contender,
    #[serde(flatten)]
    pub figures: Figures,
}

impl fmt::Display for Row {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let figures =
            Vec::from_iter(self.figures.iter().map(|(figure, value)| format!("{value:.2} {}", figure.unit())));
        write!(f, "{:12} {:33} {}", format!("{:?}", self.scenario), self.contender.title(), figures.join(", "))
    }
}
