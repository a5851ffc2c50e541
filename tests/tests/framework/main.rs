//! The scheduling framework, through the `probe` test plugin and the plugins that we ship.

mod containment;
mod groups;
mod hooks;
mod live;
mod preemption;
mod queue;
mod support;
mod topology;
