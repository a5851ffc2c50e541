//! The KubeSchedulerConfiguration: what Berth honours of it, checked as kube-scheduler checks it.

mod file;
mod guest;
mod newer;
mod profile;
#[cfg(test)]
mod tests;

use std::path::{Path, PathBuf};
use std::time::Duration;

use anyhow::{Context, Result, anyhow, bail, ensure};

pub use self::guest::{GuestConfig, OnFailure, Source};
pub use self::profile::{PluginConfig, PluginKind, ProfileConfig};

#[derive(Clone, Debug, PartialEq)]
pub struct Config {
    /// Never empty.
    pub profiles: Vec<ProfileConfig>,
    pub initial_backoff: Duration,
    pub max_backoff: Duration,
    pub client: ClientConnection,
    pub leader_election: LeaderElection,
    /// One line for each setting that has no effect.
    pub warnings: Vec<String>,
}

#[derive(Clone, Debug, PartialEq)]
pub struct ClientConnection {
    pub kubeconfig: Option<PathBuf>,
    /// Unlimited unless the file gives a positive rate.
    pub qps: Option<f64>,
    pub burst: u32,
}

#[derive(Clone, Debug, PartialEq)]
pub struct LeaderElection {
    pub enabled: bool,
    pub lease_duration: Duration,
    pub renew_deadline: Duration,
    pub retry_period: Duration,
    /// The first profile's scheduler name by default, so as not to contend for kube-scheduler's Lease.
    pub name: String,
    pub namespace: Option<String>,
}

impl Config {
    /// Reads `--config`, if given, and adds each `--plugin` to every profile.
    pub fn load(file: Option<&Path>, plugin_flags: &[PathBuf]) -> Result<Self> {
        let prefix = file.map(|path| format!("{}: ", path.display())).unwrap_or_default();
        let one_line = |text: String| format!("{prefix}{text}").replace(char::is_control, " ");
        let written = file.map_or_else(|| Ok(file::Configuration::default()), file::read);
        let mut config = written
            .and_then(|written| Self::new(written, plugin_flags))
            .map_err(|error| anyhow!(one_line(format!("{error:#}"))))?;
        config.warnings = config.warnings.into_iter().map(one_line).collect();
        Ok(config)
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
        let mut profiles: Vec<ProfileConfig> = Vec::new();
        for (index, mut profile) in file.profiles.into_iter().enumerate() {
            newer::remove_from(&mut profile, &format!("profiles[{index}]"), &mut warnings);
            let profile = ProfileConfig::new(profile, index, percentage, plugin_flags, &mut warnings)?;
            let name = &profile.scheduler_name;
            if let Some(other) = profiles.iter().position(|other| other.scheduler_name == *name) {
                bail!("profiles[{index}].schedulerName: {name:?} is also the name of profiles[{other}]");
            }
            ensure!(
                profiles.first().is_none_or(|first| first.sorts_like(&profile)),
                "profiles[{index}].plugins.queueSort: it must be the same for all profiles, which share one queue"
            );
            profiles.push(profile);
        }

        let initial = file.pod_initial_backoff_seconds.unwrap_or(1);
        let max = file.pod_max_backoff_seconds.unwrap_or(10);
        ensure!(initial > 0, "podInitialBackoffSeconds: it must be greater than 0");
        ensure!(max >= initial, "podMaxBackoffSeconds: {max} is less than podInitialBackoffSeconds, {initial}");

        let client = file.client_connection;
        let first_name = profiles.first().map_or("", |first| &first.scheduler_name);
        Ok(Self {
            initial_backoff: Duration::from_secs(initial.into()),
            max_backoff: Duration::from_secs(max.into()),
            client: ClientConnection {
                kubeconfig: non_empty(client.kubeconfig).map(PathBuf::from),
                qps: Some(client.qps).filter(|qps| *qps > 0.0),
                burst: if client.burst == 0 { 100 } else { client.burst },
            },
            leader_election: LeaderElection::new(file.leader_election, first_name).context("leaderElection")?,
            profiles,
            warnings,
        })
    }
}

impl LeaderElection {
    fn new(file: file::LeaderElection, default_name: &str) -> Result<Self> {
        let or = |written: file::GoDuration, seconds| {
            if written.0.is_zero() { Duration::from_secs(seconds) } else { written.0 }
        };
        let (lease, renew, retry) =
            (or(file.lease_duration, 15), or(file.renew_deadline, 10), or(file.retry_period, 2));
        let enabled = file.leader_elect.unwrap_or(true);
        if enabled {
            let lock = file.resource_lock;
            ensure!(lock.is_empty() || lock == "leases", "resourceLock must be \"leases\", not {lock:?}");
            ensure!(lease > renew, "leaseDuration ({lease:?}) must be greater than renewDeadline ({renew:?})");
            // A retry may be a fifth late.
            ensure!(
                renew > retry + retry / 5,
                "renewDeadline ({renew:?}) must be greater than 1.2 times retryPeriod ({retry:?})"
            );
        }
        Ok(Self {
            enabled,
            lease_duration: lease,
            renew_deadline: renew,
            retry_period: retry,
            name: non_empty(file.resource_name).unwrap_or_else(|| default_name.into()),
            namespace: non_empty(file.resource_namespace),
        })
    }
}

fn percentage(written: Option<i64>) -> Result<Option<u32>> {
    let check = |value| {
        let valid = u32::try_from(value).ok().filter(|value| *value <= 100);
        valid.ok_or_else(|| anyhow!("percentageOfNodesToScore: {value} is not between 0 and 100"))
    };
    written.map(check).transpose()
}

fn non_empty(text: String) -> Option<String> {
    Some(text).filter(|text| !text.is_empty())
}
