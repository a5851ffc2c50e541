//! What `explain` prints.

use std::io::{self, Write};

use berth_scheduler::text::printable;
use berth_scheduler::{Answer, Explanation, NodeReport};
use serde::Serialize;
use serde_json::Value;

use crate::config::Config;
use crate::simulate::nodes_table;

/// Who says where the pod would go, or why not.
#[derive(Clone, Copy, Default, PartialEq, Serialize)]
#[serde(rename_all = "camelCase")]
enum Source {
    /// The running scheduler.
    Scheduler,
    /// The pod's `PodScheduled` condition.
    #[default]
    Condition,
    /// An attempt on a copy of the cluster.
    Copy,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct Waiting {
    job: String,
    pods: usize,
    place: usize,
    jobs: usize,
    earliest_start: Option<String>,
}

#[derive(Default, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Report<'a> {
    namespace: &'a str,
    name: &'a str,
    scheduler_name: &'a str,
    bound_to: Option<&'a str>,
    source: Source,
    /// Where the pod would go now.
    node: Option<String>,
    /// Why the pod would go nowhere.
    message: Option<String>,
    /// What the pod's condition says.
    condition: Option<&'a str>,
    /// Where the pod would wait while `victims` are evicted.
    nominated_node: Option<String>,
    victims: Vec<String>,
    waiting: Option<Waiting>,
    nodes: Vec<NodeReport>,
    #[serde(skip)]
    phase: &'a str,
    #[serde(skip)]
    lacks_profile: bool,
}

impl<'a> Report<'a> {
    pub fn new(pod: &'a Value) -> Self {
        let mut conditions = pod["status"]["conditions"].as_array().into_iter().flatten();
        let condition = conditions.find(|it| it["type"] == "PodScheduled" && it["status"] == "False");
        Self {
            namespace: pod["metadata"]["namespace"].as_str().unwrap_or_default(),
            name: pod["metadata"]["name"].as_str().unwrap_or_default(),
            scheduler_name: pod["spec"]["schedulerName"].as_str().unwrap_or_default(),
            bound_to: pod["spec"]["nodeName"].as_str(),
            condition: condition.and_then(|condition| condition["message"].as_str()),
            phase: pod["status"]["phase"].as_str().unwrap_or("Pending"),
            ..Self::default()
        }
    }

    pub fn is_pending(&self) -> bool {
        self.bound_to.is_none() && self.phase == "Pending"
    }

    /// Whether the pod's scheduler has written why it is not placed.
    pub fn has_verdict(&self) -> bool {
        self.is_pending() && self.condition.is_some()
    }

    pub fn take_verdict(&mut self) {
        self.message = self.condition.map(String::from);
    }

    pub fn take_answer(&mut self, answer: Answer) {
        let Answer { job, pods, place, jobs, message, earliest_start, nominated_node, nodes } = answer;
        self.source = Source::Scheduler;
        self.waiting = Some(Waiting { job, pods, place, jobs, earliest_start });
        self.message = message;
        self.nominated_node = nominated_node;
        self.nodes = nodes;
    }

    pub fn take_explanation(&mut self, Explanation { outcome, nodes, preemption }: Explanation, config: &Config) {
        self.source = Source::Copy;
        self.node = outcome.clone().ok();
        self.message = outcome.err();
        self.nominated_node = preemption.as_ref().map(|preemption| preemption.node.clone());
        self.victims = preemption.map(|preemption| preemption.victims).unwrap_or_default();
        self.nodes = nodes;
        self.lacks_profile = config.profiles.iter().all(|profile| profile.scheduler_name != self.scheduler_name);
    }

    pub fn write_text(&self, out: &mut dyn Write) -> io::Result<()> {
        let Self { namespace, name, phase, .. } = self;
        let mut lines = vec![match self.bound_to {
            Some(node) => format!("{namespace}/{name} is bound to {node}."),
            None => format!("{namespace}/{name} is {phase}."),
        }];
        match &self.waiting {
            Some(waiting) => self.describe_wait(waiting, &mut lines),
            None => self.describe_attempt(&mut lines),
        }
        for line in lines {
            writeln!(out, "{}", printable(&line, 16 << 10))?;
        }
        if self.nodes.is_empty() {
            return Ok(());
        }
        writeln!(out)?;
        nodes_table(out, &self.nodes, self.node.as_deref())
    }

    fn describe_wait(&self, Waiting { job, pods, place, jobs, earliest_start }: &Waiting, lines: &mut Vec<String>) {
        lines.push(format!("{job} has {pods} waiting pod(s), and is in place {place} of {jobs} in the queue."));
        lines.push(match &self.message {
            Some(message) => format!("It waits because: {message}"),
            None => "It has not been tried yet.".into(),
        });
        lines.extend(self.nominated_node.as_ref().map(|node| format!("Room is held for it on {node}.")));
        lines.extend(earliest_start.as_ref().map(|time| format!("Earliest start: {time}")));
    }

    fn describe_attempt(&self, lines: &mut Vec<String>) {
        let verdict = self.condition.filter(|_| self.is_pending());
        lines.extend(verdict.map(|verdict| format!("Its scheduler last said: {verdict}")));
        if self.source != Source::Copy {
            return;
        }
        if self.lacks_profile {
            let name = self.scheduler_name;
            lines.push(format!(
                "It names the scheduler {name}, which this config lacks; below is the first profile's view."
            ));
        }
        lines.extend(self.node.as_ref().map(|node| format!("Placed now, it would go to {node}.")));
        lines.extend(self.message.as_ref().map(|message| format!("Placed now, it would fail: {message}")));
        let victims = self.victims.join(", ");
        lines.extend(
            self.nominated_node.as_ref().map(|node| format!("It would preempt {victims} and then go to {node}.")),
        );
    }
}
