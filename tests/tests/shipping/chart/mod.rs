//! The Helm chart, installed on a real API server.

mod answers;
mod extender;
mod flow_control;
mod guard;
mod helm;
mod kubelet;
mod monitoring;
mod priority;
mod rebalancing;
mod scheduler;
mod shadow;
mod status;
mod teams;
mod upgrades;
mod values;
