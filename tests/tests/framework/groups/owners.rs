//! Gangs that one annotation makes of an owner's pods.

use berth_tests::objects::{owned, pod, workload};
use berth_tests::{Value, json};

use super::objects::*;
use crate::support::*;

/// Each pod fills one of the nodes.
fn simulate(nodes: u32, objects: Vec<Value>) -> Simulation {
    Simulation::new(&gang_config(), &cluster(nodes, 4, objects))
}

#[track_caller]
fn assert_needs(size: u32, objects: &[Value]) {
    assert_eq!(simulate(size - 1, objects.into()).placed("train"), 0);
    assert_eq!(simulate(size, objects.into()).placed("train"), size as usize);
}

fn marked(kind: &str, spec: Value) -> Value {
    set(workload(kind, "train", 4000, spec), "spec.template.metadata.annotations.berth/gang", "true")
}

fn member(name: &str, labels: Value) -> Value {
    set(set(pod(name, 4000), "metadata.labels", labels), "metadata.annotations.berth/gang", "true")
}

#[test]
fn a_job_or_a_parallel_stateful_set_starts_whole() {
    assert_needs(3, &[marked("Job", json!({"parallelism": 3, "completions": 3, "completionMode": "Indexed"}))]);
    assert_needs(3, &[marked("Job", json!({"parallelism": 3, "completions": 6}))]);
    assert_needs(2, &[marked("Job", json!({"parallelism": 3, "completions": 2}))]);
    assert_needs(3, &[marked("StatefulSet", json!({"replicas": 3, "podManagementPolicy": "Parallel"}))]);
}

#[test]
fn a_job_set_starts_whole_but_for_the_jobs_that_wait_for_others() {
    let template =
        json!({"spec": {"parallelism": 1, "template": {"metadata": {"annotations": {"berth/gang": "true"}}}}});
    let jobs = json!([
        {"name": "driver", "template": template},
        {"name": "workers", "replicas": 2, "template": template},
        {"name": "export", "template": template, "dependsOn": [{"name": "workers", "status": "Complete"}]},
    ]);
    let mut objects = vec![json!({
        "apiVersion": "jobset.x-k8s.io/v1alpha2", "kind": "JobSet",
        "metadata": {"name": "train", "namespace": "default", "uid": "train"}, "spec": {"replicatedJobs": jobs},
    })];
    for job in ["train-driver-0", "train-workers-0", "train-workers-1"] {
        objects.push(owned("Job", job, member(job, json!({"jobset.sigs.k8s.io/jobset-name": "train"}))));
    }
    assert_needs(3, &objects);
}

#[test]
fn each_group_of_a_leader_worker_set_starts_whole() {
    let group = |leader: &str| {
        [(leader.to_owned(), "train", "0"), (format!("{leader}-1"), leader, "1")].map(|(name, owner, index)| {
            let mut pod = member(&name, json!({"leaderworkerset.sigs.k8s.io/worker-index": index}));
            pod["metadata"]["annotations"]["leaderworkerset.sigs.k8s.io/size"] = "2".into();
            owned("StatefulSet", owner, pod)
        })
    };
    let run = simulate(3, [group("train-0"), group("train-1")].concat());
    assert!([[2, 0], [0, 2]].contains(&[run.placed("train-0"), run.placed("train-1")]));
}

#[test]
fn an_annotation_that_cannot_be_followed_holds_its_pods_with_the_reason() {
    let mistyped = set(marked("Job", json!({})), "spec.template.metadata.annotations.berth/gang", "yes");
    let job = || workload("Job", "train", 4000, json!({}));
    for (object, reason) in [
        (set(job(), "metadata.annotations.berth/gang", "true"), "berth/gang is an annotation of the pod's owner"),
        (set(job(), "spec.template.metadata.labels.berth/gang", "true"), "berth/gang is a label"),
        (marked("StatefulSet", json!({"replicas": 2})), "set spec.podManagementPolicy: Parallel"),
        (marked("Deployment", json!({"replicas": 2})), "has no size"),
        (mistyped, r#"berth/gang is "yes""#),
    ] {
        let run = simulate(4, vec![object]);
        run.assert_refused(run.pods[0]["name"].as_str().unwrap(), reason);
    }
}

#[test]
fn a_preemptor_takes_all_of_such_a_gang() {
    let members = (0..2).map(|at| owned("Job", "train", member(&format!("train-{at}"), json!({})))).collect();
    let objects = [vec![marked("Job", json!({"parallelism": 2}))], running(1, members), urgent(vec![pod("web", 4000)])];
    assert_eq!(simulate(2, objects.concat()).victims(), ["train-0", "train-1"]);
}
