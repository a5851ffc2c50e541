//! The gauges that plugins export, whose names are not known in advance.

use std::collections::BTreeMap;
use std::sync::Arc;

use parking_lot::Mutex;
use prometheus_client::collector::Collector;
use prometheus_client::encoding::{DescriptorEncoder, EncodeMetric};
use prometheus_client::metrics::MetricType;
use prometheus_client::metrics::gauge::ConstGauge;

type Labels = Vec<(String, std::borrow::Cow<'static, str>)>;
/// One plugin's values, by the gauge's name and then by labels.
pub(crate) type PluginGauges = BTreeMap<String, BTreeMap<Labels, f64>>;

/// By the plugin's name.
#[derive(Clone, Debug, Default)]
pub(crate) struct AllPluginGauges(Arc<Mutex<BTreeMap<String, Arc<PluginGauges>>>>);

impl AllPluginGauges {
    pub fn replace(&self, plugin: &str, gauges: PluginGauges) {
        self.0.lock().insert(plugin.into(), Arc::new(gauges));
    }

    pub fn clear(&self) {
        self.0.lock().clear();
    }
}

impl Collector for AllPluginGauges {
    fn encode(&self, mut encoder: DescriptorEncoder) -> std::fmt::Result {
        // A scrape must not keep the scheduling thread waiting for the lock.
        let plugins = self.0.lock().clone();
        let mut by_name = BTreeMap::<&str, Vec<_>>::new();
        for (name, series) in plugins.values().flat_map(|gauges| gauges.iter()) {
            by_name.entry(name).or_default().extend(series);
        }
        for (name, series) in by_name {
            let mut family = encoder.encode_descriptor(name, "Set by a plugin.", None, MetricType::Gauge)?;
            for (labels, value) in series {
                ConstGauge::new(*value).encode(family.encode_family(labels)?)?;
            }
        }
        Ok(())
    }
}
