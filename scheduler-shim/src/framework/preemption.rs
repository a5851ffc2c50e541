//! PostFilter, and DefaultPreemption as kube-scheduler does it.

use std::cmp::Reverse;

use anyhow::ensure;
use berth_abi::{Cluster, Code, Hook, Kind, Labels, NodeId, Operator, Pod, PodId, Value};
use rustc_hash::FxHashMap;
use serde::Deserialize;

use super::dry_run::DryRun;
use super::profile::Body;
use super::{Cycle, Diagnosis, Framework, Nomination, Status};

pub const BUDGETS: Kind = Kind::new("policy/v1", "PodDisruptionBudget", "poddisruptionbudgets");

#[derive(Clone, Copy, Deserialize)]
#[serde(default, deny_unknown_fields, rename_all = "camelCase")]
pub struct PreemptionArgs {
    min_candidate_nodes_percentage: u32,
    min_candidate_nodes_absolute: u32,
}

impl Default for PreemptionArgs {
    fn default() -> Self {
        Self { min_candidate_nodes_percentage: 10, min_candidate_nodes_absolute: 100 }
    }
}

impl PreemptionArgs {
    pub fn parse(json: &str) -> anyhow::Result<Self> {
        let args: Self = serde_path_to_error::deserialize(serde_json::from_str::<serde_json::Value>(json)?)?;
        ensure!(args.min_candidate_nodes_percentage <= 100, "minCandidateNodesPercentage is above 100");
        ensure!(
            args.min_candidate_nodes_percentage > 0 || args.min_candidate_nodes_absolute > 0,
            "minCandidateNodesPercentage and minCandidateNodesAbsolute are both 0"
        );
        Ok(args)
    }
}

struct Candidate {
    node: NodeId,
    /// Most important first; never empty.
    victims: Vec<PodId>,
    broken_budgets: usize,
}

/// Higher priority first, then earlier start. A pod that has not started comes last.
fn importance(pod: Pod) -> (Reverse<i32>, i64) {
    (Reverse(pod.priority()), pod.started_at().unwrap_or(i64::MAX))
}

/// In preemption, an empty selector matches nothing.
fn selects(selector: Value, labels: &Labels) -> bool {
    let (equal, expressions) = (selector.get("matchLabels").fields(), selector.get("matchExpressions").items());
    let holds = |expression: Value| {
        let operator = match expression.get("operator").as_str() {
            Some("In") => Operator::In,
            Some("NotIn") => Operator::NotIn,
            Some("Exists") => Operator::Exists,
            Some("DoesNotExist") => Operator::DoesNotExist,
            _ => return false,
        };
        let label = expression.get("key").as_str().and_then(|key| labels.get(key));
        operator.matches(label, expression.get("values").items().filter_map(Value::as_str))
    };
    equal.len() + expressions.len() > 0
        && !labels.is_empty()
        && equal.into_iter().all(|(key, value)| labels.get(key).is_some_and(|label| Some(label) == value.as_str()))
        && expressions.into_iter().all(holds)
}

/// For each pod, whether evicting it after those before it would break a disruption budget.
fn breaks_budget(cluster: Cluster, pods: &[PodId]) -> Vec<bool> {
    let mut left = FxHashMap::default();
    let breaks = |pod: Pod| {
        let mut breaks = false;
        for budget in cluster.objects(BUDGETS).in_namespace(pod.namespace()) {
            let status = budget.document().get("status");
            if selects(budget.document().path("spec.selector"), pod.labels())
                && status.get("disruptedPods").get(pod.name()).is_null()
            {
                let left =
                    left.entry(budget.revision()).or_insert(status.get("disruptionsAllowed").as_i64().unwrap_or(0));
                *left = left.saturating_sub(1);
                breaks |= *left < 0;
            }
        }
        breaks
    };
    pods.iter().map(|pod| cluster.pod_at(*pod)).map(breaks).collect()
}

impl Cycle {
    /// Runs PostFilter, which may set the nomination, and gives what it adds to the pod's message.
    pub fn post_filter(&mut self, framework: &mut Framework, diagnosis: &Diagnosis) -> String {
        let mut reasons = Vec::new();
        let _ = self.timed(framework, Hook::PostFilter, |cycle, framework, profile| {
            let mut outcome = Ok(());
            for &(plugin, _) in profile.at(Hook::PostFilter) {
                let earlier = cycle.nomination.clone();
                let answer = if let Body::Preemption(args) = profile.plugins[plugin].body {
                    cycle.preempt(framework, plugin, args, diagnosis)
                } else {
                    let nodes: Vec<_> = diagnosis.iter().map(|(node, _)| node).collect();
                    framework.reply.results = diagnosis.iter().map(|(_, status)| status.code as i32).collect();
                    cycle.call(framework, plugin, Hook::PostFilter, &nodes)
                };
                if answer.as_ref().is_ok_and(|code| *code == Code::Success) {
                    reasons.clear();
                    return Ok(());
                }
                // Only a plugin that succeeded may evict, and one that failed may not even nominate.
                let is_sound = answer.as_ref().is_err_and(|status| status.code.is_rejection());
                if !is_sound || cycle.nomination.as_ref().is_some_and(|it| !it.victims.is_empty()) {
                    cycle.nomination = earlier;
                }
                let Err(status) = answer else { continue };
                reasons.extend(Some(status.message()).filter(|reason| !reason.is_empty()));
                let goes_on = status.code == Code::Unschedulable;
                outcome = Err(status);
                if !goes_on {
                    break;
                }
            }
            outcome
        });
        reasons.join(", ")
    }

    fn preempt(
        &mut self,
        framework: &mut Framework,
        plugin: usize,
        args: PreemptionArgs,
        diagnosis: &Diagnosis,
    ) -> Result<Code, Status> {
        framework.metrics.preemption_attempts.inc();
        let status = |code, reason: &str| Status { code, reason: reason.into(), plugin };
        let refusal = |reason: &str| Err(status(Code::Unschedulable, &format!("preemption: {reason}")));
        if let Some(reason) =
            framework.refused.get(&BUDGETS.into()).map(String::as_str).or(self.ineligibility(framework, diagnosis))
        {
            return refusal(reason);
        }
        let (mut nodes, mut hopeless, mut victimless) = (Vec::new(), Vec::new(), Vec::new());
        let cluster = framework.snapshot.cluster();
        let priority = cluster.pod_at(self.pod).priority();
        for (node, rejection) in diagnosis.iter() {
            match rejection.code {
                Code::Unschedulable if cluster.node_at(node).pods().any(|pod| pod.priority() < priority) => {
                    nodes.push(node)
                }
                Code::Unschedulable => victimless.push(node),
                _ => hopeless.push(node),
            }
        }
        let share = (nodes.len() + victimless.len()) * args.min_candidate_nodes_percentage as usize / 100;
        let enough = share.max(args.min_candidate_nodes_absolute as usize);
        let (mut candidates, mut failures) = (Vec::<Candidate>::new(), Diagnosis::default());
        failures
            .reject(hopeless, status(Code::UnschedulableAndUnresolvable, "Preemption is not helpful for scheduling"));
        failures.reject(
            victimless,
            status(Code::UnschedulableAndUnresolvable, "No preemption victims found for incoming pod"),
        );

        // A search that is cut short starts elsewhere next time.
        let start = if nodes.len() > enough { self.id as usize * 7919 % nodes.len() } else { 0 };
        nodes.rotate_left(start);
        let nominated = self.nominated_pods(framework);
        for node in nodes {
            let is_enough = candidates.len() >= enough && candidates.iter().any(|it| it.broken_budgets == 0);
            if is_enough || !candidates.is_empty() && self.plugin_out_of_time().is_some() {
                break;
            }
            let nominated = nominated.get(&node).map_or(&[][..], Vec::as_slice);
            let ignored = |cycle: &Self| cycle.seats.iter().filter(|seat| seat.is_ignored).count();
            let ignored_before = ignored(self);
            let outcome = self.dry_run(framework, node, |cycle, framework, run| {
                cycle.select_victims(framework, run, node, nominated)
            });
            // A plugin that fails now does not spoil what was found while it worked.
            if !candidates.is_empty() && (outcome.is_err() || ignored(self) > ignored_before) {
                break;
            }
            match outcome? {
                Ok(candidate) if candidate.victims.is_empty() => {
                    failures.reject([node], status(Code::Unschedulable, "Preemption is not helpful for scheduling"));
                }
                Ok(candidate) => candidates.push(candidate),
                Err(rejection) => failures.reject([node], rejection),
            }
        }

        let cluster = framework.snapshot.cluster();
        let cost = |candidate: &Candidate| {
            let (Reverse(highest), started) = importance(cluster.pod_at(candidate.victims[0]));
            // The offset keeps more victims from costing less when priorities are negative.
            let sum: i64 =
                candidate.victims.iter().map(|pod| i64::from(cluster.pod_at(*pod).priority()) + (1 << 31)).sum();
            (candidate.broken_budgets, highest, sum, candidate.victims.len(), Reverse(started))
        };
        let Some(best) = candidates.into_iter().min_by_key(cost) else {
            self.nomination = Some(Nomination::default());
            return refusal(&failures.message(cluster.nodes().len()));
        };
        framework.metrics.preemption_victims.observe(best.victims.len() as f64);
        self.nomination = Some(Nomination { node: cluster.node_at(best.node).name().into(), victims: best.victims });
        Ok(Code::Success)
    }

    fn ineligibility(&self, framework: &Framework, diagnosis: &Diagnosis) -> Option<&'static str> {
        let cluster = framework.snapshot.cluster();
        let pod = cluster.pod_at(self.pod);
        if !pod.may_preempt() {
            return Some("not eligible due to preemptionPolicy=Never.");
        }
        let nominated = self.nominated_node(framework)?;
        let is_hopeless =
            diagnosis.iter().any(|(node, status)| node == nominated && status.code != Code::Unschedulable);
        let is_leaving = |other: Pod| other.priority() < pod.priority() && framework.preempted.contains(&other.id());
        (!is_hopeless && cluster.node_at(nominated).pods().any(is_leaving))
            .then_some("not eligible due to a terminating pod on the nominated node.")
    }

    /// Removes every pod of lower priority, then gives back as many as still let the pod fit: first
    /// those that a budget protects, the most important first.
    fn select_victims(
        &mut self,
        framework: &mut Framework,
        run: &mut DryRun,
        node: NodeId,
        nominated: &[PodId],
    ) -> Result<Result<Candidate, Status>, Status> {
        let cluster = framework.snapshot.cluster();
        let priority = cluster.pod_at(self.pod).priority();
        let mut lower: Vec<_> =
            cluster.node_at(node).pods().filter(|pod| pod.priority() < priority).map(|pod| pod.id()).collect();
        lower.sort_by_key(|pod| importance(cluster.pod_at(*pod)));
        let mut order: Vec<_> = lower.iter().copied().zip(breaks_budget(cluster, &lower)).collect();
        order.sort_by_key(|(_, breaks)| !breaks);

        self.adjust(framework, run, Hook::RemovePod, &lower)?;
        if let Some(rejection) = self.verdict_with(framework, run, nominated)? {
            return Ok(Err(rejection));
        }
        let mut candidate = Candidate { node, victims: Vec::new(), broken_budgets: 0 };
        for (pod, breaks) in order {
            self.adjust(framework, run, Hook::AddPod, &[pod])?;
            if self.verdict_with(framework, run, nominated)?.is_some() {
                self.adjust(framework, run, Hook::RemovePod, &[pod])?;
                candidate.victims.push(pod);
                candidate.broken_budgets += usize::from(breaks);
            }
        }
        candidate.victims.sort_by_key(|pod| importance(framework.snapshot.cluster().pod_at(*pod)));
        Ok(Ok(candidate))
    }

    fn verdict_with(
        &mut self,
        framework: &mut Framework,
        run: &mut DryRun,
        nominated: &[PodId],
    ) -> Result<Option<Status>, Status> {
        let without = self.verdict(framework, run)?;
        if without.is_some() || nominated.is_empty() {
            return Ok(without);
        }
        self.adjust(framework, run, Hook::AddPod, nominated)?;
        let with = self.verdict(framework, run)?;
        self.adjust(framework, run, Hook::RemovePod, nominated)?;
        Ok(with)
    }
}
