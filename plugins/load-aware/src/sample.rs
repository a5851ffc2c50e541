//! One NodeMetrics object.

use berth_sdk::{Kind, Node, Value};
use jiff::{SignedDuration, Timestamp};

use crate::load::Load;

pub const NODE_METRICS: Kind = Kind::new("metrics.k8s.io/v1beta1", "NodeMetrics", "nodes");

/// One measurement of a node. Times are in milliseconds since the Unix epoch.
#[derive(Clone, Copy)]
pub struct Sample {
    usage: Load,
    /// The usage is an average from this time on, so a pod placed later is counted only in part.
    window_start: i64,
    pub taken_at: i64,
}

impl Sample {
    /// `None` if the document lacks a time or an amount.
    pub fn read(document: Value) -> Option<Self> {
        let taken_at = document.get("timestamp").as_str()?.parse::<Timestamp>().ok()?.as_millisecond();
        let window = document.get("window").as_str().and_then(|text| text.parse::<SignedDuration>().ok());
        let window_millis = window.map_or(0, |window| i64::try_from(window.as_millis().abs()).unwrap_or(i64::MAX));
        let amount = |name| document.get("usage").get(name).as_quantity();
        Some(Self {
            usage: Load { cpu_millis: amount("cpu")?.millis(), memory: amount("memory")?.units() },
            window_start: taken_at.saturating_sub(window_millis),
            taken_at,
        })
    }

    /// The usage, with the requests of the node's pods that the sample cannot have seen in full.
    pub fn with_newcomers(&self, node: Node) -> Load {
        let newcomers = node.pods().filter(|pod| pod.placed_at().is_some_and(|time| time >= self.window_start));
        newcomers.fold(self.usage, |load, pod| load + pod.non_zero_requests().into())
    }
}
