//! The status of ElasticQuotas and Queues, and the same as gauges.

use std::collections::BTreeMap;
use std::rc::Rc;

use berth_sdk::{Kind, PodState, Report, Subject};
use serde_json::json;

use crate::amounts::{Amounts, quantity};
use crate::ledger::Ledger;
use crate::lineage::real_max;
use crate::teams::{ELASTIC_QUOTAS, KOORDINATOR_QUOTAS, QUEUES, Team};
use crate::usage::Usage;

/// Its pods are in every namespace, so they do not show that a team is another scheduler's.
const DEFAULT_SCHEDULER: &str = "default-scheduler";
/// For one team, so that a call's reply stays within its limit.
const MAX_RESOURCES: usize = 8;

/// Whose pods a team has, with the teams below it.
#[derive(Clone, Copy, Default)]
struct Census {
    /// Only those that are ours.
    pending: usize,
    has_own: bool,
    has_default_schedulers: bool,
    has_foreign: bool,
}

/// A cache of each team's census, by the team's title. It is taken once a round.
#[derive(Default)]
pub struct Reporter {
    round: Option<i64>,
    censuses: BTreeMap<String, Census>,
}

impl Reporter {
    pub fn report(&mut self, ledger: &Ledger, report: &Report) {
        let usage = Usage::new(ledger, report.cycle());
        if self.round.replace(report.round()) != Some(report.round()) {
            self.take_censuses(ledger, &usage, report);
        }
        for kind in [QUEUES, ELASTIC_QUOTAS, KOORDINATOR_QUOTAS] {
            for subject in report.subjects(kind) {
                let object = subject.object();
                let teams = ledger.teams();
                let team = if kind == QUEUES { teams.queue(object.name()) } else { teams.quota_in(object.namespace()) };
                let Some(team) = team else { continue };
                let census = self.censuses.get(&team.title).copied().unwrap_or_default();
                let figures = Figures::of(team, census, &usage);
                figures.set_gauges(kind, report);
                if is_ours(subject, census) {
                    figures.set_status(kind, subject, report);
                }
            }
        }
    }

    fn take_censuses(&mut self, ledger: &Ledger, usage: &Usage, report: &Report) {
        let own_names = report.scheduler_names();
        let mut censuses = vec![Census::default(); ledger.teams().all().len()];
        let mut count = |team: &Rc<Team>, scheduler_name: &str, pending: usize| {
            let is_own = own_names.contains(&scheduler_name);
            for team in team.lineage() {
                let census = &mut censuses[team.index];
                census.pending += if is_own { pending } else { 0 };
                census.has_own |= is_own;
                census.has_default_schedulers |= !is_own && scheduler_name == DEFAULT_SCHEDULER;
                census.has_foreign |= !is_own && scheduler_name != DEFAULT_SCHEDULER;
            }
        };
        for (team, scheduler_name) in ledger.schedulers() {
            count(team, scheduler_name, 0);
        }
        let pods = usage.cycle().cluster().same_label_pods().flat_map(|set| set.pods());
        for pod in pods.filter(|pod| pod.state() == PodState::Pending) {
            if let Some(team) = usage.team_of(pod) {
                count(team, pod.scheduler_name(), 1);
            }
        }
        self.censuses = ledger.teams().all().iter().map(|team| team.title.clone()).zip(censuses).collect();
    }
}

/// A team with no pods is taken for ours if Berth wrote its status, or nobody has said what it uses.
fn is_ours(subject: Subject, census: Census) -> bool {
    let status = subject.object().document().get("status");
    let is_unclaimed = status.get("used").is_null() && status.get("allocated").is_null();
    let has_own_status = subject.was_reported() || !status.get("pendingPods").is_null();
    !census.has_foreign && (census.has_own || has_own_status || (is_unclaimed && !census.has_default_schedulers))
}

struct Figures<'t> {
    team: &'t Rc<Team>,
    /// Of CPU, memory, and what the team's terms name.
    used: Amounts,
    borrowed: Amounts,
    min: Amounts,
    max: Amounts,
    pending: usize,
}

fn quantities(amounts: &Amounts) -> BTreeMap<&str, String> {
    amounts.iter().map(|(resource, amount)| (resource, quantity(resource, amount))).collect()
}

/// For a column of `kubectl get`.
fn summary(amounts: &Amounts) -> Option<String> {
    let parts =
        Vec::from_iter(amounts.used().map(|(resource, amount)| format!("{resource}={}", quantity(resource, amount))));
    (!parts.is_empty()).then(|| parts.join(","))
}

impl<'t> Figures<'t> {
    fn of(team: &'t Rc<Team>, census: Census, usage: &Usage) -> Self {
        let placed = usage.placed_in(team);
        let named = team.terms.min.plus(&team.terms.max);
        let others = placed.used().filter(|(resource, _)| *resource != "pods" && named.named(resource).is_none());
        let resources = named.iter().chain(others).map(|(resource, _)| resource).take(MAX_RESOURCES);
        let used = Amounts::from_iter(resources.map(|resource| (resource, placed.get(resource))));
        // The CPUs of a team whose terms name only GPUs are nobody's loan.
        let is_lent = |(resource, _): &(&str, i64)| named.named(resource).is_some() || named.iter().next().is_none();
        let borrowed = if team.is_root() { Amounts::default() } else { used.beyond(&team.terms.min) };
        let shown = |bounds: &Amounts| bounds.iter().filter(|(resource, _)| used.named(resource).is_some()).collect();
        Self {
            team,
            borrowed: borrowed.iter().filter(is_lent).collect(),
            min: shown(&team.terms.min),
            max: shown(&real_max(team, usage)),
            pending: census.pending,
            used,
        }
    }

    fn set_status(&self, kind: Kind, subject: Subject, report: &Report) {
        let mut status = json!({
            "borrowed": quantities(&self.borrowed),
            "min": quantities(&self.min),
            "max": quantities(&self.max),
            "usedSummary": summary(&self.used),
            "borrowedSummary": summary(&self.borrowed),
            "pendingPods": self.pending,
            "problem": self.team.problem,
        });
        status[if kind == QUEUES { "allocated" } else { "used" }] = json!(quantities(&self.used));
        // Volcano's tools close a queue by its state, and admit jobs only to one that is open.
        if kind == QUEUES && subject.object().document().path("status.state").is_null() {
            status["state"] = "Open".into();
        }
        report.set_status(subject, &status);
    }

    fn set_gauges(&self, kind: Kind, report: &Report) {
        let labels = [("kind", kind.kind()), ("team", self.team.name.as_str())];
        report.set_gauge("quota_pending_pods", &labels, self.pending as f64);
        report.set_gauge("quota_invalid", &labels, f64::from(u8::from(self.team.problem.is_some())));
        for (resource, used) in self.used.iter() {
            let amounts = [
                ("quota_used", Some(used)),
                ("quota_borrowed", Some(self.borrowed.get(resource))),
                ("quota_min", self.min.named(resource)),
                ("quota_max", self.max.named(resource)),
            ];
            let unit = if resource == "cpu" { 1000.0 } else { 1.0 };
            for (name, amount) in amounts.into_iter().filter_map(|(name, amount)| Some((name, amount?))) {
                report.set_gauge(name, &[labels[0], labels[1], ("resource", resource)], amount as f64 / unit);
            }
        }
    }
}
