//! `leaderElection`.

use std::collections::BTreeMap;
use std::time::Duration;

use anyhow::{Result, ensure};
use berth_abi::is_dns_subdomain;
use berth_client::Election;
use berth_objects::NodeSelector;
use sha2::{Digest, Sha256};

use super::file::{self, non_empty};

const DEFAULT_NAME: &str = "berth";

#[derive(Clone, Debug, PartialEq)]
pub struct LeaderElection {
    pub enabled: bool,
    pub lease_duration: Duration,
    pub renew_deadline: Duration,
    pub retry_period: Duration,
    pub name: Option<String>,
    pub namespace: String,
}

impl LeaderElection {
    pub(super) fn new(written: file::LeaderElection) -> Result<Self> {
        let lease = written.lease_duration.or_if_zero(Duration::from_secs(15));
        let renew = written.renew_deadline.or_if_zero(Duration::from_secs(10));
        let retry = written.retry_period.or_if_zero(Duration::from_secs(2));
        let enabled = written.leader_elect.unwrap_or(true);
        if enabled {
            let lock = written.resource_lock;
            ensure!(lock.is_empty() || lock == "leases", "resourceLock must be \"leases\", not {lock:?}");
            let name = &written.resource_name;
            ensure!(
                name.is_empty() || is_dns_subdomain(name),
                "resourceName must be lower-case letters, digits, '-' and '.', not {name:?}"
            );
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
            name: non_empty(written.resource_name),
            namespace: non_empty(written.resource_namespace).unwrap_or_else(|| "kube-system".into()),
        })
    }

    /// The default Lease does not depend on the profiles, which a reload may rename. It does depend on the nodes, so
    /// that each part of a split cluster has a leader.
    pub fn election(&self, nodes: Option<&NodeSelector>) -> Election {
        let default_name = || match nodes {
            Some(nodes) => format!("{DEFAULT_NAME}-{}", hex::encode(&Sha256::digest(nodes.canonical())[..4])),
            None => DEFAULT_NAME.into(),
        };
        Election {
            namespace: self.namespace.clone(),
            name: self.name.clone().unwrap_or_else(default_name),
            lease_duration: self.lease_duration,
            renew_deadline: self.renew_deadline,
            retry_period: self.retry_period,
            annotations: BTreeMap::new(),
        }
    }
}
