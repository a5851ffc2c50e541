//! The Helm chart, installed on a real API server.

mod extender;
mod flow_control;
mod guard;
mod helm;
mod kubelet;
mod priority;
mod rebalancing;
mod scheduler;
mod shadow;
mod upgrades;
mod values;
