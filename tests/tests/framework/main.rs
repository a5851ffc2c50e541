//! The scheduling framework, through the `probe` test plugin and the plugins that we ship.

mod cel;
mod containment;
mod cookbook;
mod groups;
mod hooks;
mod live;
mod load_aware;
mod metrics_server;
mod node_pods;
mod pod_defaults;
mod preemption;
mod queue;
mod rules;
mod support;
mod topology;
