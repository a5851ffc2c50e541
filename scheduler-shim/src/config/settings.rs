//! The whole config, with its defaults filled in.

use std::path::{Path, PathBuf};
use std::time::Duration;

use anyhow::{Context, Result, anyhow, bail, ensure};
use berth_scheduler::text::printable;

use super::leader_election::LeaderElection;
use super::plugin::PluginConfig;
use super::profile::{ProfileConfig, percentage};
use super::{document, file, newer};

const DEFAULT_BURST: u32 = 100;

#[derive(Clone, Debug, PartialEq)]
pub struct Config {
    /// Never empty.
    pub profiles: Vec<ProfileConfig>,
    pub initial_backoff: Duration,
    pub max_backoff: Duration,
    pub client: ClientConnection,
    pub leader_election: LeaderElection,
    /// One line for each setting that has no effect, or may not mean what it seems to.
    pub warnings: Vec<String>,
}

#[derive(Clone, Debug, PartialEq)]
pub struct ClientConnection {
    pub kubeconfig: Option<PathBuf>,
    /// Unlimited unless the file gives a positive rate.
    pub qps: Option<f64>,
    pub burst: u32,
}

impl Config {
    /// Reads `--config`, if given, and adds each `--plugin` to every profile.
    pub fn load(path: Option<&Path>, plugin_flags: &[PathBuf]) -> Result<Self> {
        let prefix = path.map(|path| format!("{}: ", path.display())).unwrap_or_default();
        let one_line = |text: String| format!("{prefix}{text}").replace(char::is_control, " ");
        let mut warnings = Vec::new();
        let written = match path {
            Some(path) => document::read(path, &mut warnings),
            None => Ok(file::Configuration::default()),
        };
        let config = written.and_then(|written| Self::new(written, plugin_flags));
        let mut config = config.map_err(|error| anyhow!(one_line(format!("{error:#}"))))?;
        config.warnings = warnings.into_iter().chain(config.warnings).map(one_line).collect();
        Ok(config)
    }

    /// The plugins of every profile.
    pub fn plugins(&self) -> impl Iterator<Item = &PluginConfig> {
        self.profiles.iter().flat_map(|profile| &profile.plugins)
    }

    pub fn log_warnings(&self) {
        for warning in &self.warnings {
            tracing::warn!("{}", printable(warning, 4096));
        }
    }

    fn new(mut file: file::Configuration, plugin_flags: &[PathBuf]) -> Result<Self> {
        ensure!(
            file.extenders.is_empty(),
            "extenders: Berth does not call extenders, and would place pods without their checks; remove the setting"
        );
        ensure!(file.parallelism != Some(0), "parallelism: it must be greater than 0");
        let mut warnings = file.ignored().map(|name| format!("{name} is ignored: Berth has no such setting")).collect();

        let percentage = percentage(file.percentage_of_nodes_to_score)?;
        if file.profiles.is_empty() {
            file.profiles.push(file::Profile::default());
        }
        let mut profiles = Vec::new();
        for (index, mut written) in file.profiles.into_iter().enumerate() {
            let at = format!("profiles[{index}]");
            newer::remove_from(&mut written, &at, &mut warnings);
            let profile = ProfileConfig::new(written, &at, percentage, plugin_flags, &mut warnings)?;
            check_against_earlier(&profile, &at, &profiles)?;
            profiles.push(profile);
        }

        let initial = file.pod_initial_backoff_seconds.unwrap_or(1);
        let max = file.pod_max_backoff_seconds.unwrap_or(10);
        ensure!(initial > 0, "podInitialBackoffSeconds: it must be greater than 0");
        ensure!(max >= initial, "podMaxBackoffSeconds: {max} is less than podInitialBackoffSeconds, {initial}");

        Ok(Self {
            initial_backoff: Duration::from_secs(initial.into()),
            max_backoff: Duration::from_secs(max.into()),
            client: ClientConnection::new(file.client_connection),
            leader_election: LeaderElection::new(file.leader_election).context("leaderElection")?,
            profiles,
            warnings,
        })
    }
}

fn check_against_earlier(profile: &ProfileConfig, at: &str, earlier: &[ProfileConfig]) -> Result<()> {
    let name = &profile.scheduler_name;
    if let Some(other) = earlier.iter().position(|other| other.scheduler_name == *name) {
        bail!("{at}.schedulerName: {name:?} is also the name of profiles[{other}]");
    }
    ensure!(
        earlier.first().is_none_or(|first| first.sorts_like(profile)),
        "{at}.plugins.queueSort: it must be the same for all profiles, which share one queue"
    );
    Ok(())
}

impl ClientConnection {
    fn new(written: file::ClientConnection) -> Self {
        Self {
            kubeconfig: file::non_empty(written.kubeconfig).map(PathBuf::from),
            qps: (written.qps > 0.0).then_some(written.qps),
            burst: if written.burst == 0 { DEFAULT_BURST } else { written.burst },
        }
    }
}
