//! Each controller's way from what a workload has to a plan.

use std::collections::{HashMap, HashSet};

use anyhow::{Result, ensure};
use serde_json::Value;

use super::daemon_set;
use super::family::Family;
use super::plan::{Plan, PlannedPod};
use super::revision::Revisions;
use super::rollout::{self, Pace};
use super::spec::{Share, Workload};
use crate::controllers::names::Names;
use crate::read::Turn;
use crate::read::json::text;
use crate::read::object::{Object, Progress};

const INDEX: &str = "batch.kubernetes.io/job-completion-index";

/// All that is known of one workload.
pub struct Situation<'a> {
    pub object: &'a Object,
    pub workload: &'a Workload,
    pub family: &'a Family<'a>,
    pub revisions: Revisions<'a>,
}

impl Situation<'_> {
    fn new_pod(&self, names: &mut Names) -> PlannedPod {
        let name = names.generate("Pod", self.object.namespace(), &format!("{}-", self.object.name()));
        PlannedPod { name, ..PlannedPod::default() }
    }

    /// How many current pods there are. The workload's status may count pods that were left out of the files.
    fn existing(&self) -> usize {
        let unlisted = self.workload.counted_pods().saturating_sub(self.family.active_pods().len());
        self.revisions.current.len() + unlisted
    }

    /// Deleting running pods makes every answer rosier, so that takes a sign that the workload was larger before.
    fn has_shrunk(&self, replicas: usize) -> bool {
        let is_new_beside_dump = !self.object.is_applied() && !self.family.replica_sets.is_empty();
        let was_larger =
            self.object.live_template().is_some() || is_new_beside_dump || self.workload.counted_pods() > replicas;
        was_larger && self.workload.spec.replicas.is_some()
    }

    /// For a Deployment, a ReplicaSet or a ReplicationController.
    pub fn plan_replicas(&self, replicas: usize, names: &mut Names) -> Plan {
        let mut plan = Plan { replica_set: self.revisions.replica_set.clone(), ..Plan::default() };
        if self.workload.spec.paused {
            return plan;
        }
        plan.pods = (self.existing()..replicas).map(|_| self.new_pod(names)).collect();
        let mut kept = self.revisions.current.clone();
        kept.sort_by_key(|pod| pod.progress() == Progress::Pending);
        let is_mid_rollout = kept.iter().any(|pod| pod.owners().first() != kept[0].owners().first());
        if self.has_shrunk(replicas) && !is_mid_rollout {
            plan.deleted.extend(kept.iter().skip(replicas).map(|pod| pod.name().to_owned()));
        }

        let strategy = &self.workload.spec.strategy;
        let quarter = Share::Percent(25);
        let surge = strategy.rolling_update.max_surge.unwrap_or(quarter).rounded_up(replicas);
        let unavailable = strategy.rolling_update.max_unavailable.unwrap_or(quarter).rounded_down(replicas);
        let pace = match strategy.r#type.as_str() {
            "Recreate" => Pace { surge: 0, unavailable: usize::MAX },
            _ => Pace { surge, unavailable: unavailable.max(usize::from(surge == 0)) },
        };
        rollout::roll(&mut plan, &self.revisions.outdated, pace);
        plan
    }

    pub fn plan_job(&self, running: usize, names: &mut Names) -> Result<Plan> {
        let mut taken = HashSet::new();
        if self.workload.spec.completion_mode == "Indexed" && self.existing() < running {
            for pod in self.family.pods.iter().filter(|pod| pod.progress() != Progress::Ended) {
                taken.extend(text(&pod.tree()?["metadata"]["annotations"][INDEX]).parse::<u64>());
            }
        }
        let indexes = (0..).filter(|index| !taken.contains(index)).take(running.saturating_sub(self.existing()));
        Ok(Plan { pods: indexes.map(|index| PlannedPod { index, ..self.new_pod(names) }).collect(), ..Plan::default() })
    }

    pub fn plan_stateful_set(&self, replicas: usize, names: &mut Names) -> Result<Plan> {
        let namespace = self.object.namespace();
        let set = self.object.name();
        let spec = &self.workload.spec;
        let ordinal = |pod: &Object| pod.name().strip_prefix(set)?.strip_prefix('-')?.parse::<u64>().ok();
        let own = HashMap::<_, _>::from_iter(self.family.pods.iter().filter_map(|pod| Some((ordinal(pod)?, *pod))));
        let start = u64::from(spec.ordinals.start);
        let ordinals = start..start + replicas as u64;
        let has_unlisted_pods = own.len() < self.workload.counted_pods();

        let mut plan = Plan::default();
        let mut unplaced = None;
        for index in ordinals.clone() {
            let name = format!("{set}-{index}");
            match own.get(&index) {
                Some(pod) if pod.progress() == Progress::Pending => unplaced = Some(name),
                Some(_) => {}
                None if has_unlisted_pods && index - start < self.workload.counted_pods() as u64 => {}
                None => {
                    let is_free = names.take("Pod", namespace, &name);
                    ensure!(is_free, "it would create Pod {namespace}/{name}, which is already in the files");
                    let after = unplaced.replace(name.clone()).filter(|_| spec.pod_management_policy != "Parallel");
                    plan.pods.push(PlannedPod { name, index, node: None, turn: Turn { after, ..Turn::default() } });
                }
            }
        }
        if self.has_shrunk(replicas) {
            plan.deleted
                .extend(own.iter().filter(|(it, _)| !ordinals.contains(it)).map(|(_, pod)| pod.name().to_owned()));
        }

        let updated = start + u64::from(spec.strategy.rolling_update.partition)..ordinals.end;
        let mut replacements = Vec::new();
        for pod in self.revisions.outdated.iter().filter(|_| spec.strategy.r#type != "OnDelete") {
            if let Some(index) = ordinal(pod).filter(|index| updated.contains(index)) {
                replacements.push((*pod, PlannedPod { name: pod.name().to_owned(), index, ..PlannedPod::default() }));
            }
        }
        replacements.sort_by_key(|(_, new)| std::cmp::Reverse(new.index));
        rollout::replace_in_turn(&mut plan, replacements, 1);
        Ok(plan)
    }

    /// `pod` is the DaemonSet's template as admitted, and `nodes` are trees.
    pub fn plan_daemon_set(&self, pod: &Value, nodes: &[Value], names: &mut Names) -> Result<Plan> {
        let mut occupied = HashSet::new();
        for pod in &self.family.pods {
            occupied.extend(daemon_set::node_of(&pod.tree()?).map(String::from));
        }
        let mut plan = Plan::default();
        let suitable = daemon_set::suitable_nodes(pod, nodes)?;
        for node in suitable.iter().filter(|node| !occupied.contains(**node)) {
            plan.pods.push(PlannedPod { node: Some(node.to_string()), ..self.new_pod(names) });
        }

        let strategy = &self.workload.spec.strategy;
        let suitable = HashSet::<&str>::from_iter(suitable);
        let mut replacements = Vec::new();
        for old in self.revisions.outdated.iter().filter(|_| strategy.r#type != "OnDelete") {
            match daemon_set::node_of(&old.tree()?).filter(|node| suitable.contains(node)) {
                Some(node) => replacements.push((*old, PlannedPod { node: Some(node.into()), ..self.new_pod(names) })),
                None => plan.deleted.push(old.name().to_owned()),
            }
        }
        let at_once = strategy.rolling_update.max_unavailable.map_or(1, |share| share.rounded_up(suitable.len()));
        rollout::replace_in_turn(&mut plan, replacements, at_once.max(1));
        Ok(plan)
    }
}
