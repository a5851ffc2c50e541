//! Prometheus metrics, under kube-scheduler's names where it has one.

use std::sync::Arc;
use std::sync::atomic::AtomicU64;

use parking_lot::Mutex;
use prometheus_client::encoding::{EncodeMetric, MetricEncoder};
use prometheus_client::metrics::MetricType;
use prometheus_client::metrics::counter::Counter;
use prometheus_client::metrics::family::{Family, MetricConstructor};
use prometheus_client::metrics::gauge::Gauge;
use prometheus_client::metrics::histogram::{Histogram, exponential_buckets};
use prometheus_client::registry::Registry;

use crate::plugin_gauges::AllPluginGauges;

/// A label's value: a constant, or a name from the config.
pub type Text = std::borrow::Cow<'static, str>;
type Label = (&'static str, Text);
pub type Labels<const N: usize> = [Label; N];
type Histograms<const N: usize> = Family<Labels<N>, Histogram, Buckets>;

#[derive(Clone, Copy, Debug)]
pub struct Buckets {
    first: f64,
    factor: f64,
    count: u16,
}

impl MetricConstructor<Histogram> for Buckets {
    fn new_metric(&self) -> Histogram {
        Histogram::new(exponential_buckets(self.first, self.factor, self.count))
    }
}

fn histograms<const N: usize>(first: f64, factor: f64, count: u16) -> Histograms<N> {
    Family::new_with_constructor(Buckets { first, factor, count })
}

fn histogram(first: f64, factor: f64, count: u16) -> Histogram {
    Buckets { first, factor, count }.new_metric()
}

/// A family labelled with names from the config. It lists its series, which `Family` cannot, so
/// that those of a name that has left the config can go.
#[derive(Clone, Debug, Default)]
pub struct Named<F, const N: usize> {
    family: F,
    series: Arc<Mutex<Vec<Labels<N>>>>,
}

impl<M, C: MetricConstructor<M>, const N: usize> Named<Family<Labels<N>, M, C>, N> {
    pub fn get_or_create(&self, labels: &Labels<N>) -> impl std::ops::Deref<Target = M> {
        if let Some(metric) = self.family.get(labels) {
            return metric;
        }
        self.series.lock().push(labels.clone());
        self.family.get_or_create(labels)
    }

    fn retain(&self, keep: &dyn Fn(&Label) -> bool) {
        let mut series = self.series.lock();
        for labels in series.extract_if(.., |labels| !labels.iter().all(keep)) {
            self.family.remove(&labels);
        }
    }
}

impl<F: EncodeMetric, const N: usize> EncodeMetric for Named<F, N> {
    fn encode(&self, encoder: MetricEncoder) -> std::fmt::Result {
        self.family.encode(encoder)
    }

    fn metric_type(&self) -> MetricType {
        self.family.metric_type()
    }

    fn is_empty(&self) -> bool {
        self.family.is_empty()
    }
}

type NamedCounters<const N: usize> = Named<Family<Labels<N>, Counter>, N>;
type NamedHistograms<const N: usize> = Named<Histograms<N>, N>;

fn named<const N: usize>(first: f64, factor: f64, count: u16) -> NamedHistograms<N> {
    Named { family: histograms(first, factor, count), series: Arc::default() }
}

/// A name as a label's value.
pub fn label(name: &str) -> Text {
    crate::text::printable(name, 253).into()
}

macro_rules! metrics {
    ($($field:ident: $type:ty $(= $new:expr)?, $name:literal, $help:literal;)*) => {
        /// Without the suffixes of counters and histograms.
        pub const NAMES: &[&str] = &[$($name),*];

        pub struct Metrics {
            registry: Registry,
            pub(crate) plugin_gauges: AllPluginGauges,
            $(#[doc = $help] pub $field: $type,)*
        }

        impl Default for Metrics {
            fn default() -> Self {
                let mut registry = Registry::default();
                $(
                    let $field: $type = metrics!(@new $($new)?);
                    registry.register($name, $help, $field.clone());
                )*
                let plugin_gauges = AllPluginGauges::default();
                registry.register_collector(Box::new(plugin_gauges.clone()));
                Self { registry, plugin_gauges, $($field),* }
            }
        }
    };
    (@new) => { Default::default() };
    (@new $new:expr) => { $new };
}

metrics! {
    attempt_duration: NamedHistograms<2> = named(0.001, 2.0, 15),
        "scheduler_scheduling_attempt_duration_seconds", "One attempt, from the queue to its binding";
    sli_duration: Histograms<1> = histograms(0.01, 2.0, 20),
        "scheduler_pod_scheduling_sli_duration_seconds", "From a pod's entering the queue to its binding";
    algorithm_duration: Histogram = histogram(0.001, 2.0, 15),
        "scheduler_scheduling_algorithm_duration_seconds", "Choosing a node";
    attempts: NamedCounters<2>, "scheduler_schedule_attempts", "Attempts, by result";
    pending_pods: Family<Labels<1>, Gauge>, "scheduler_pending_pods", "Pods in each queue";
    incoming_pods: Family<Labels<2>, Counter>, "scheduler_queue_incoming_pods", "Pods added to each queue";
    pod_attempts: Histogram = histogram(1.0, 2.0, 5), "scheduler_pod_scheduling_attempts", "Attempts that a pod took";
    extension_point_duration: NamedHistograms<3> = named(0.0001, 2.0, 12),
        "scheduler_framework_extension_point_duration_seconds", "All plugins of one extension point";
    preemption_attempts: Counter, "scheduler_preemption_attempts", "Searches for victims";
    preemption_victims: Histogram = histogram(1.0, 2.0, 7), "scheduler_preemption_victims", "Victims chosen";
    plugin_duration: NamedHistograms<3> = named(0.00001, 1.5, 20),
        "scheduler_plugin_execution_duration_seconds", "One plugin's hook over all nodes, in one cycle of ten";
    plugin_evaluations: NamedCounters<3>, "scheduler_plugin_evaluation", "Calls of a plugin's hook";
    unschedulable_pods: Family<Labels<2>, Gauge>, "scheduler_unschedulable_pods", "Pods that each plugin rejects";
    permit_wait: Histograms<1> = histograms(0.001, 2.0, 15), "scheduler_permit_wait_duration_seconds", "Waits in Permit";
    cache_size: Family<Labels<1>, Gauge>, "scheduler_cache_size", "Nodes, pods and assumed pods in the snapshot";
    is_leader: Family<Labels<1>, Gauge>, "leader_election_master_status", "1 on the leader, 0 on a standby";
    requests: Family<Labels<3>, Counter>, "rest_client_requests", "Requests to the API server";
    request_duration: Histograms<2> = histograms(0.005, 2.0, 14),
        "rest_client_request_duration_seconds", "Time to the API server's reply";
    plugin_failures: NamedCounters<3>, "berth_plugin_failures", "Failed calls, by cause";
    plugin_info: Family<Labels<4>, Gauge>, "berth_plugin_info", "Each live plugin's tier and digest";
    plugin_instances: Family<Labels<3>, Gauge>, "berth_plugin_instances", "Idle and leased instances";
    plugin_backed_off: Family<Labels<2>, Gauge>, "berth_plugin_backed_off", "1 while a failing plugin is not called for some pods";
    unreadable_objects: Gauge, "berth_unreadable_objects", "Objects that cannot be read, or that the snapshot has no room for";
    snapshot_bytes: Family<Labels<1>, Gauge>, "berth_snapshot_bytes", "The snapshot's mapped and live size";
    snapshot_age: Gauge<f64, AtomicU64>, "berth_snapshot_age_seconds", "Time since a watch last reported anything";
    polled_age: Family<Labels<2>, Gauge<f64, AtomicU64>>,
        "berth_polled_kind_age_seconds", "Time since a kind that cannot be watched was last listed";
    saved_room_age: Family<Labels<2>, Gauge<f64, AtomicU64>>,
        "berth_saved_room_age_seconds", "For each node on which a group saves room, the time since the group began to save";
    moves: Family<Labels<1>, Counter>, "berth_moves", "Moves of running pods, by what has become of them";
    pending_moves: Family<Labels<1>, Gauge>, "berth_pending_moves", "Moves that are planned, and moves that are under way";
    moves_stopped: Gauge, "berth_moves_stopped", "1 while nothing moves because a replacement is not Ready";
    status_writes: Family<Labels<1>, Counter>, "berth_status_writes", "Writes of the status that plugins set, by result";
    pending_status_writes: Gauge, "berth_pending_status_writes", "Objects whose new status waits for its turn to be written";
    guard_in_effect: Gauge, "berth_guard_in_effect", "1 on the leader while the API server asks the guard";
    guard_reviews: Family<Labels<2>, Counter>, "berth_guard_reviews", "Other schedulers' bindings and allocations, by the guard's ruling";
    shadow_pods: Family<Labels<1>, Counter>, "berth_shadow_pods", "Another scheduler's bindings, by Berth's verdict";
    is_responsive: Gauge, "berth_scheduler_responsive", "0 if the scheduling thread was too busy to answer this scrape";
    reloads: Family<Labels<1>, Counter>, "berth_reloads", "Changes of config or plugins, applied and refused";
    reload_is_good: Gauge, "berth_last_reload_successful", "0 while the config or a plugin on disk is refused";
    dropped_events: Counter, "berth_dropped_events", "Kubernetes events dropped because too many were queued";
    extender_duration: Histograms<2> = histograms(0.0001, 2.0, 16),
        "berth_extender_request_duration_seconds", "Extender calls, by verb and status code";
    resident_memory: Gauge, "process_resident_memory_bytes", "Proportional set size, which counts the snapshot once";
    cpu_seconds: Counter<f64, AtomicU64>, "process_cpu_seconds", "User and system CPU time";
}

impl Metrics {
    /// Drops the series that have a name from the config for which `keep` is false.
    pub(crate) fn retain(&self, keep: &dyn Fn(&Label) -> bool) {
        self.attempts.retain(keep);
        self.attempt_duration.retain(keep);
        self.extension_point_duration.retain(keep);
        self.plugin_duration.retain(keep);
        self.plugin_evaluations.retain(keep);
        self.plugin_failures.retain(keep);
    }

    /// The OpenMetrics text.
    pub fn render(&self) -> String {
        let mut text = String::new();
        // Writing to a string cannot fail.
        let _ = prometheus_client::encoding::text::encode(&mut text, &self.registry);
        text
    }
}
