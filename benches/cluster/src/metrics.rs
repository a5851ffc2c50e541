//! Figures from a scheduler's own metrics.

use std::collections::BTreeMap;

/// The page at `/metrics`.
pub struct Metrics(String);

struct Series<'a> {
    line: &'a str,
    value: f64,
}

impl Series<'_> {
    fn label(&self, name: &str) -> &str {
        let mut labels = self.line.split(['{', ',', '}']).filter_map(|label| label.split_once('='));
        labels.find(|(key, _)| *key == name).map_or("", |(_, value)| value.trim_matches('"'))
    }
}

impl Metrics {
    pub fn new(page: String) -> Self {
        Self(page)
    }

    fn series(&self, name: &str) -> impl Iterator<Item = Series<'_>> {
        let lines = self.0.lines().filter(move |line| line.split(['{', ' ']).next() == Some(name));
        lines.map(|line| Series { line, value: line.rsplit(' ').next().unwrap().parse().unwrap() })
    }

    pub fn api_writes(&self) -> f64 {
        let writes = self.series("rest_client_requests_total").filter(|series| series.label("method") != "GET");
        writes.map(|series| series.value).sum()
    }

    pub fn failed_attempts(&self) -> f64 {
        let attempts = self.series("scheduler_schedule_attempts_total");
        attempts.filter(|series| series.label("result") == "unschedulable").map(|series| series.value).sum()
    }

    /// As Prometheus's `histogram_quantile` gives it.
    pub fn p99_attempt_millis(&self) -> f64 {
        let mut buckets = BTreeMap::<u64, f64>::new();
        for series in self.series("scheduler_scheduling_attempt_duration_seconds_bucket") {
            let seconds: f64 = series.label("le").parse().unwrap();
            *buckets.entry((seconds * 1000.0).round() as u64).or_default() += series.value;
        }
        let rank = buckets.values().last().unwrap() * 0.99;
        let (low, below) = buckets.iter().rfind(|(_, count)| **count < rank).unwrap_or((&0, &0.0));
        let (high, within) = buckets.iter().find(|(_, count)| **count >= rank).unwrap();
        *low as f64 + (high - low) as f64 * (rank - below) / (within - below)
    }
}
