//! Members that have ended, do not exist yet, or depend on each other.

use berth_tests::objects::pod;
use berth_tests::{Value, devices, json};

use super::objects::*;
use crate::support::*;

/// On nodes of four CPUs.
fn simulate(nodes: u32, objects: &[Vec<Value>]) -> Simulation {
    Simulation::new(&quota_config(), &cluster(nodes, 4, objects.concat()))
}

fn owned_by(kind: &str, name: &str, pod: Value) -> Value {
    let owner = json!({"apiVersion": "v1", "kind": kind, "name": name, "uid": name, "controller": true});
    set(pod, "metadata.ownerReferences", json!([owner]))
}

fn needing(resources: Value, group: Value) -> Value {
    set(group, "spec.minResources", resources)
}

#[test]
fn members_of_this_run_that_have_succeeded_count() {
    for (phase, owner, placed) in [("Succeeded", "today", 2), ("Failed", "today", 0), ("Succeeded", "yesterday", 0)] {
        let mut pods = members("job", &[1; 4]);
        let pending = each_pod(pods.split_off(2), |pod| {
            set(owned_by("Job", "today", pod), "metadata.creationTimestamp", "2026-01-02T00:00:00Z")
        });
        let ended = each_pod(running(2, pods), |pod| {
            let pod = set(owned_by("Job", owner, pod), "metadata.creationTimestamp", "2026-01-01T00:00:00Z");
            set(pod, "status.phase", phase)
        });
        assert_eq!(simulate(1, &[vec![group("job", 4)], ended, pending]).placed("job"), placed, "{phase}, {owner}");
    }
}

#[test]
fn large_members_follow_a_small_leader() {
    let mut pods = members("job", &[4, 4, 1]);
    pods[2]["metadata"]["labels"]["role"] = "leader".into();
    let term = json!([{"labelSelector": {"matchLabels": {"role": "leader"}}, "topologyKey": "rack"}]);
    for worker in &mut pods[..2] {
        worker["spec"]["affinity"]["podAffinity"]["requiredDuringSchedulingIgnoredDuringExecution"] = term.clone();
    }
    let run =
        Simulation::new(&gang_config(), &[rack("a", 2, 4), rack("b", 3, 4), vec![group("job", 3)], pods].concat());
    assert_eq!(racks_of(&run, "job"), ["b"; 3]);
}

#[test]
fn members_on_several_nodes_share_a_new_volume_only_if_it_allows_that() {
    for (mode, placed) in [("ReadWriteMany", 2), ("ReadWriteOnce", 0)] {
        let class = json!({
            "apiVersion": "storage.k8s.io/v1", "kind": "StorageClass", "metadata": {"name": "files"},
            "provisioner": "files.example.com", "volumeBindingMode": "WaitForFirstConsumer",
        });
        let claim = json!({
            "apiVersion": "v1", "kind": "PersistentVolumeClaim", "metadata": {"name": "data"},
            "spec": {"storageClassName": "files", "accessModes": [mode], "resources": {"requests": {"storage": "1Gi"}}},
        });
        let volumes = json!([{"name": "data", "persistentVolumeClaim": {"claimName": "data"}}]);
        let job = each_pod(gang("job", &[4, 4]), |pod| set(pod, "spec.volumes", volumes.clone()));
        assert_eq!(simulate(2, &[vec![class, claim], job]).placed("job"), placed, "{mode}");
    }
}

#[test]
fn no_room_is_saved_behind_a_service() {
    for (kind, placed) in [("ReplicaSet", 1), ("StatefulSet", 1), ("Job", 0)] {
        let residents = running(1, ["a", "b"].map(|name| owned_by(kind, "old", pod(name, 1000))).into());
        let small = set(pod("small", 1000), "metadata.creationTimestamp", "2026-01-02T00:00:00Z");
        let job =
            gang("job", &[4, 4]).into_iter().map(|it| set(it, "metadata.creationTimestamp", "2026-01-01T00:00:00Z"));
        assert_eq!(simulate(2, &[residents, job.collect(), vec![small]]).placed("small"), placed, "{kind}");
    }
}

#[test]
fn min_resources_count_what_the_gang_can_take_back() {
    let job = of_team("b", [vec![needing(json!({"cpu": "4"}), group("job", 2))], members("job", &[2, 2])].concat());
    let run = simulate(1, &[vec![quota("a", 0, 4), quota("b", 4, 4)], running(4, team_pods("a", 4)), job]);
    assert_eq!([run.placed("job"), run.victims().len()], [2, 4]);
}

#[test]
fn min_resources_count_devices() {
    for (gpus, placed) in [("4", 1), ("5", 0)] {
        let class = set(devices::gpu_class(), "spec.extendedResourceName", "example.com/gpu");
        let group = needing(json!({"example.com/gpu": gpus}), group("job", 1));
        let run = simulate(1, &[vec![class, devices::slice("n1", devices::gpus(4)), group], members("job", &[1])]);
        assert_eq!(run.placed("job"), placed);
    }
}

#[test]
fn two_gangs_are_not_promised_the_same_room_for_their_further_members() {
    let driver = |name| [vec![needing(json!({"cpu": "3"}), group(name, 1))], members(name, &[1])].concat();
    let run = simulate(1, &[driver("job-a"), driver("job-b")]);
    assert_eq!(run.placed("job"), 1);
    run.assert_refused("job-b-0", "kept for other groups");
}

#[test]
fn min_resources_are_kept_from_other_pods_unless_those_outrank_the_gang() {
    let driver = [vec![needing(json!({"cpu": "3"}), group("job", 1))], members("job", &[1])].concat();
    let others = vec![pod("fits", 1000), pod("equal", 1000)];
    let later = |pods| each_pod(pods, |pod| set(pod, "metadata.creationTimestamp", "2026-01-02T00:00:00Z"));
    let run = simulate(1, &[driver, later(others)]);
    assert_eq!([run.placed("job"), run.placed("fits")], [1, 1]);
    run.assert_refused("equal", "cpu is kept for the further members of PodGroup default/job");
}

#[test]
fn further_members_count_against_the_quota_and_may_have_only_what_is_borrowed() {
    let driver = |cpus: &str| {
        of_team("b", [vec![needing(json!({"cpu": cpus}), group("job", 1))], members("job", &[1])].concat())
    };
    let borrowed = |min| [vec![quota("a", min, 8)], running(4, team_pods("a", 7))].concat();
    assert_eq!(simulate(2, &[borrowed(4), vec![quota("b", 4, 8)], driver("4")]).placed("job"), 1);
    simulate(2, &[borrowed(4), vec![quota("b", 3, 8)], driver("4")]).assert_refused("job-0", "needs more cpu in all");
    simulate(2, &[borrowed(5), vec![quota("b", 0, 8)], urgent(driver("4"))])
        .assert_refused("job-0", "needs more cpu in all");
    simulate(2, &[vec![quota("b", 0, 3)], driver("4")]).assert_refused("job-0", "no room for 4 more cpu");
}
