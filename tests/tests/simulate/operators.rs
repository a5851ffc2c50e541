//! Operators' workloads.

use berth_tests::objects::{node, pod, set};

use crate::*;

fn template() -> Value {
    json!({"spec": pod("any", 1000)["spec"]})
}

fn workload(api_version: &str, kind: &str, spec: Value) -> Value {
    json!({"apiVersion": api_version, "kind": kind, "metadata": {"name": "w"}, "spec": spec})
}

/// Each with the pods that its operator makes, and how many pods a copy for `--fit` has. Every pod asks for one CPU.
fn workloads() -> Vec<(Value, &'static str, u64)> {
    let role = |replicas: u32| json!({"replicas": replicas, "template": template()});
    let job = json!({"spec": {"parallelism": 2, "template": template()}});
    let workers = json!({"groupName": "gpu", "replicas": 1, "minReplicas": 2, "template": template()});
    let spark = |instances: u32| json!({"cores": 1, "memory": "1g", "instances": instances});
    let specs = [
        ("kubeflow.org/v1", "PyTorchJob", json!({"pytorchReplicaSpecs": {"Master": role(1), "Worker": role(2)}})),
        ("kubeflow.org/v1", "TFJob", json!({"tfReplicaSpecs": {"PS": role(1), "Worker": role(1)}})),
        ("kubeflow.org/v2beta1", "MPIJob", json!({"mpiReplicaSpecs": {"Launcher": role(1), "Worker": role(2)}})),
        (
            "jobset.x-k8s.io/v1alpha2",
            "JobSet",
            json!({"replicatedJobs": [{"name": "r", "replicas": 2, "template": job}]}),
        ),
        (
            "leaderworkerset.x-k8s.io/v1",
            "LeaderWorkerSet",
            json!({"replicas": 2, "leaderWorkerTemplate": {"size": 2, "workerTemplate": template()}}),
        ),
        ("ray.io/v1", "RayCluster", json!({"headGroupSpec": {"template": template()}, "workerGroupSpecs": [workers]})),
        ("sparkoperator.k8s.io/v1beta2", "SparkApplication", json!({"driver": spark(1), "executor": spark(2)})),
        ("argoproj.io/v1alpha1", "Rollout", role(2)),
    ];
    let answers = [
        ("w-master-0 w-worker-0 w-worker-1", 3),
        ("w-ps-0 w-worker-0", 2),
        ("w-launcher w-worker-0 w-worker-1", 3),
        ("w-r-0-0 w-r-0-1 w-r-1-0 w-r-1-1", 4),
        ("w-0 w-0-1 w-1 w-1-1", 2),
        ("w-gpu-worker-0-0 w-gpu-worker-1-0 w-head", 3),
        ("w-driver w-exec-0 w-exec-1", 3),
        ("w-0 w-1", 1),
    ];
    let pairs = specs.into_iter().zip(answers);
    pairs.map(|((version, kind, spec), (pods, copy))| (workload(version, kind, spec), pods, copy)).collect()
}

fn names(answer: &Value) -> String {
    let mut names = Vec::from_iter(items(&answer["pods"]).iter().filter_map(|pod| pod["name"].as_str()));
    names.sort();
    names.join(" ")
}

#[test]
fn each_kind_makes_its_pods_and_works_with_fit() {
    for (workload, pods, copy_size) in workloads() {
        let desk = Desk::new().with_objects("nodes.json", &[node("only", 13)]).with("w.json", workload.to_string());
        assert_eq!(names(&desk.json("nodes.json w.json")), pods, "{}", workload["kind"]);
        assert_eq!(desk.json("nodes.json --fit w.json")["summary"]["fit"], 13 / copy_size, "{}", workload["kind"]);
    }
}

#[test]
fn a_suspended_job_makes_none() {
    let suspended = set(workloads().swap_remove(0).0, "spec.runPolicy.suspend", true);
    assert_eq!(names(&Desk::new().with_objects("in.json", &[node("only", 13), suspended]).json("in.json")), "");
}

fn of_kind(kind: &str) -> Value {
    workloads().into_iter().map(|(workload, ..)| workload).find(|workload| workload["kind"] == kind).unwrap()
}

#[test]
fn a_slip_outside_the_pod_template_is_refused_by_name() {
    let role = json!({"replica": 30, "template": template()});
    let groups = json!({"headGroupSpec": {"template": template()}, "workerGroupSpec": []});
    let leaders = json!({"size": 3, "leaderWorkerTemplate": {"workerTemplate": template()}});
    for (kind, field, value, naming) in [
        ("PyTorchJob", "spec.pytorchReplicaSpecs.Worker", role, "write spec.pytorchReplicaSpecs.Worker.replicas"),
        ("PyTorchJob", "spec.runPolicy.suspend", json!("true"), "spec.runPolicy.suspend: it must be true or false"),
        ("RayCluster", "spec.workerGroupSpecs", json!({"replicas": 2}), "spec.workerGroupSpecs: it must be a list"),
        ("RayCluster", "spec", groups, "write spec.workerGroupSpecs"),
        ("LeaderWorkerSet", "spec", leaders, "write spec.leaderWorkerTemplate.size"),
    ] {
        Desk::new().with_objects("in.json", &[set(of_kind(kind), field, value)]).assert_refused("in.json", &[naming]);
    }
}

#[test]
fn an_exclusive_topology_gives_each_group_a_domain_of_its_own() {
    let racked = |name, rack| set(node(name, 8), "metadata.labels.rack", rack);
    for (kind, prefix) in [("JobSet", "alpha.jobset"), ("LeaderWorkerSet", "leaderworkerset")] {
        let annotations = json!({format!("{prefix}.sigs.k8s.io/exclusive-topology"): "rack"});
        let workload = set(of_kind(kind), "metadata.annotations", annotations);
        let desk = Desk::new().with_objects("in.json", &[racked("a", "r1"), racked("b", "r1"), workload]);
        let summary = &desk.json("in.json")["summary"];
        assert_eq!([&summary["placed"], &summary["unplaced"]], [2, 2], "{kind}");
    }
}

#[test]
fn sparks_own_settings_and_volumes_count() {
    let placed = |spark: Value| {
        Desk::new().with_objects("in.json", &[node("only", 13), spark]).json("in.json")["summary"]["placed"].take()
    };
    let configured = |settings| set(of_kind("SparkApplication"), "spec.sparkConf", settings);
    assert_eq!(placed(configured(json!({"spark.executor.instances": "5"}))), 6);
    assert_eq!(placed(configured(json!({"spark.kubernetes.executor.node.selector.rack": "none"}))), 1);
    let volumes = json!([{"name": "data", "persistentVolumeClaim": {"claimName": "missing"}}]);
    let mounting = set(of_kind("SparkApplication"), "spec.executor.volumeMounts", json!([{"name": "data"}]));
    assert_eq!(placed(set(mounting, "spec.volumes", volumes)), 1);
}

#[test]
fn a_ray_job_on_another_cluster_has_no_pods_to_place_or_copy() {
    let job = workload("ray.io/v1", "RayJob", json!({"clusterSelector": {"ray.io/cluster": "shared"}}));
    let desk = Desk::new().with_objects("nodes.json", &[node("only", 13)]).with("w.json", job.to_string());
    assert_eq!(names(&desk.json("nodes.json w.json")), "");
    desk.assert_refused("nodes.json --fit w.json", &["from 1 to"]);
}
