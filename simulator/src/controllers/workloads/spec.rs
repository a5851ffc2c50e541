//! The fields of a workload that say how many pods it has, and how they are replaced.

use anyhow::{Context, Result};
use serde::Deserialize;
use serde_json::Value;

use crate::read::json;

#[derive(Deserialize, Default)]
#[serde(default)]
pub struct Workload {
    pub spec: Spec,
    pub status: Status,
}

#[derive(Deserialize, Default)]
#[serde(default, rename_all = "camelCase", expecting = "a mapping")]
pub struct Spec {
    pub replicas: Option<u32>,
    pub paused: bool,
    pub ordinals: Ordinals,
    pub pod_management_policy: String,
    #[serde(rename = "volumeClaimTemplates")]
    _claim_templates: Vec<Value>,
    pub parallelism: Option<u32>,
    pub completions: Option<u32>,
    pub completion_mode: String,
    pub suspend: bool,
    #[serde(alias = "updateStrategy")]
    pub strategy: Strategy,
}

#[derive(Deserialize, Default)]
#[serde(default, expecting = "a mapping")]
pub struct Ordinals {
    pub start: u32,
}

#[derive(Deserialize, Default)]
#[serde(default, rename_all = "camelCase", expecting = "a mapping")]
pub struct Strategy {
    pub r#type: String,
    pub rolling_update: RollingUpdate,
}

#[derive(Deserialize, Default)]
#[serde(default, rename_all = "camelCase", expecting = "a mapping")]
pub struct RollingUpdate {
    pub max_surge: Option<Share>,
    pub max_unavailable: Option<Share>,
    pub partition: u32,
}

#[derive(Deserialize, Default)]
#[serde(default, rename_all = "camelCase", expecting = "a mapping")]
pub struct Status {
    pub observed_generation: Option<i64>,
    pub replicas: u32,
    pub active: Value,
    pub desired_number_scheduled: u32,
    pub succeeded: u32,
    pub conditions: Vec<Value>,
}

/// A number of pods, or a percentage of them.
#[derive(Clone, Copy, Deserialize)]
#[serde(try_from = "Value")]
pub enum Share {
    Pods(usize),
    Percent(usize),
}

impl TryFrom<Value> for Share {
    type Error = anyhow::Error;

    fn try_from(value: Value) -> Result<Self> {
        let pods = value.as_u64().and_then(|pods| u32::try_from(pods).ok());
        let percent = json::text(&value).strip_suffix('%').and_then(|percent| percent.parse::<u16>().ok());
        let share = pods.map(|pods| Self::Pods(pods as usize)).or(percent.map(|it| Self::Percent(it.into())));
        share.context("it must be a whole number or a percentage")
    }
}

impl Share {
    pub fn rounded_up(self, total: usize) -> usize {
        match self {
            Self::Pods(pods) => pods,
            Self::Percent(percent) => (total * percent).div_ceil(100),
        }
    }

    pub fn rounded_down(self, total: usize) -> usize {
        match self {
            Self::Pods(pods) => pods,
            Self::Percent(percent) => total * percent / 100,
        }
    }
}

impl Workload {
    /// How many pods the workload's controller last counted.
    pub fn counted_pods(&self) -> usize {
        let active = self.status.active.as_u64().unwrap_or(0) as usize;
        active.max(self.status.replicas.max(self.status.desired_number_scheduled) as usize)
    }

    /// How many pods a Job runs now, given how many are known to have succeeded.
    pub fn pods_of_job(&self, succeeded: usize) -> usize {
        let ends = ["Complete", "Failed", "FailureTarget", "SuccessCriteriaMet"];
        let is_end = |it: &Value| it["status"] == "True" && ends.contains(&json::text(&it["type"]));
        let succeeded = succeeded.max(self.status.succeeded as usize);
        let left = match self.spec.completions {
            _ if self.spec.suspend || self.status.conditions.iter().any(is_end) => 0,
            Some(completions) => (completions as usize).saturating_sub(succeeded),
            None if succeeded > 0 => 0,
            None => usize::MAX,
        };
        left.min(self.spec.parallelism.unwrap_or(1) as usize)
    }
}
