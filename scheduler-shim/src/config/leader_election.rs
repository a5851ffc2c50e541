//! `leaderElection`.

use std::time::Duration;

use anyhow::{Result, ensure};

use super::file::{self, non_empty};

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

impl LeaderElection {
    pub(super) fn new(written: file::LeaderElection, default_name: &str) -> Result<Self> {
        let lease = written.lease_duration.or_if_zero(Duration::from_secs(15));
        let renew = written.renew_deadline.or_if_zero(Duration::from_secs(10));
        let retry = written.retry_period.or_if_zero(Duration::from_secs(2));
        let enabled = written.leader_elect.unwrap_or(true);
        if enabled {
            let lock = written.resource_lock;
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
            name: non_empty(written.resource_name).unwrap_or_else(|| default_name.into()),
            namespace: non_empty(written.resource_namespace),
        })
    }
}
