//! What an answer must not keep quiet about.

use berth_tests::objects::{node, pod, set, workload};

use crate::*;

#[test]
fn a_workload_that_makes_no_pods_is_named_and_fails_the_run() {
    let spec = json!({"workers": {"count": 3, "template": {"spec": pod("any", 100)["spec"]}}});
    let unknown = json!({"apiVersion": "example.com/v1", "kind": "Farm", "metadata": {"name": "render"}, "spec": spec});
    let desk = Desk::new().with_objects("in.json", &[node("only", 4), unknown]);
    let ran = desk.run("--fail-on-unplaced in.json");
    assert!(ran.status == Some(3) && ran.out.contains("Farm") && ran.out.contains("render"), "{ran:?}");
    assert_eq!(items(&desk.json("in.json")["summary"]["workloadsWithoutPods"]).len(), 1);
}

#[test]
fn an_operators_pod_group_is_missed_only_where_gangs_are_formed() {
    let spec = json!({"pytorchReplicaSpecs": {"Worker": {"template": {"spec": pod("any", 100)["spec"]}}}});
    let job =
        json!({"apiVersion": "kubeflow.org/v1", "kind": "PyTorchJob", "metadata": {"name": "train"}, "spec": spec});
    let config = berth_tests::config(&[("gang", &dist("plugins/gang.wasm"), json!({}))]);
    let desk = Desk::new().with_objects("in.json", &[node("only", 4), job]).with("config.json", config.to_string());
    assert!(!desk.out("in.json").contains("PodGroup"));
    assert!(desk.out("--config config.json in.json").contains("any PodGroup that its operator would create"));
}

#[test]
fn a_reason_with_a_comma_stays_whole() {
    let message = "too old, or too slow";
    let args = json!({"guestConfig": {"filter": [{"expression": "false", "message": message}]}});
    let config = berth_tests::config(&[("rules", &dist("plugins/rules.wasm"), args)]);
    let desk = Desk::new().with_objects("in.json", &[node("only", 4), pod("web", 100)]);
    let answer = desk.with("config.json", config.to_string()).json("--config config.json in.json");
    assert_eq!(answer["summary"]["reasons"], json!([{"reason": message, "pods": 1}]));
}

#[test]
fn a_workload_is_known_by_a_count_a_container_or_a_limit_at_any_depth() {
    for spec in [
        json!({"template": {"executor": {"instances": 2}}}),
        json!({"nodeSets": [{"count": 3}]}),
        json!({"templates": [{"container": {"image": "app:1"}}]}),
        json!({"predictor": {"resources": {"limits": {"nvidia.com/gpu": 8}}}}),
    ] {
        let unknown = json!({"apiVersion": "example.com/v1", "kind": "Farm", "metadata": {"name": "f"}, "spec": spec});
        assert_eq!(Desk::new().with_objects("in.json", &[unknown]).run("--fail-on-unplaced in.json").status, Some(3));
    }
}

#[test]
fn a_quota_on_the_number_of_workloads_gets_a_note() {
    let spec = json!({"hard": {"count/deployments.apps": "1"}});
    let quota = json!({"apiVersion": "v1", "kind": "ResourceQuota", "metadata": {"name": "q"}, "spec": spec});
    assert!(
        Desk::new().with_objects("in.json", &[quota]).out("in.json").contains("count/deployments.apps is left out")
    );
}

#[test]
fn a_new_budget_blocks_the_drain_of_an_unready_pod() {
    let sick = set(set(pod("sick", 100), "spec.nodeName", "a"), "metadata.labels.app", "sick");
    let sick = set(sick, "status.conditions", json!([{"type": "Ready", "status": "False"}]));
    let spec = json!({"minAvailable": 1, "selector": {"matchLabels": {"app": "sick"}}});
    let budget =
        json!({"apiVersion": "policy/v1", "kind": "PodDisruptionBudget", "metadata": {"name": "b"}, "spec": spec});
    let desk = Desk::new().with_objects("in.json", &[node("a", 4), node("b", 4), sick, budget]);
    let answer = desk.json("in.json --remove-nodes kubernetes.io/hostname=a");
    assert_eq!(answer["summary"]["blockingBudgets"][0]["name"], "default/b");
}

#[test]
fn a_new_cloud_disk_stays_in_its_zone_even_without_csi_nodes() {
    let zoned = |name| set(node(name, 4), "metadata.labels", json!({"topology.kubernetes.io/zone": name}));
    let class = json!({
        "apiVersion": "storage.k8s.io/v1", "kind": "StorageClass", "metadata": {"name": "disk"},
        "provisioner": "ebs.csi.aws.com", "volumeBindingMode": "WaitForFirstConsumer",
    });
    let spec = json!({"storageClassName": "disk", "accessModes": ["ReadWriteOnce"], "resources": {"requests": {"storage": "1Gi"}}});
    let claim =
        json!({"apiVersion": "v1", "kind": "PersistentVolumeClaim", "metadata": {"name": "data"}, "spec": spec});
    let volumes = json!([{"name": "data", "persistentVolumeClaim": {"claimName": "data"}}]);
    let web = set(workload("Deployment", "web", 3000, json!({"replicas": 2})), "spec.template.spec.volumes", volumes);
    let desk = Desk::new().with_objects("in.json", &[zoned("a"), zoned("b"), class, claim, web]);
    assert_eq!(desk.placed("in.json"), "web-0=a web-1=-");
}
