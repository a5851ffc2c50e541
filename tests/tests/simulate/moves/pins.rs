//! What stays where it is.

use berth_tests::objects::{node, workload};

use super::*;

/// The report for a cluster in which only these objects could keep node `b` from being emptied.
fn plan_with(objects: &[Value], args: &str) -> Value {
    let cluster = [node("a", 4), node("b", 4), anchor(1000, "a")];
    plan(&[&cluster, objects].concat(), &format!("--consolidate {args}"))
}

fn web() -> Value {
    running("web", 100, "b")
}

fn annotated(mut object: Value, key: &str, value: &str) -> Value {
    object["metadata"]["annotations"][key] = value.into();
    object
}

fn with_volume(source: &str, spec: Value) -> Value {
    set(web(), "spec.volumes", json!([{"name": "data", source: spec}]))
}

fn budget(name: &str, app: &str, expected: u32, desired: u32, allowed: u32) -> Value {
    json!({
        "apiVersion": "policy/v1", "kind": "PodDisruptionBudget", "metadata": {"name": name},
        "spec": {"minAvailable": desired, "selector": {"matchLabels": {"app": app}}},
        "status": {"expectedPods": expected, "desiredHealthy": desired, "disruptionsAllowed": allowed},
    })
}

fn with_claim(source: &str, spec: Value) -> Vec<Value> {
    let volume =
        json!({"apiVersion": "v1", "kind": "PersistentVolume", "metadata": {"name": "disk"}, "spec": {source: spec}});
    let claim = json!({
        "apiVersion": "v1", "kind": "PersistentVolumeClaim",
        "metadata": {"name": "data", "annotations": {"pv.kubernetes.io/bind-completed": "yes"}},
        "spec": {"volumeName": "disk", "accessModes": ["ReadWriteOnce"]}, "status": {"phase": "Bound"},
    });
    vec![volume, claim, with_volume("persistentVolumeClaim", json!({"claimName": "data"}))]
}

fn member(name: &str, node: &str) -> Value {
    let mut member = running(name, 100, node);
    member["metadata"]["labels"]["scheduling.x-k8s.io/pod-group"] = "ring".into();
    member
}

const SAFE_TO_EVICT: &str = "cluster-autoscaler.kubernetes.io/safe-to-evict";

#[test]
fn each_pod_that_must_stay_keeps_its_node_and_says_why() {
    let descheduler = "descheduler.alpha.kubernetes.io/prefer-no-eviction";
    let shared = with_claim("nfs", json!({"server": "files.example.com", "path": "/"}));
    let replica_set = |field: &str, value| {
        set(workload("ReplicaSet", "web", 100, json!({"replicas": 1})), &format!("spec.template.spec.{field}"), value)
    };
    let cases = [
        (vec![anchor(100, "b")], "has no controller"),
        (vec![annotated(web(), SAFE_TO_EVICT, "false")], SAFE_TO_EVICT),
        (vec![annotated(web(), "karpenter.sh/do-not-disrupt", "true")], "karpenter.sh/do-not-disrupt"),
        (vec![annotated(web(), descheduler, "")], descheduler),
        (vec![set(web(), "spec.priority", 2_000_000_000)], "is critical"),
        (vec![owned("Job", "batch", web())], "is a job"),
        (vec![set(owned("PyTorchJob", "train", web()), "spec.restartPolicy", "OnFailure")], "is a job"),
        (vec![with_volume("emptyDir", json!({}))], "has local data"),
        (vec![with_volume("hostPath", json!({"path": "/data"}))], "has local data"),
        (with_claim("local", json!({"path": "/data"})), "has local data"),
        ([shared.clone(), vec![set(shared[2].clone(), "metadata.name", "twin")]].concat(), "only one node can attach"),
        (vec![web(), replica_set("nodeName", json!("b"))], "names a node"),
        (vec![web(), replica_set("nodeSelector", json!({"pool": "new"}))], "new nodeSelector"),
        (vec![web(), budget("all", "web", 1, 1, 0)], "never allows"),
        (vec![web(), budget("one", "web", 1, 0, 1), budget("two", "web", 1, 0, 1)], "never allows"),
        (vec![member("ring-0", "b"), owned("Job", "batch", member("ring-1", "a"))], "cannot move whole"),
        (vec![member("ring-0", "b"), member("ring-1", "b"), budget("one", "ring", 2, 1, 1)], "never lets move whole"),
        (vec![set(web(), "spec.nodeSelector", json!({"kubernetes.io/hostname": "b"}))], "fits none of the nodes"),
    ];
    for (objects, reason) in cases {
        let report = plan_with(&objects, "");
        assert_eq!(moves(&report), "", "{reason}");
        assert!(why_kept(&report, "b").contains(reason), "{reason}: {}", report["summary"]);
    }
}

#[test]
fn pods_that_only_look_like_those_move() {
    let cases = [
        vec![annotated(web(), "karpenter.sh/do-not-disrupt", "false")],
        vec![with_volume("emptyDir", json!({"medium": "Memory"}))],
        vec![annotated(with_volume("emptyDir", json!({})), SAFE_TO_EVICT, "true")],
        vec![annotated(with_volume("emptyDir", json!({})), &format!("{SAFE_TO_EVICT}-local-volumes"), "logs, data")],
        with_claim("nfs", json!({"server": "files.example.com", "path": "/"})),
        // The budget is spent only for now.
        vec![web(), budget("one", "web", 2, 1, 0)],
        vec![set(web(), "spec.schedulerName", "default-scheduler")],
    ];
    for objects in cases {
        assert_eq!(moves(&plan_with(&objects, "")), "web>a", "{objects:?}");
    }
    assert_eq!(moves(&plan_with(&[owned("Job", "batch", web())], "--move-jobs")), "web>a");
}

#[test]
fn pods_that_belong_to_their_node_neither_move_nor_keep_it() {
    let agent = owned("DaemonSet", "agent", running("agent", 100, "b"));
    let static_pod = annotated(anchor(100, "b"), "kubernetes.io/config.mirror", "1");
    let report = plan_with(&[web(), agent, static_pod], "");
    assert_eq!(moves(&report), "web>a");
    assert_eq!(report["summary"]["nodesFreed"], json!(["b"]));
}

#[test]
fn a_marked_node_keeps_its_pods() {
    let mark = "cluster-autoscaler.kubernetes.io/scale-down-disabled";
    let report =
        plan(&[node("a", 4), annotated(node("b", 4), mark, "true"), anchor(1000, "a"), web()], "--consolidate");
    assert!(why_kept(&report, "b").contains(mark));
}

#[test]
fn a_gang_moves_whole() {
    let objects = [node("c", 4), anchor(1000, "c"), member("ring-0", "b"), member("ring-1", "c")];
    let report = plan_with(&objects, "");
    let moved = Vec::from_iter(items(&report["moves"]).iter().map(|it| it["name"].as_str().unwrap()));
    assert_eq!(moved, ["ring-0", "ring-1"]);
}

#[test]
fn no_pod_goes_to_a_node_that_is_being_removed_or_into_its_headroom() {
    let doomed = set(node("a", 4), "spec.taints", json!([{"key": "karpenter.sh/disrupted", "effect": "NoSchedule"}]));
    let tolerant = set(web(), "spec.tolerations", json!([{"operator": "Exists"}]));
    assert_eq!(moves(&plan(&[doomed, node("b", 4), anchor(1000, "a"), tolerant], "--consolidate")), "");

    let odd = set(node("a", 2), "status.allocatable.cpu", "1990m");
    let with =
        |taken| moves(&plan(&[odd.clone(), node("b", 4), anchor(taken, "a"), web()], "--consolidate --headroom 50"));
    assert_eq!([with(895), with(896)], ["web>a", ""]);
}

#[test]
fn a_node_that_no_pod_has_run_on_is_not_freed() {
    let report = plan_with(&[pod("new", 100)], "");
    assert_eq!([&report["pods"][0]["node"], &report["summary"]["nodesFreed"]], [&json!("a"), &json!([])]);
}
