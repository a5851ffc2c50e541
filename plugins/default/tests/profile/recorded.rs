//! Against the recorded answers of kube-scheduler 1.34.

use std::collections::BTreeMap;

use berth_abi::frame::{Call, split_verdict};
use berth_abi::{Hook, Hooks, NodeId, PodId};
use berth_default_plugins::*;
use berth_objects::{NodeRecord, PodRecord};
use berth_sdk::runner::{Dispatch, Runner};
use berth_snapshot::Snapshot;

use crate::*;

fn cases(file: &str) -> Json {
    let path = format!("{}/../../tests/cases/{file}", env!("CARGO_MANIFEST_DIR"));
    serde_json::from_str(&std::fs::read_to_string(path).unwrap()).unwrap()
}

fn items(list: &Json) -> &[Json] {
    list.as_array().unwrap()
}

type Profile = Vec<(&'static str, Hooks, Box<dyn Dispatch>)>;

fn profile() -> Profile {
    macro_rules! profile {
        ($($name:ident),*) => {
            vec![$((stringify!($name), $name::HOOKS, Box::new(Runner::<$name>::new(b"").unwrap()) as _)),*]
        };
    }
    profile!(
        NodeUnschedulable,
        NodeName,
        TaintToleration,
        NodeAffinity,
        NodePorts,
        NodeResourcesFit,
        PodTopologySpread,
        InterPodAffinity,
        NodeResourcesBalancedAllocation,
        ImageLocality
    )
}

/// A cluster, and a cycle that runs a whole profile over it.
struct Scheduler {
    snapshot: Snapshot,
    cycle: u64,
}

impl Scheduler {
    fn new(objects: &[Json]) -> Self {
        let mut snapshot = Snapshot::new().unwrap();
        for object in objects {
            match object["kind"].as_str().unwrap() {
                "Node" => drop(snapshot.set_node(&NodeRecord::parse(&object.to_string()).unwrap()).unwrap()),
                "Pod" => drop(snapshot.add_pod(&PodRecord::parse(&object.to_string()).unwrap()).unwrap()),
                kind => panic!("the cases have a {kind}"),
            }
        }
        Self { snapshot, cycle: 0 }
    }

    fn call(&self, plugin: &mut dyn Dispatch, hook: Hook, pod: PodId, nodes: &[NodeId]) -> (Code, Vec<i32>) {
        let (call, mut results) = (Call { pod, nodes, ..Call::new(hook, self.cycle) }, vec![0; nodes.len()]);
        let (verdict, _) = plugin.call(self.snapshot.cluster(), &call, &mut results, &mut Vec::new());
        (Code::from_number(split_verdict(verdict).0).unwrap(), results)
    }

    /// The feasible nodes, and each plugin's scores, in the form of the cases.
    fn judge(&mut self, profile: &mut Profile, pod: &Json) -> (Json, Json) {
        let pod = self.snapshot.add_pod(&PodRecord::parse(&pod.to_string()).unwrap()).unwrap();
        self.cycle += 1;
        let cluster = self.snapshot.cluster();
        let mut nodes = Vec::from_iter(cluster.nodes().map(|node| node.id()));
        nodes.sort_by_key(|node| cluster.node_at(*node).name());
        for (name, _, plugin) in profile.iter_mut() {
            match self.call(&mut **plugin, Hook::PreFilter, pod, &[]).0 {
                Code::Skip => continue,
                code if code.is_rejection() => nodes.clear(),
                code => assert_eq!(code, Code::Success, "{name}"),
            }
            let (code, verdicts) = self.call(&mut **plugin, Hook::Filter, pod, &nodes);
            assert_eq!(code, Code::Success, "{name}");
            let mut verdicts = verdicts.into_iter();
            nodes.retain(|_| verdicts.next() == Some(0));
        }
        let names = || nodes.iter().map(|node| cluster.node_at(*node).name());
        let mut scores = BTreeMap::new();
        for (name, _, plugin) in profile.iter_mut().filter(|(_, hooks, _)| hooks.contains(Hook::Score)) {
            if nodes.len() > 1 && self.call(&mut **plugin, Hook::PreScore, pod, &nodes).0 != Code::Skip {
                let (code, results) = self.call(&mut **plugin, Hook::Score, pod, &nodes);
                assert_eq!(code, Code::Success, "{name}");
                scores.insert(*name, BTreeMap::from_iter(names().zip(results)));
            }
        }
        let answer = (Json::from_iter(names()), json!(scores));
        self.snapshot.release_pod(pod);
        answer
    }
}

#[test]
fn every_probe_gets_kube_schedulers_nodes_and_scores() {
    let cases = cases("kube-scheduler-verdicts.json");
    let (mut scheduler, mut profile) = (Scheduler::new(items(&cases["cluster"]["items"])), profile());
    assert_eq!(items(&cases["probes"]).len(), 120);
    for probe in items(&cases["probes"]) {
        let (name, (feasible, scores)) =
            (&probe["pod"]["metadata"]["name"], scheduler.judge(&mut profile, &probe["pod"]));
        assert_eq!(feasible, probe["feasible"], "{name}");
        assert_eq!(scores, probe["scores"], "{name}");
    }
}

#[test]
fn every_resource_case_fits_or_not_as_in_kube_scheduler() {
    for case in items(&cases("resource-fit.json")["cases"]) {
        let (pod, objects) = items(&case["objects"]).split_last().unwrap();
        let (feasible, _) = Scheduler::new(objects).judge(&mut profile(), pod);
        assert_eq!(!items(&feasible).is_empty(), case["fits"], "{}", case["name"]);
    }
}

#[test]
fn without_pre_filter_and_pre_score_a_plugin_gives_the_same_answers_or_an_error() {
    let cases = cases("kube-scheduler-verdicts.json");
    let (mut scheduler, mut profile) = (Scheduler::new(items(&cases["cluster"]["items"])), profile());
    let nodes = Vec::from_iter(scheduler.snapshot.cluster().nodes().map(|node| node.id()));
    for probe in items(&cases["probes"]) {
        let pod = scheduler.snapshot.add_pod(&PodRecord::parse(&probe["pod"].to_string()).unwrap()).unwrap();
        for (name, hooks, plugin) in &mut profile {
            for (before, hook) in [(Hook::PreFilter, Hook::Filter), (Hook::PreScore, Hook::Score)] {
                scheduler.cycle += 1;
                let alone = scheduler.call(&mut **plugin, hook, pod, &nodes);
                scheduler.cycle += 1;
                let skips = scheduler.call(&mut **plugin, before, pod, &nodes).0 == Code::Skip;
                if matches!((*name, hook), ("PodTopologySpread", _) | ("InterPodAffinity", Hook::Filter)) {
                    assert_eq!(alone.0, Code::Error, "{name} {hook}");
                } else if skips {
                    assert_eq!(alone, (Code::Success, vec![0; nodes.len()]), "{name} {hook}");
                } else if hooks.contains(hook) {
                    assert_eq!(alone, scheduler.call(&mut **plugin, hook, pod, &nodes), "{name} {hook}");
                }
            }
        }
        scheduler.snapshot.release_pod(pod);
    }
}

/// Tries each probe against a node as it is, with its pods removed in a dry run, and with them
/// really gone; then the other way round.
fn dry_runs_agree_with_real_changes<P: Plugin>() {
    let cases = cases("kube-scheduler-verdicts.json");
    let objects = items(&cases["cluster"]["items"]);
    let mut harness = harness::<P>(json!({}), objects.to_vec());
    let nodes = Vec::from_iter(harness.cluster().nodes().map(|node| node.name().to_owned()));
    let mut changed = 0;
    for probe in items(&cases["probes"]).iter().map(|probe| &probe["pod"]) {
        let full = harness.attempt(probe);
        let rejected = nodes.iter().filter(|node| full.status(node).code() == Code::Unschedulable);
        for node in rejected {
            let pods = Vec::from_iter(objects.iter().filter(|object| object["spec"]["nodeName"] == **node));
            let emptied = harness.dry_run(&full, node, &[], &pods);
            pods.iter().for_each(|pod| harness.apply(&with((*pod).clone(), &["spec", "nodeName"], "")));
            let empty = harness.attempt(probe);
            assert_eq!(emptied, *empty.status(node));
            // A plugin that skipped Filter sits dry runs out.
            if empty.feasible().len() < nodes.len() {
                assert_eq!(harness.dry_run(&empty, node, &pods, &[]), *full.status(node));
            }
            pods.iter().for_each(|pod| harness.apply(pod));
            changed += usize::from(emptied.is_success());
        }
    }
    assert!(changed > 5, "only {changed} dry runs changed a verdict");
}

#[test]
fn dry_runs_of_spread_agree_with_real_changes() {
    dry_runs_agree_with_real_changes::<PodTopologySpread>();
}

#[test]
fn dry_runs_of_inter_pod_affinity_agree_with_real_changes() {
    dry_runs_agree_with_real_changes::<InterPodAffinity>();
}
