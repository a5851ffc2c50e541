//! The metrics that describe a state rather than count what happens.

use std::collections::BTreeMap;

use berth_snapshot::SEGMENT;

use super::state::Scheduler;
use crate::framework::Profile;
use crate::metrics::label;

impl Scheduler {
    /// Call it before each scrape.
    pub fn update_gauges(&self) {
        self.update_queue_gauges();
        self.update_cache_gauges();
        self.metrics().plugin_info.clear();
        self.metrics().plugin_instances.clear();
        self.metrics().plugin_backed_off.clear();
        for profile in &self.profiles {
            self.update_plugin_gauges(profile);
        }
    }

    fn update_queue_gauges(&self) {
        let metrics = self.metrics();
        let mut sizes = BTreeMap::from(["active", "backoff", "unschedulable", "gated"].map(|queue| (queue, 0)));
        for queue in self.queue.queue_names() {
            *sizes.entry(queue).or_default() += 1;
        }
        for (queue, pods) in sizes {
            metrics.pending_pods.get_or_create(&[("queue", queue.into())]).set(pods);
        }

        metrics.unschedulable_pods.clear();
        for pod in self.queue.unschedulable() {
            for &plugin in &pod.plugins {
                let plugin = pod.profile.plugins()[plugin].label().clone();
                let labels = [("plugin", plugin), ("profile", pod.profile.label().clone())];
                metrics.unschedulable_pods.get_or_create(&labels).inc();
            }
        }
    }

    fn update_cache_gauges(&self) {
        let metrics = self.metrics();
        let nodes = self.cluster().nodes();
        let placed = nodes.clone().map(|node| node.pods().len()).sum();
        let assumed = self.pending.keys().filter(|pod| self.cache.state_of(**pod).is_placed()).count();
        for (kind, count) in [("nodes", nodes.len()), ("pods", placed), ("assumed_pods", assumed)] {
            metrics.cache_size.get_or_create(&[("type", kind.into())]).set(count as i64);
        }
        let snapshot = self.snapshot();
        for (kind, bytes) in [("mapped", snapshot.segments() * SEGMENT), ("live", snapshot.live_bytes())] {
            metrics.snapshot_bytes.get_or_create(&[("type", kind.into())]).set(bytes as i64);
        }
        metrics.unreadable_objects.set(self.unreadable.len() as i64);
        metrics.polled_age.clear();
        for (kind, time) in self.cache.polled_kinds() {
            let labels = [("group", label(kind.group())), ("resource", label(&kind.resource))];
            metrics.polled_age.get_or_create(&labels).set((self.now() - time) as f64 / 1000.0);
        }
    }

    fn update_plugin_gauges(&self, profile: &Profile) {
        let metrics = self.metrics();
        for plugin in profile.plugins() {
            let Some(sandbox) = plugin.sandbox_status() else { continue };
            let name = ("plugin", plugin.label().clone());
            let profile = ("profile", profile.label().clone());
            let info =
                [name.clone(), profile.clone(), ("tier", sandbox.tier.into()), ("sha256", sandbox.sha256.into())];
            metrics.plugin_info.get_or_create(&info).set(1);
            for (state, count) in [("idle", sandbox.idle_instances), ("leased", sandbox.leased_instances)] {
                let labels = [name.clone(), profile.clone(), ("state", state.into())];
                metrics.plugin_instances.get_or_create(&labels).set(count as i64);
            }
            metrics.plugin_backed_off.get_or_create(&[name, profile]).set(plugin.is_backed_off(self.now()).into());
        }
    }
}
