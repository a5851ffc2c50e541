//! The args of the built-in plugin `Rebalancing`.

use anyhow::{anyhow, ensure};
use berth_abi::is_dns_subdomain;
use berth_objects::NodeSelector;
use serde::Deserialize;

use crate::clock::Millis;

#[derive(Clone, Debug, PartialEq, Deserialize)]
#[serde(default, deny_unknown_fields, rename_all = "camelCase")]
pub struct RebalancingArgs {
    pub consolidate: bool,
    pub make_room: bool,
    pub dry_run: bool,
    pub settle_seconds: u32,
    pub interval_seconds: u32,
    pub ready_timeout_seconds: u32,
    pub max_moves_per_minute: u32,
    pub max_concurrent_moves: u32,
    pub headroom_percent: u32,
    pub node_selector: Option<String>,
    pub namespaces: Vec<String>,
    pub move_jobs: bool,
}

impl Default for RebalancingArgs {
    fn default() -> Self {
        Self {
            consolidate: false,
            make_room: false,
            dry_run: false,
            settle_seconds: 300,
            interval_seconds: 15,
            ready_timeout_seconds: 300,
            max_moves_per_minute: 120,
            max_concurrent_moves: 10,
            headroom_percent: 0,
            node_selector: None,
            namespaces: Vec::new(),
            move_jobs: false,
        }
    }
}

impl RebalancingArgs {
    pub(crate) fn parse(json: &str) -> anyhow::Result<Self> {
        let mut args: Self = berth_objects::parse(json)?;
        args.namespaces.sort_unstable();
        for name in &args.namespaces {
            ensure!(is_dns_subdomain(name), "namespaces: {name:?} is not the name of one namespace");
        }
        let counts = [
            ("intervalSeconds", args.interval_seconds),
            ("readyTimeoutSeconds", args.ready_timeout_seconds),
            ("maxMovesPerMinute", args.max_moves_per_minute),
            ("maxConcurrentMoves", args.max_concurrent_moves),
        ];
        for (name, count) in counts {
            ensure!(count > 0, "{name}: it must be at least 1");
        }
        ensure!(args.headroom_percent < 100, "headroomPercent: it must be below 100");
        args.nodes()?;
        Ok(args)
    }

    pub(crate) fn nodes(&self) -> anyhow::Result<Option<NodeSelector>> {
        let selector = self.node_selector.as_deref().map(str::parse).transpose();
        selector.map_err(|error| anyhow!("nodeSelector: {error}"))
    }

    /// Whether there is anything to plan for.
    pub(crate) fn has_goal(&self) -> bool {
        self.consolidate || self.make_room
    }

    pub(crate) fn ready_timeout(&self) -> Millis {
        Millis::from(self.ready_timeout_seconds) * 1000
    }
}
