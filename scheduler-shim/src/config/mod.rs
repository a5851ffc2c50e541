//! The KubeSchedulerConfiguration: what Berth honours of it, checked as kube-scheduler checks it.

mod document;
mod extension_points;
mod file;
mod guest;
mod leader_election;
mod newer;
mod plugin;
mod profile;
mod settings;
mod source;
#[cfg(test)]
mod tests;

pub use self::guest::{Grant, GuestConfig, OnFailure};
pub use self::leader_election::LeaderElection;
pub use self::plugin::{PluginConfig, PluginKind};
pub use self::profile::ProfileConfig;
pub use self::settings::{ClientConnection, Config};
pub use self::source::Source;
