//! Fields that Kubernetes added after 1.34, and that decide placement.

use berth_tests::objects::{node, pod};

use crate::*;

fn placed(objects: &[Value]) -> String {
    Desk::new().with_objects("in.json", objects).placed("in.json")
}

/// Why the only pending pod has no node.
#[track_caller]
fn message(objects: &[Value]) -> String {
    let output = Desk::new().with_objects("in.json", objects).json("in.json");
    let [pod] = items(&output["pods"]) else { panic!("{output}") };
    assert_eq!(pod["node"], Value::Null, "{output}");
    pod["message"].as_str().unwrap().into()
}

#[test]
fn a_pod_that_is_shrinking_at_pod_level_still_holds_its_old_amount() {
    let mut shrinking = pod("shrinking", 100);
    shrinking["spec"]["nodeName"] = "n1".into();
    shrinking["spec"]["resources"] = json!({"requests": {"cpu": "1"}});
    shrinking["status"] = json!({"allocatedResources": {"cpu": "1"}, "resources": {"requests": {"cpu": "3"}}});
    assert_eq!(placed(&[node("n1", 4), shrinking, pod("large", 2000), pod("small", 1000)]), "large=- small=n1");
}

#[test]
fn a_pod_in_a_scheduling_group_stays_pending_with_the_reason() {
    let mut member = pod("member", 100);
    member["spec"]["schedulingGroup"] = json!({"podGroupName": "job"});
    assert!(message(&[node("n1", 4), member]).contains("Berth does not support spec.schedulingGroup"));
}

#[test]
fn a_pod_goes_only_to_a_node_that_declares_the_features_that_it_uses() {
    let mut web = pod("web", 100);
    web["spec"]["containers"][0]["restartPolicyRules"] = json!([{"action": "RestartAllContainers"}]);
    let mut objects = vec![node("n1", 8), web];
    assert!(message(&objects).contains("1 node(s) didn't match Pod's required features"));

    let mut newer = node("n2", 1);
    newer["status"]["declaredFeatures"] = json!(["RestartAllContainersOnContainerExits"]);
    objects.push(newer);
    assert_eq!(placed(&objects), "web=n2");
}

#[test]
fn a_toleration_can_compare_numbers() {
    let mut tainted = node("n1", 4);
    tainted["spec"]["taints"] = json!([{"key": "sla", "value": "950", "effect": "NoSchedule"}]);
    let mut objects = vec![tainted];
    for (name, operator, value) in [("above", "Gt", "900"), ("equal", "Gt", "950"), ("below", "Lt", "1000")] {
        let mut pod = pod(name, 100);
        pod["spec"]["tolerations"] = json!([{"key": "sla", "operator": operator, "value": value}]);
        objects.push(pod);
    }
    assert_eq!(placed(&objects), "above=n1 equal=- below=n1");
}

#[test]
fn a_pod_waits_for_a_csi_driver_that_asks_for_it() {
    let driver = json!({
        "apiVersion": "storage.k8s.io/v1", "kind": "CSIDriver", "metadata": {"name": "disks"},
        "spec": {"preventPodSchedulingIfMissing": true},
    });
    let class = json!({
        "apiVersion": "storage.k8s.io/v1", "kind": "StorageClass", "metadata": {"name": "late"},
        "provisioner": "disks", "volumeBindingMode": "WaitForFirstConsumer",
    });
    let claim = json!({
        "apiVersion": "v1", "kind": "PersistentVolumeClaim", "metadata": {"name": "data", "namespace": "default"},
        "spec": {"storageClassName": "late", "resources": {"requests": {"storage": "1Gi"}}},
    });
    let mut web = pod("web", 100);
    web["spec"]["volumes"] = json!([{"name": "data", "persistentVolumeClaim": {"claimName": "data"}}]);
    let mut objects = vec![node("n1", 8), node("n2", 1), driver, class, claim, web];
    assert!(message(&objects).contains("2 disks CSI driver is not installed on the node"));

    objects.push(json!({
        "apiVersion": "storage.k8s.io/v1", "kind": "CSINode", "metadata": {"name": "n2"},
        "spec": {"drivers": [{"name": "disks", "nodeID": "n2"}]},
    }));
    assert_eq!(placed(&objects), "web=n2");
}

#[test]
fn a_newer_field_that_berth_reads_is_called_unknown_only_in_the_wrong_place() {
    let mut newer = node("n1", 4);
    newer["status"]["declaredFeatures"] = json!(["RestartAllContainersOnContainerExits"]);
    let mut member = pod("member", 100);
    member["spec"]["schedulingGroup"] = json!({"podGroupName": "job"});
    member["spec"]["containers"][0]["hostCgroupNamespace"] = false.into();
    let mut job = json!({
        "apiVersion": "batch/v1", "kind": "Job", "metadata": {"name": "job", "namespace": "default"},
        "spec": {"template": {"spec": member["spec"]}},
    });
    job["spec"]["schedulingGroup"] = json!({"podGroupName": "job"});

    let warnings = Desk::new().with_objects("in.json", &[newer, member, job]).run("in.json").err;
    let unknown = Vec::from_iter(warnings.lines().filter(|line| line.contains("unknown field")));
    let [only] = unknown[..] else { panic!("{warnings}") };
    assert!(only.contains("Job default/job: unknown field spec.schedulingGroup is ignored"), "{only}");
}
