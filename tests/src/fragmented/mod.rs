//! Clusters as plain data, and the judge of plans for them. It shares no code with Berth.

mod checker;
mod churn;
mod cluster;
mod manifests;

pub use self::checker::Gain;
pub use self::cluster::{Amounts, App, CPU, Cluster, Node, Pin, Replica, Rule};
