//! Questions about a cluster that is small enough to work each answer out on paper.

use berth_tests::devices;
use berth_tests::objects::{node, pod, priority_class, workload};

use crate::*;

const PACKING: &str =
    "profiles: [{pluginConfig: [{name: NodeResourcesFit, args: {scoringStrategy: {type: MostAllocated}}}]}]";

fn running(name: &str, millicores: u32, node: &str, owner: Option<&str>) -> Value {
    let mut pod = pod(name, millicores);
    (pod["metadata"]["uid"], pod["spec"]["nodeName"]) = (name.into(), node.into());
    if let Some(kind) = owner {
        pod["metadata"]["ownerReferences"] =
            json!([{"apiVersion": "apps/v1", "kind": kind, "name": "owner", "uid": kind, "controller": true}]);
    }
    pod
}

/// Each node has 4 CPUs, of which a DaemonSet takes half of one, and so has three places for pods of one CPU. Eight of
/// the twelve are taken: two on a1, one on a2 by a bare pod, three on b1 and two on b2. A static pod runs on a1.
fn cluster() -> Vec<Value> {
    let mut objects = Vec::new();
    for (name, replicas) in [("a1", 2), ("a2", 0), ("b1", 3), ("b2", 2)] {
        let mut node = node(name, 4);
        node["metadata"]["labels"]["zone"] = name[..1].into();
        node["status"]["allocatable"]["nvidia.com/gpu"] = "2".into();
        objects.extend([node, running(&format!("agent-{name}"), 500, name, Some("DaemonSet"))]);
        objects.extend((0..replicas).map(|it| running(&format!("web-{name}-{it}"), 1000, name, Some("ReplicaSet"))));
    }
    let mut mirror = running("etcd", 0, "a1", Some("Node"));
    mirror["metadata"]["annotations"] = json!({"kubernetes.io/config.mirror": "1"});
    objects.extend([mirror, running("bare", 1000, "a2", None)]);
    objects
}

fn desk() -> Desk {
    Desk::new()
        .with_objects("dump.json", &cluster())
        .with_objects("one.json", &[pod("one", 1000)])
        .with("packing.yaml", format!("{CONFIG_HEAD}{PACKING}"))
}

/// Pods placed and not, and nodes used and in all.
fn figures(summary: &Value) -> [u64; 4] {
    ["placed", "unplaced", "nodesUsed", "nodes"].map(|field| summary[field].as_u64().unwrap())
}

/// What is requested, and what there is.
fn resource(summary: &Value, name: &str) -> [u64; 2] {
    let resource = items(&summary["resources"]).iter().find(|resource| resource["name"] == name).unwrap();
    ["requested", "allocatable"].map(|field| resource[field].as_u64().unwrap())
}

#[test]
fn a_lost_zone_has_its_pods_placed_again_except_those_that_belong_to_a_node() {
    let output = desk().json("dump.json --remove-nodes zone=a");
    let summary = &output["summary"];
    assert_eq!(figures(summary), [1, 2, 2, 2]);
    assert_eq!(summary["reasons"], json!([{"reason": "Insufficient cpu", "pods": 2}]));
    assert_eq!(summary["uncontrolled"], json!(["default/bare"]));
    assert_eq!([resource(summary, "cpu"), resource(summary, "nvidia.com/gpu")], [[7000, 8000], [0, 4]]);
    let moves = Value::from_iter(items(&output["pods"]).iter().map(|it| json!([it["name"], it["from"], it["node"]])));
    assert_eq!(moves, json!([["web-a1-0", "a1", "b2"], ["web-a1-1", "a1", null], ["bare", "a2", null]]));

    let table = desk().out("dump.json --remove-nodes zone=a");
    assert!(
        table.starts_with("Pods: 1 placed, 2 not placed\n      2  Insufficient cpu\nNodes: 2 of 2 used, 4 before\n")
    );
    assert!(
        table.contains("cpu: 7 of 8 requested") && table.contains("recreate them:\n         default/bare"),
        "{table}"
    );
}

#[test]
fn selectors_are_kubectls_and_must_match_a_node() {
    let desk = desk();
    for (selector, left) in [("zone!=a", 2), ("zone", 0), ("zone==a,kubernetes.io/hostname=a1", 3), ("!disk,zone=b", 2)]
    {
        assert_eq!(desk.json(&format!("dump.json --remove-nodes {selector}"))["summary"]["nodes"], left, "{selector}");
    }
    desk.assert_refused("dump.json --remove-nodes zone=c", &["no node", "zone=c"]);
    desk.assert_refused("dump.json --remove-nodes zone(a", &["--remove-nodes"]);
    desk.assert_refused("dump.json --add-nodes 1 --like c1", &["--like", "c1"]);
    desk.assert_refused("dump.json --fit dump.json", &["one pod or workload"]);
}

#[test]
fn new_nodes_come_with_their_daemon_set_pods_and_no_others() {
    let desk = desk().with_objects("more.json", &[workload("Deployment", "more", 1000, json!({"replicas": 12}))]);
    assert_eq!(figures(&desk.json("dump.json more.json")["summary"]), [4, 8, 4, 4]);
    let summary = &desk.json("dump.json more.json --add-nodes 2 --like a1")["summary"];
    assert_eq!((figures(summary), resource(summary, "cpu")), ([10, 2, 6, 6], [21_000, 24_000]));
}

#[test]
fn fit_counts_copies_of_a_pod_or_of_a_workloads_pod_and_evicts_nothing() {
    let mut apart = workload("Deployment", "apart", 100, json!({"replicas": 50}));
    apart["spec"]["template"]["spec"]["affinity"]["podAntiAffinity"]["requiredDuringSchedulingIgnoredDuringExecution"] =
        json!([{"topologyKey": "zone", "labelSelector": {"matchLabels": {"app": "apart"}}}]);
    let mut urgent = pod("urgent", 1000);
    urgent["spec"]["priorityClassName"] = "high".into();
    for (objects, copies, limit) in [
        (vec![pod("one", 1000)], 4, "Insufficient cpu"),
        (vec![pod("half", 500)], 3 + 5 + 1 + 3, "Insufficient cpu"),
        (vec![pod("huge", 3000)], 0, "Insufficient cpu"),
        (vec![apart], 2, "anti-affinity"),
        (vec![priority_class("high", 100), urgent], 4, "Insufficient cpu"),
    ] {
        let summary = &desk().with_objects("it.json", &objects).json("dump.json --fit it.json")["summary"];
        assert!(summary["fit"] == copies && summary["fitLimit"].as_str().unwrap().contains(limit), "{summary}");
    }
    assert!(
        desk()
            .out("dump.json --fit one.json")
            .contains("Fit: 4 more. Then: 0/4 nodes are available: 4 Insufficient cpu.\n")
    );
    assert_eq!(desk().json("dump.json one.json --fit one.json")["summary"]["fit"], 3, "pending pods go first");
    assert!(desk().json("dump.json")["summary"].get("fit").is_none());
}

#[test]
fn repacking_spreads_or_packs_as_the_config_says() {
    let desk = desk();
    assert_eq!(figures(&desk.json("dump.json --repack")["summary"]), [8, 0, 4, 4]);
    assert_eq!(figures(&desk.json("dump.json --repack --config packing.yaml")["summary"]), [8, 0, 3, 4]);
    let compared = desk.json("dump.json --repack --compare packing.yaml");
    assert_eq!([figures(&compared["summaryBefore"]), figures(&compared["summary"])], [[8, 0, 4, 4], [8, 0, 3, 4]]);
    assert!(items(&compared["moved"]).len() >= 2, "the freed node had two pods");
}

#[test]
fn the_questions_combine_and_are_asked_of_both_configs() {
    // Five nodes have fifteen places for the eight pods.
    let question = "dump.json --remove-nodes zone=a --add-nodes 3 --like a2 --fit one.json --compare packing.yaml";
    for (more, placed) in [("", 3), ("--repack", 8)] {
        let output = desk().json(&format!("{question} {more}"));
        for (summary, used) in [&output["summaryBefore"], &output["summary"]].into_iter().zip([5, 3]) {
            assert_eq!((figures(summary), &summary["fit"]), ([placed, 0, used, 5], &json!(7)), "{more}");
        }
    }
}

#[test]
fn an_empty_answer_says_why_and_names_the_flag_to_use() {
    for args in ["dump.json", "dump.json --compare packing.yaml", "dump.json --add-nodes 1 --like a1"] {
        let table = desk().out(args);
        assert!(table.contains("pending") && table.contains("--repack") && table.contains("--fit"), "{table}");
    }
    let mut objects = cluster();
    objects.retain(|object| object["metadata"]["labels"]["zone"] != "a");
    let desk = desk().with_objects("cut.json", &objects);
    let table = desk.out("cut.json");
    assert!(table.contains("3 pods are bound to nodes that are not in the input") && table.contains("--remove-nodes"));
    assert_eq!(figures(&desk.json("cut.json --repack")["summary"]), [6, 2, 2, 2]);
}

#[test]
fn unplaced_pods_fail_the_run_only_on_request() {
    let ran = desk().run("dump.json --remove-nodes zone=a --fail-on-unplaced");
    assert!(ran.status == Some(3) && ran.out.contains("2 not placed"), "{ran:?}");
    assert_eq!(desk().run("dump.json --repack --fail-on-unplaced").status, Some(0));
}

#[test]
fn in_a_replay_each_pod_waits_until_those_before_it_have_finished() {
    let mut objects = vec![node("only", 1)];
    for (name, second) in [("first", 0), ("second", 10), ("third", 20)] {
        let mut pod = pod(name, 1000);
        pod["metadata"]["creationTimestamp"] = format!("2026-01-01T00:00:{second:02}Z").into();
        pod["spec"]["activeDeadlineSeconds"] = 100.into();
        objects.push(pod);
    }
    let output = Desk::new().with_objects("jobs.json", &objects).json("--replay jobs.json");
    let numbers =
        |list: &str, field: &str| Vec::from_iter(items(&output[list]).iter().map(|it| it[field].as_f64().unwrap()));
    assert_eq!(numbers("pods", "waitSeconds"), [0.0, 90.0, 180.0]);
    assert_eq!(numbers("timeline", "seconds"), [0.0, 10.0, 20.0, 100.0, 200.0, 300.0]);
    assert_eq!(numbers("timeline", "waiting"), [0.0, 1.0, 2.0, 1.0, 0.0, 0.0]);
}

#[test]
fn a_moved_pod_gets_devices_on_its_new_node_and_a_new_node_has_its_own() {
    let (mut held, mut user) = (devices::claim("held", 1), devices::pod_with("user", &["held"]));
    (held["metadata"]["uid"], held["status"]) = ("held".into(), devices::allocated("old", "gpu-0"));
    held["status"]["reservedFor"] = json!([{"resource": "pods", "name": "user", "uid": "user"}]);
    (user["metadata"]["uid"], user["spec"]["nodeName"]) = ("user".into(), "old".into());
    let mut copied = pod("copied", 0);
    copied["spec"]["resourceClaims"] = json!([{"name": "gpu", "resourceClaimTemplateName": "pair"}]);
    let objects = [node("old", 4), devices::gpu_class(), devices::slice("old", devices::gpus(4)), held, user];
    let desk = Desk::new().with_objects("dump.json", &objects);
    let desk = desk.with_objects("it.json", &[devices::template(&devices::claim("pair", 2)), copied]);
    let output =
        desk.json("dump.json --remove-nodes kubernetes.io/hostname=old --add-nodes 2 --like old --fit it.json");
    let moved = &output["pods"][0];
    assert_eq!([&moved["node"], &moved["devices"][0]["pool"]], ["old-copy-1", "old-old-copy-1"], "{output}");
    assert_eq!(resource(&output["summary"], &format!("devices/{}", devices::DRIVER)), [1, 8]);
    assert_eq!(output["summary"]["fit"], 1 + 2);
}
