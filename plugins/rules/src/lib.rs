//! Filters and scores nodes by CEL expressions over `pod`, `namespaceObject`, `node`, `nodePods` and `now`.
//!
//! Evaluating CEL is slow, so it is done rarely. A rule reads only a *selection* of each object's fields.
//! Nodes that agree in those form a *class*, and a rule is evaluated once for each class and each pod
//! that looks different to it.

mod classes;
mod config;
mod memo;
mod plugin;
mod rule;
mod schema;
mod selection;
mod subject;
mod view;

pub use self::plugin::Rules;
