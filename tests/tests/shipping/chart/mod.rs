//! The Helm chart, installed on a real API server.

mod extender;
mod flow_control;
mod helm;
mod kubelet;
mod scheduler;
mod shadow;
mod values;
