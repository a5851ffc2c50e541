//! The gauges that one plugin sets in one round.

use berth_abi::report::GaugeRecord;

use crate::metrics;
use crate::plugin_gauges::PluginGauges;

const MAX_GAUGES: usize = 32;
const MAX_LABELS: usize = 8;
const MAX_SERIES: usize = 50_000;

fn is_name(text: &str) -> bool {
    let is_allowed = |byte: u8| byte.is_ascii_lowercase() || byte.is_ascii_digit() || byte == b'_';
    text.len() <= 64 && text.starts_with(|first: char| first.is_ascii_lowercase()) && text.bytes().all(is_allowed)
}

#[derive(Default)]
pub(super) struct Gauges {
    by_name: PluginGauges,
    series: usize,
}

impl Gauges {
    /// An error says why the series is dropped.
    pub fn set(&mut self, plugin: &str, GaugeRecord { name, labels, value }: GaugeRecord) -> Result<(), &'static str> {
        if !is_name(name) || !labels.iter().all(|(key, _)| is_name(key)) {
            return Err("a gauge's name and its labels' keys must be of lower-case letters, digits and _");
        }
        let name = format!("berth_{name}");
        let is_new = !self.by_name.contains_key(&name);
        if is_new && metrics::NAMES.iter().any(|taken| name.starts_with(taken)) {
            return Err("a gauge's name must not begin with that of one of Berth's own metrics");
        }
        if labels.len() > MAX_LABELS || self.series >= MAX_SERIES || (is_new && self.by_name.len() >= MAX_GAUGES) {
            return Err("it has passed the limit of 32 gauges, 8 labels or 50,000 series");
        }
        let labels = labels.into_iter().chain([("plugin", plugin)]);
        let mut labels = Vec::from_iter(labels.map(|(key, value)| (key.to_owned(), metrics::label(value))));
        labels.sort_unstable();
        if labels.windows(2).any(|pair| pair[0].0 == pair[1].0) {
            return Err("a gauge has a label twice, or the label plugin");
        }
        self.by_name.entry(name).or_default().insert(labels, value);
        self.series += 1;
        Ok(())
    }

    pub fn into_series(self) -> PluginGauges {
        self.by_name
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_series_that_could_spoil_a_scrape_is_dropped() {
        let set = |name, labels: &[(&'static str, &'static str)]| {
            Gauges::default().set("own", GaugeRecord { name, labels: labels.into(), value: 1.0 })
        };
        assert_eq!(set("pool_nodes", &[("pool", "a\"b\n")]), Ok(()));
        for name in ["", "two words", "moves_total", "1st"] {
            assert!(set(name, &[]).is_err(), "{name}");
        }
        for labels in [&[("plugin", "other")][..], &[("a", "1"), ("a", "2")], &[("a-b", "")], &[("__name__", "x")]] {
            assert!(set("pool_nodes", labels).is_err(), "{labels:?}");
        }
    }
}
