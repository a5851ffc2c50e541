//! What Kubernetes added or changed after 1.34, and that decides placement.

use berth_tests::objects::{node, pod, set};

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
    member["spec"]["containers"][0]["volumeMounts"] =
        json!([{"name": "v", "mountPath": "/v", "bindMountOptions": ["noexec"]}]);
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

fn running(version: &str, node: Value) -> Value {
    set(node, "status.nodeInfo.kubeletVersion", version)
}

fn on(node: &str, pod: Value) -> Value {
    set(pod, "spec.nodeName", node)
}

/// What a plugin gives each node for the only pending pod.
fn scores(plugin: &str, objects: &[Value]) -> Vec<Option<i64>> {
    let output = Desk::new().with_objects("in.json", objects).json("--explain in.json");
    let mut nodes = items(&output["pods"][0]["nodes"]).to_vec();
    nodes.sort_by_key(|node| node["name"].to_string());
    nodes.iter().map(|node| node["scores"][plugin].as_i64()).collect()
}

#[test]
fn balance_is_scored_as_by_the_newest_kubelets_release() {
    let sized = |name| set(node(name, 4), "status.allocatable.memory", "4Gi");
    let asking = |name, cpu: &str, memory: &str| {
        let mut pod = pod(name, 0);
        pod["spec"]["containers"][0]["resources"] = json!({"requests": {"cpu": cpu, "memory": memory}});
        pod
    };
    // The pod takes the balance of n1 from 100 to 87, and that of n2 from 62 to 75.
    let (result, change) = ([Some(87), Some(75)], [Some(68), Some(81)]);
    for (first, second, expected) in [
        ("", "", result),
        ("v1.35.4", "fake", result),
        ("v1.34.1", "v1.36.0-eks-1", change),
        ("v1.37.0", "v1.35.0", change),
    ] {
        let objects = [
            running(first, sized("n1")),
            running(second, sized("n2")),
            on("n2", asking("cache", "0", "3Gi")),
            asking("web", "1", "0"),
        ];
        assert_eq!(scores("NodeResourcesBalancedAllocation", &objects), expected, "{first}, {second}");
    }
}

#[test]
fn an_image_volume_counts_for_locality_from_1_36() {
    let holder =
        set(node("n2", 4), "status.images", json!([{"names": ["models/large:latest"], "sizeBytes": 1000 << 20}]));
    let web = set(pod("web", 100), "spec.volumes", json!([{"name": "model", "image": {"reference": "models/large"}}]));
    // Half the nodes have the image, so 500 MiB count, on a scale from 23 to 1,000 for the one container.
    for (version, expected) in [("v1.35.0", 0), ("v1.36.0", 48)] {
        let objects = [running(version, node("n1", 4)), holder.clone(), web.clone()];
        assert_eq!(scores("ImageLocality", &objects), [Some(0), Some(expected)], "{version}");
    }
}

#[test]
fn storage_capacity_is_scored_from_1_37_or_with_a_shape() {
    let storage =
        |kind: &str, name: &str| json!({"apiVersion": "storage.k8s.io/v1", "kind": kind, "metadata": {"name": name}});
    let pool = |node: &str, capacity: &str| {
        let pool = set(storage("CSIStorageCapacity", node), "nodeTopology.matchLabels.pool", node);
        set(set(pool, "storageClassName", "late"), "capacity", capacity)
    };
    let pooled = |name| set(node(name, 4), "metadata.labels.pool", name);
    let objects = |version| {
        let class = set(storage("StorageClass", "late"), "provisioner", "disks");
        [
            running(version, pooled("n1")),
            pooled("n2"),
            pool("n1", "20Gi"),
            pool("n2", "100Gi"),
            set(storage("CSIDriver", "disks"), "spec.storageCapacity", true),
            set(class, "volumeBindingMode", "WaitForFirstConsumer"),
            json!({
                "apiVersion": "v1", "kind": "PersistentVolumeClaim", "metadata": {"name": "data"},
                "spec": {"storageClassName": "late", "resources": {"requests": {"storage": "10Gi"}}},
            }),
            set(
                pod("web", 100),
                "spec.volumes",
                json!([{"name": "data", "persistentVolumeClaim": {"claimName": "data"}}]),
            ),
        ]
    };
    assert_eq!(scores("VolumeBinding", &objects("v1.36.0")), [None, None]);
    assert_eq!(scores("VolumeBinding", &objects("v1.37.0")), [Some(50), Some(90)]);
    assert_eq!(placed(&objects("v1.36.0")), "web=n1");
    assert_eq!(placed(&objects("v1.37.0")), "web=n2");

    let args = "{shape: [{utilization: 0, score: 5}, {utilization: 100, score: 0}]}";
    let config = format!("{CONFIG_HEAD}profiles: [{{pluginConfig: [{{name: VolumeBinding, args: {args}}}]}}]");
    let desk = Desk::new().with_objects("in.json", &objects("v1.34.0")).with("config.yaml", config);
    assert_eq!(desk.placed("--config config.yaml in.json"), "web=n2");
}

#[test]
fn a_binding_copies_the_nodes_zone_and_region_unless_the_cluster_is_older_than_1_35() {
    let topology = json!({"topology.kubernetes.io/zone": "a", "topology.kubernetes.io/region": "west"});
    let term = json!({"topologyKey": "topology.kubernetes.io/zone", "labelSelector": {"matchLabels": topology}});
    let path = "spec.affinity.podAntiAffinity.requiredDuringSchedulingIgnoredDuringExecution";
    for (version, expected) in [("v1.34.0", "first=n1 shy=n1"), ("v1.35.0", "first=n1 shy=-"), ("", "first=n1 shy=-")] {
        let zoned = running(version, set(node("n1", 4), "metadata.labels", topology.clone()));
        assert_eq!(
            placed(&[zoned, pod("first", 100), set(pod("shy", 100), path, json!([term]))]),
            expected,
            "{version}"
        );
    }
}

#[test]
fn a_spread_constraint_with_an_empty_selector_counts_the_namespaces_pods() {
    let racked = |name, cpus| set(node(name, cpus), "metadata.labels.rack", name);
    let constraint =
        json!({"topologyKey": "rack", "maxSkew": 1, "whenUnsatisfiable": "DoNotSchedule", "labelSelector": {}});
    let web = set(pod("web", 500), "spec.topologySpreadConstraints", json!([constraint]));
    let other = on("roomy", pod("other", 100));
    let foreign = set(other.clone(), "metadata.namespace", "elsewhere");
    assert_eq!(placed(&[racked("roomy", 64), racked("tight", 1), other, web.clone()]), "web=tight");
    assert_eq!(placed(&[racked("roomy", 64), racked("tight", 1), foreign, web]), "web=roomy");
}

#[test]
fn a_budget_with_an_empty_selector_covers_even_a_pod_with_no_labels() {
    let covered = set(on("n1", pod("covered", 1000)), "metadata.labels", json!({}));
    let foreign = set(set(on("n2", pod("foreign", 1000)), "metadata.namespace", "elsewhere"), "spec.priority", 5);
    let vip = set(pod("vip", 1000), "spec.priority", 10);
    for (selector, expected) in [(json!({}), "vip=n2"), (Value::Null, "vip=n1")] {
        let budget = json!({
            "apiVersion": "policy/v1", "kind": "PodDisruptionBudget", "metadata": {"name": "all", "namespace": "default"},
            "spec": {"minAvailable": 1, "selector": selector}, "status": {"disruptionsAllowed": 0},
        });
        assert_eq!(
            placed(&[node("n1", 1), node("n2", 1), covered.clone(), foreign.clone(), vip.clone(), budget]),
            expected
        );
    }
}
