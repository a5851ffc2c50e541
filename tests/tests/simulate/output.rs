//! What is placed, in what order, and how it is shown.

use berth_tests::objects::{node, pod, priority_class};

use crate::*;

#[test]
fn a_reason_with_a_comma_stays_whole_in_the_summary() {
    let mut odd = pod("web", 100);
    odd["spec"]["containers"][0]["resources"]["requests"]["example.com/z, y"] = 1.into();
    let report = Desk::new().with_objects("in.json", &[node("a", 0), odd]).json("in.json");
    assert_eq!(report["summary"]["reasons"][0]["reason"], "Insufficient cpu, Insufficient example.com/z, y");
}

#[test]
fn json_has_every_documented_field_and_scores_a_lone_node() {
    let desk =
        Desk::new().with_objects("in.json", &[node("n1", 4), node("n2", 1), pod("web", 2000), pod("huge", 9000)]);
    let scores = json!({"ImageLocality": 0, "NodeResourcesBalancedAllocation": 75, "NodeResourcesFit": 74, "TaintToleration": 100});
    let mut web =
        json!({"namespace": "default", "name": "web", "node": "n1", "message": null, "victims": [], "devices": []});
    let message = "0/2 nodes are available: 2 Insufficient cpu. \
                   preemption: 0/2 nodes are available: 2 Preemption is not helpful for scheduling.";
    let huge =
        json!({"namespace": "default", "name": "huge", "node": null, "message": message, "victims": [], "devices": []});
    let summary = json!({
        "placed": 1, "unplaced": 1, "reasons": [{"reason": "Insufficient cpu", "pods": 1}],
        "nodes": 2, "nodesUsed": 1, "nodesUsedBefore": 0, "uncontrolled": [], "notes": [],
        "evicted": 0, "blockingBudgets": [], "workloadsWithoutPods": [],
        "resources": [
            {"name": "cpu", "requested": 2000, "allocatable": 5000},
            {"name": "memory", "requested": 0, "allocatable": 512_u64 << 30},
            {"name": "pods", "requested": 1, "allocatable": 220},
        ],
    });
    assert_eq!(desk.json("in.json"), json!({"summary": summary, "pods": [web, huge]}));
    web["weights"] =
        json!({"ImageLocality": 1, "NodeResourcesBalancedAllocation": 1, "NodeResourcesFit": 1, "TaintToleration": 3});
    web["nodes"] = json!([
        {"name": "n1", "feasible": true, "plugin": null, "reason": null, "scores": scores},
        {"name": "n2", "feasible": false, "plugin": "NodeResourcesFit", "reason": "Insufficient cpu", "scores": {}},
    ]);
    assert_eq!(desk.json("--explain in.json")["pods"][0], web);
}

#[test]
fn the_table_shows_placements_victims_and_each_nodes_verdict() {
    let (mut low, mut high) = (pod("low", 4000), pod("high", 2000));
    (low["spec"]["nodeName"], high["spec"]["priority"]) = ("n1".into(), 5.into());
    let desk = Desk::new().with_objects("in.json", &[node("n1", 4), node("n2", 1), low, high]);
    let table = "POD           NODE  NOTE\ndefault/high  n1    preempts default/low\n\n1 of 1 pods placed\n";
    let summary = "Pods: 1 placed, 0 not placed, 1 evicted
Nodes: 1 of 2 used, 1 before
    40%  cpu: 2 of 5 requested
     0%  memory: 0.0Gi of 512.0Gi requested
     0%  pods: 1 of 220 requested
";
    assert_eq!(desk.out("in.json"), format!("{summary}\n{table}"));
    assert_eq!(desk.json("in.json")["pods"][0]["victims"], json!(["default/low"]));
    let nodes = "default/high
NODE  TOTAL  ImageLocality  NodeResourcesBalancedAllocation  NodeResourcesFit  TaintToleration  VERDICT
n1    449    0              75                               74                100              chosen
n2    -      -              -                                -                 -                NodeResourcesFit: Insufficient cpu
Weights: ImageLocality 1, NodeResourcesBalancedAllocation 1, NodeResourcesFit 1, TaintToleration 3
";
    assert_eq!(desk.out("--explain in.json"), format!("{summary}\n{nodes}\n{table}"));
}

#[test]
fn pods_go_by_priority_then_age_then_input_order_whatever_their_scheduler() {
    let mut pods = ["z-new", "a-new", "young", "old", "urgent", "done"].map(|name| pod(name, 1000));
    pods[2]["metadata"]["creationTimestamp"] = "2024-06-01T00:00:00Z".into();
    pods[3]["metadata"]["creationTimestamp"] = "2024-01-01T00:00:00Z".into();
    pods[3]["spec"]["schedulerName"] = "other".into();
    pods[4]["spec"]["priorityClassName"] = "urgent".into();
    pods[5]["status"]["phase"] = "Succeeded".into();
    let order = ["urgent", "old", "young", "z-new", "a-new"];
    for room in 1..=5 {
        let desk = Desk::new().with_objects("pods.json", &pods);
        let desk = desk.with_objects("rest.json", &[node("n", room), priority_class("urgent", 10)]);
        let expected = (0..).zip(order).map(|(place, name)| format!("{name}={}", if place < room { "n" } else { "-" }));
        assert_eq!(desk.placed("pods.json rest.json"), Vec::from_iter(expected).join(" "));
    }
}

#[test]
fn equal_input_gives_equal_output_and_ties_go_to_the_first_node() {
    let nodes = (0..30).rev().map(|number| node(&format!("n{number}"), 2));
    let objects = Vec::from_iter(nodes.chain((0..70).map(|number| pod(&format!("p{number}"), 900))));
    let desk = Desk::new().with_objects("in.json", &objects);
    assert!(desk.placed("in.json").starts_with("p0=n29 p1=n28 "));
    for args in ["--explain in.json", "--explain -o json in.json"] {
        assert!(desk.out(args) == desk.out(args), "{args}");
    }
}

#[test]
fn workloads_become_pods_that_see_each_other() {
    let workload = |version, kind, name, mut spec: Value| {
        let apart = json!([{"topologyKey": "kubernetes.io/hostname", "labelSelector": {"matchLabels": {"app": name}}}]);
        spec["template"] = json!({"metadata": {"labels": {"app": name}}, "spec": pod("", 0)["spec"]});
        spec["template"]["spec"]["affinity"]["podAntiAffinity"]["requiredDuringSchedulingIgnoredDuringExecution"] =
            apart;
        json!({"apiVersion": version, "kind": kind, "metadata": {"name": name}, "spec": spec})
    };
    let objects = [
        node("a", 4),
        node("b", 4),
        workload("apps/v1", "Deployment", "web", json!({"replicas": 3, "selector": {"matchLabels": {"app": "web"}}})),
        workload("apps/v1", "StatefulSet", "db", json!({"replicas": 2, "selector": {"matchLabels": {"app": "db"}}})),
        workload("batch/v1", "Job", "job", json!({"parallelism": 5, "completions": 1})),
    ];
    let placed = Desk::new().with_objects("in.json", &objects).placed("in.json");
    assert_eq!(placed, "web-0=a web-1=b web-2=- db-0=a db-1=b job-0=a");
}

#[test]
fn a_volume_goes_to_one_claim_and_draws_its_pod() {
    let storage = "
{apiVersion: storage.k8s.io/v1, kind: StorageClass, metadata: {name: local},
 provisioner: kubernetes.io/no-provisioner, volumeBindingMode: WaitForFirstConsumer}
---
apiVersion: v1
kind: PersistentVolume
metadata: {name: disk}
spec:
  storageClassName: local
  capacity: {storage: 5Gi}
  accessModes: [ReadWriteOnce]
  local: {path: /data}
  nodeAffinity:
    required: {nodeSelectorTerms: [{matchExpressions: [{key: kubernetes.io/hostname, operator: In, values: [b]}]}]}
---
apiVersion: apps/v1
kind: StatefulSet
metadata: {name: db}
spec:
  replicas: 2
  template: {spec: {containers: [{name: db, image: db}]}}
  volumeClaimTemplates:
  - metadata: {name: data}
    spec: {storageClassName: local, accessModes: [ReadWriteOnce], resources: {requests: {storage: 1Gi}}}
";
    let desk = Desk::new().with_objects("nodes.json", &[node("a", 4), node("b", 4)]).with("db.yaml", storage);
    assert_eq!(desk.placed("nodes.json db.yaml"), "db-0=b db-1=-");
}

#[test]
fn pods_that_wait_for_something_are_left_with_the_reason() {
    let mut pods = ["gated", "device"].map(|name| pod(name, 0));
    pods[0]["spec"]["schedulingGates"] = json!([{"name": "example.com/quota"}]);
    pods[1]["spec"]["resourceClaims"] = json!([{"name": "gpu", "resourceClaimName": "gpu"}]);
    let desk = Desk::new().with_objects("pods.json", &pods).with_objects("node.json", &[node("a", 1)]);
    let output = desk.json("pods.json node.json");
    assert_eq!(items(&output["pods"]).len(), 2);
    for (pod, reason) in items(&output["pods"]).iter().zip(["example.com/quota", "could not find ResourceClaim"]) {
        assert!(pod["node"].is_null() && pod["message"].as_str().unwrap().contains(reason), "{pod}");
    }
}

#[test]
fn compare_lists_the_pods_that_would_move() {
    let packing =
        "profiles: [{pluginConfig: [{name: NodeResourcesFit, args: {scoringStrategy: {type: MostAllocated}}}],
        plugins: {score: {disabled: [{name: NodeResourcesBalancedAllocation}]}}}]";
    let desk = Desk::new().with("packing.yaml", format!("{CONFIG_HEAD}{packing}"));
    let desk = desk.with_objects("in.json", &[node("a", 4), node("b", 4), pod("one", 1000), pod("two", 1000)]);
    let moved = json!({"namespace": "default", "name": "two", "from": "b", "to": "a", "message": null});
    let [before, after] = ["in.json", "--config packing.yaml in.json"].map(|args| desk.json(args)["summary"].take());
    let expected = json!({"summaryBefore": before, "summary": after, "moved": [moved]});
    assert_eq!(desk.json("--compare packing.yaml in.json"), expected);
    let table = "POD          FROM  TO  NOTE\ndefault/two  b     a\n\n1 of 2 pods would move\n";
    let [before, after] = ["in.json", "--config packing.yaml in.json"].map(|args| desk.out(args));
    let [before, after] = [&before, &after].map(|out| out.split_once("POD ").unwrap().0);
    let expected = format!("With the first config\n{before}With the other config\n{after}{table}");
    assert_eq!(desk.out("--compare packing.yaml in.json"), expected);
    assert_eq!(desk.json("--config packing.yaml --compare packing.yaml in.json")["moved"], json!([]));
}

#[test]
fn explain_checks_every_node_although_the_config_samples() {
    let nodes = (0..150).map(|number| node(&format!("n{number}"), if number == 149 { 64 } else { 2 }));
    let desk = Desk::new().with_objects("in.json", &Vec::from_iter(nodes.chain([pod("web", 1000)])));
    let desk = desk.with("sample.yaml", format!("{CONFIG_HEAD}percentageOfNodesToScore: 10"));
    assert_eq!(desk.placed("in.json"), "web=n149");
    assert_eq!(desk.placed("--config sample.yaml in.json"), "web=n0");
    assert_eq!(desk.placed("--config sample.yaml --explain in.json"), "web=n149");
}

#[test]
fn a_negative_weight_counts_against_a_node() {
    let desk = Desk::new().with_objects("in.json", &[node("small", 2), node("large", 64), pod("web", 1000)]);
    let config = "profiles: [{plugins: {score: {enabled: [{name: NodeResourcesFit, weight: -9}]}}}]";
    let desk = desk.with("config.yaml", format!("{CONFIG_HEAD}{config}"));
    assert_eq!([desk.placed("in.json"), desk.placed("--config config.yaml in.json")], ["web=large", "web=small"]);
}

#[test]
fn a_mistyped_log_level_hides_nothing_and_a_json_log_ends_in_json() {
    let desk = Desk::new().with("in.yaml", "# nothing");
    let log = desk.run("--log warning in.yaml").err;
    assert!(log.contains("the levels are") && log.contains("it holds no objects"), "{log}");
    assert_eq!(desk.run("--log error in.yaml").err, "");
    let ran = desk.run("--log-format json --log off gone.yaml");
    let line: berth_tests::Value = serde_json::from_str(&ran.err).unwrap();
    assert!(ran.status == Some(2) && line["message"].as_str().unwrap().starts_with("gone.yaml: "), "{ran:?}");
}
