//! Where no node fits, both schedulers choose the same node and the same victims.
//!
//! kube-scheduler leaves three things to chance: which nodes it samples from more than 100, the order of a node's pods
//! that have one priority and start time, and the choice among nodes whose most important victims have one priority and
//! start time. These clusters are small and have no two such pods, so the answers must be equal.

use std::collections::BTreeSet;
use std::fs;
use std::path::Path;

use berth_tests::{Api, ControlPlane, Value, json, wait_until};

use crate::crowded;
use crate::dice::Dice;
use crate::harness::{self, Tally};
use crate::stock::{Judgement, Preemption, Stock};

const PROBES_PER_CLUSTER: u64 = 50;
/// A cycle then ends only after its evictions, which does not change the choice.
const SYNCHRONOUS: &str = "--feature-gates=SchedulerAsyncPreemption=false";

/// Something that the choice of victims depends on. The probes must show that Berth would go wrong without each.
#[derive(Clone, Copy, Debug)]
enum Ingredient {
    Budgets,
    StartTimes,
    Filter(&'static str),
}

const INGREDIENTS: [Ingredient; 6] = [
    Ingredient::Budgets,
    Ingredient::StartTimes,
    Ingredient::Filter("NodeResourcesFit"),
    Ingredient::Filter("NodePorts"),
    Ingredient::Filter("InterPodAffinity"),
    Ingredient::Filter("PodTopologySpread"),
];

impl Ingredient {
    fn label(self) -> String {
        format!("victims depend on {self:?}")
    }

    /// Writes the inputs of `simulate`, less this ingredient, to a folder of their own.
    fn write_inputs_without(self, directory: &Path, mut lists: Vec<Value>) {
        let mut profile = profile();
        match self {
            Self::Budgets => lists.retain(|list| list["kind"] != "PodDisruptionBudgetList"),
            Self::StartTimes => {
                let pod_lists = lists.iter_mut().filter(|list| list["kind"] == "PodList");
                for pod in pod_lists.flat_map(|list| list["items"].as_array_mut().unwrap()) {
                    pod["status"]["startTime"] = Value::Null;
                }
            }
            Self::Filter(name) => profile["plugins"]["filter"] = json!({"disabled": [{"name": name}]}),
        }
        harness::write_inputs(&directory.join(self.label()), &lists, &[profile]);
    }
}

fn profile() -> Value {
    json!({"schedulerName": "berth"})
}

/// Where a pod ends up, and every pod that is evicted for it, as `namespace/name`.
#[derive(Debug, PartialEq)]
struct Outcome {
    node: Option<String>,
    victims: BTreeSet<String>,
}

impl Outcome {
    fn is(&self, preemption: Option<&Preemption>) -> bool {
        match preemption {
            Some(Preemption { node, victims }) => self.node.as_ref() == Some(node) && self.victims == *victims,
            None => self.victims.is_empty(),
        }
    }
}

fn berth(directory: &Path, probe: &Path) -> Outcome {
    let mut pod = harness::simulate(directory, probe);
    let victims = serde_json::from_value(pod["victims"].take()).unwrap();
    Outcome { node: pod["node"].as_str().map(String::from), victims }
}

/// kube-scheduler then chooses victims but cannot delete them, so every probe meets the same cluster.
fn forbid_evictions(api: &Api) {
    let path = "/apis/rbac.authorization.k8s.io/v1/clusterroles/system:kube-scheduler";
    let mut role = api.call("GET", path, None);
    for rule in role["rules"].as_array_mut().unwrap() {
        rule["verbs"].as_array_mut().unwrap().retain(|verb| verb != "delete");
    }
    api.call("PUT", path, Some(&role));
    wait_until("kube-scheduler to lose its right", || !api.may("system:kube-scheduler", "delete", "", "pods"));
}

/// Evicts kube-scheduler's victims and asks again, until it wants no more. Gives every outcome that it may come to.
///
/// Its first victims may be too few: in a dry run, topology spread takes a terminating pod off a count that never
/// included the pod. Berth does likewise, and `simulate` reports the victims of all rounds together.
fn play_out(plane: &ControlPlane, cluster: &[Value], probe: &Value) -> Vec<Outcome> {
    let mut victims = BTreeSet::new();
    let mut nominated = None;
    loop {
        let remaining = cluster.iter().filter(|object| !victims.contains(&qualified_name(object)));
        let mut objects = Vec::from_iter(remaining.cloned());
        harness::create(&plane.api, &objects);
        let Judgement { verdict, preemption, .. } = start_stock(plane).judge(probe);
        objects.push(probe.clone());
        harness::delete(&plane.api, &objects);

        let Some(preemption) = preemption else {
            let nodes = match nominated {
                Some(node) if verdict.feasible.contains(&node) => vec![Some(node)],
                _ if verdict.feasible.is_empty() => vec![None],
                _ => verdict.feasible.into_iter().map(Some).collect(),
            };
            return nodes.into_iter().map(|node| Outcome { node, victims: victims.clone() }).collect();
        };
        victims.extend(preemption.victims);
        nominated = Some(preemption.node);
    }
}

fn qualified_name(object: &Value) -> String {
    let [namespace, name] = ["namespace", "name"].map(|field| object["metadata"][field].as_str().unwrap_or_default());
    format!("{namespace}/{name}")
}

fn start_stock(plane: &ControlPlane) -> Stock<'_> {
    Stock::start(plane, &[profile()], &[SYNCHRONOUS])
}

fn count_outcome(judgement: &Judgement, tally: &mut Tally) {
    tally.count(match &judgement.preemption {
        None if judgement.verdict.feasible.is_empty() => "preemption does not help",
        None => "a node fits",
        Some(preemption) if preemption.victims.len() == 1 => "one victim",
        Some(_) => "several victims",
    });
}

/// Each look costs a process, so one example of each ingredient is enough.
fn count_ingredients(directory: &Path, probe: &Path, outcome: &Outcome, tally: &mut Tally) {
    for label in INGREDIENTS.map(Ingredient::label) {
        if !outcome.victims.is_empty() && !tally.has(&label) && berth(&directory.join(&label), probe) != *outcome {
            tally.count(&label);
        }
    }
}

/// Gives the number of probes that differ. If there are any, the cluster's files are kept.
fn compare(plane: &ControlPlane, seed: u64, probes: u64, tally: &mut Tally) -> u64 {
    let dice = Dice::new(seed);
    let mut directory = tempfile::tempdir().unwrap();
    let cluster = crowded::cluster(&dice);
    let probes = Vec::from_iter((0..probes).map(|number| crowded::probe(&dice, &format!("probe-{number}"))));
    harness::create(&plane.api, &cluster);
    let lists = harness::dump(&plane.api, &[&cluster[..], &crowded::fixtures()].concat());
    harness::write_inputs(directory.path(), &lists, &[profile()]);
    for ingredient in INGREDIENTS {
        ingredient.write_inputs_without(directory.path(), lists.clone());
    }

    let mut stock = start_stock(plane);
    let mut unsettled = Vec::new();
    for (number, probe) in probes.iter().enumerate() {
        let theirs = stock.judge(probe);
        let file = directory.path().join(format!("probe-{number}.json"));
        fs::write(&file, theirs.stored.to_string()).unwrap();
        let ours = berth(directory.path(), &file);
        count_outcome(&theirs, tally);
        count_ingredients(directory.path(), &file, &ours, tally);
        if !ours.is(theirs.preemption.as_ref()) {
            unsettled.push((probe, file, ours));
        }
    }
    harness::delete(&plane.api, &[&cluster[..], &probes].concat());

    let mut differing = 0;
    for (probe, file, ours) in unsettled {
        tally.count("kube-scheduler's evictions are played out");
        let theirs = play_out(plane, &cluster, probe);
        if !theirs.contains(&ours) {
            harness::print_difference(seed, &file, &theirs, &ours);
            differing += 1;
        }
    }
    directory.disable_cleanup(differing > 0);
    differing
}

#[test]
fn generated_pods_get_kube_schedulers_victims() {
    let plane = ControlPlane::start();
    plane.api.create_all(&crowded::fixtures());
    forbid_evictions(&plane.api);
    let outcomes = ["preemption does not help", "a node fits", "one victim", "several victims"].map(String::from);
    let expected = [&outcomes[..], &INGREDIENTS.map(Ingredient::label)].concat();
    harness::compare_clusters(PROBES_PER_CLUSTER, &expected, |seed, probes, tally| {
        compare(&plane, seed, probes, tally)
    });
}
