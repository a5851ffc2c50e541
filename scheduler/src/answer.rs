//! What the running scheduler says of a pod that waits.

use berth_abi::PodId;
use serde::{Deserialize, Serialize};

use crate::action::NodeReport;
use crate::clock::time_of;
use crate::framework::Environment;
use crate::status::PodStatuses;
use crate::waiting_jobs::WaitingJob;

#[derive(Clone, Debug, Default, Deserialize, Serialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Answer {
    /// The pod's gang, its controller or itself, such as `Job ml/training`.
    pub job: String,
    /// How many of the job's pods wait.
    pub pods: usize,
    /// From 1.
    pub place: usize,
    /// How many jobs wait in all.
    pub jobs: usize,
    /// Why the pod's last attempt failed. `None` before its first.
    pub message: Option<String>,
    pub earliest_start: Option<String>,
    /// Where the pod waits for its victims to leave.
    pub nominated_node: Option<String>,
    /// Each node's verdict now, if that was asked for and the pod is placed by itself.
    pub nodes: Vec<NodeReport>,
}

impl Answer {
    /// For a pod of the job at this position.
    pub(crate) fn of(
        pod: PodId,
        position: usize,
        jobs: &[WaitingJob],
        statuses: &PodStatuses,
        env: &Environment,
    ) -> Self {
        let job = &jobs[position];
        Self {
            job: job.title(env),
            pods: job.pods().len(),
            place: position + 1,
            jobs: jobs.len(),
            message: statuses.message_of(pod).map(String::from),
            earliest_start: job.earliest_start(env).map(|time| time_of(time).to_string()),
            nominated_node: env.holds.nominated_node(pod).map(String::from),
            nodes: Vec::new(),
        }
    }
}
