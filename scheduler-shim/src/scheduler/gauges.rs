//! The metrics that describe a state rather than count what happens.

use std::collections::BTreeMap;

use berth_abi::host::SEGMENT;

use super::Scheduler;

impl Scheduler {
    /// Call it before each scrape.
    pub fn update_gauges(&self) {
        let (metrics, snapshot) = (&self.framework.metrics, &self.framework.snapshot);
        let mut queues = BTreeMap::from(["active", "backoff", "unschedulable", "gated"].map(|queue| (queue, 0)));
        metrics.unschedulable_pods.clear();
        for (queue, parked) in self.queue.census() {
            *queues.entry(queue).or_default() += 1;
            for (profile, plugin) in
                parked.iter().flat_map(|parked| parked.plugins.iter().map(|plugin| (&parked.profile, *plugin)))
            {
                let labels = [("plugin", profile.plugins[plugin].label.clone()), ("profile", profile.label.clone())];
                metrics.unschedulable_pods.get_or_create(&labels).inc();
            }
        }
        for (queue, pods) in queues {
            metrics.pending_pods.get_or_create(&[("queue", queue.into())]).set(pods);
        }

        let cluster = snapshot.cluster();
        let assumed = self.pending.keys().filter(|pod| cluster.pod_at(**pod).state().is_placed()).count();
        let placed = cluster.nodes().map(|node| node.pods().len()).sum();
        for (kind, count) in [("nodes", cluster.nodes().len()), ("pods", placed), ("assumed_pods", assumed)] {
            metrics.cache_size.get_or_create(&[("type", kind.into())]).set(count as i64);
        }
        for (kind, bytes) in [("mapped", snapshot.segments() * SEGMENT), ("live", snapshot.live_bytes())] {
            metrics.snapshot_bytes.get_or_create(&[("type", kind.into())]).set(bytes as i64);
        }

        metrics.plugin_info.clear();
        metrics.plugin_instances.clear();
        metrics.plugin_backed_off.clear();
        for (profile, plugin) in
            self.profiles.iter().flat_map(|profile| profile.plugins.iter().map(move |plugin| (profile, plugin)))
        {
            let Some(guest) = plugin.guest().map(|guest| &guest.plugin) else { continue };
            let (name, profile) = (("plugin", plugin.label.clone()), ("profile", profile.label.clone()));
            let (tier, digest) =
                (("tier", guest.tier().name().into()), ("sha256", guest.module().digest().to_owned().into()));
            metrics.plugin_info.get_or_create(&[name.clone(), profile.clone(), tier, digest]).set(1);
            let usage = guest.pool_use();
            for (state, count) in [("idle", usage.idle), ("leased", usage.leased)] {
                metrics
                    .plugin_instances
                    .get_or_create(&[name.clone(), profile.clone(), ("state", state.into())])
                    .set(count as i64);
            }
            metrics
                .plugin_backed_off
                .get_or_create(&[name, profile])
                .set(plugin.is_backed_off(self.framework.now).into());
        }
    }
}
