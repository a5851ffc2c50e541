//! Teams that borrow and take back.

use berth_tests::objects::pod;
use berth_tests::{Value, devices, json};

use super::objects::*;
use crate::support::*;

/// On nodes of four CPUs.
fn simulate(nodes: u32, objects: &[Vec<Value>]) -> Simulation {
    Simulation::new(&quota_config(), &cluster(nodes, 4, objects.concat()))
}

#[test]
fn a_team_borrows_up_to_its_max_and_is_told_the_quota_the_use_and_the_limit() {
    let run = simulate(2, &[vec![quota("a", 2, 5), quota("b", 6, 8)], team_pods("a", 6)]);
    assert_eq!(run.placed("a"), 5);
    run.assert_refused("a-5", "ElasticQuota a/share has no room for 1 more cpu: 5 is used, and max is 5");
}

#[test]
fn a_team_takes_back_its_min_at_any_priority_and_no_more() {
    for borrowers in [team_pods("a", 8), urgent(team_pods("a", 8))] {
        let run = simulate(2, &[vec![quota("a", 2, 8), quota("b", 3, 8)], running(4, borrowers), team_pods("b", 6)]);
        assert_eq!([run.placed("b"), run.victims().len()], [3, 3]);
    }
}

#[test]
fn no_team_is_pushed_below_its_min() {
    for claimants in [team_pods("b", 6), urgent(team_pods("b", 6))] {
        let run = simulate(2, &[vec![quota("a", 6, 8), quota("b", 6, 8)], running(4, team_pods("a", 8)), claimants]);
        assert_eq!([run.placed("b"), run.victims().len()], [2, 2]);
    }
}

#[test]
fn system_critical_pods_are_never_taken_back() {
    let critical = each_pod(team_pods("a", 4), |pod| ranked(2_000_000_000, pod));
    let run = simulate(1, &[vec![quota("a", 0, 8), quota("b", 4, 8)], running(4, critical), team_pods("b", 1)]);
    assert_eq!([run.placed("b"), run.victims().len()], [0, 0]);
}

#[test]
fn idle_room_is_shared_by_dominant_resource_whatever_the_order() {
    let quotas = vec![quota("a", 0, 99), quota("b", 0, 99)];
    // A pod of `a` takes 1/16 of the CPUs, and one of `b` 1/8 of the memory and 1/16 of the CPUs.
    let hungry = each_pod(team_pods("b", 20), |mut pod| {
        pod["spec"]["containers"][0]["resources"]["requests"]["memory"] = "128Gi".into();
        pod
    });
    for pods in [[team_pods("a", 20), hungry.clone()], [hungry.clone(), team_pods("a", 20)]] {
        let run = simulate(4, &[quotas.clone(), pods.concat()]);
        assert!([[11, 5], [10, 6]].contains(&[run.placed("a"), run.placed("b")]), "{}", run.placed("a"));
    }
}

#[test]
fn devices_count_too() {
    let quota = set(quota("default", 0, 8), "spec.max", json!({"deviceclass.resource.kubernetes.io/gpu": "4"}));
    let claims = json!([{"name": "gpu", "resourceClaimTemplateName": "two"}]);
    let pods = each_pod(team_pods("default", 3), |pod| set(pod, "spec.resourceClaims", claims.clone()));
    let gpus = vec![
        devices::gpu_class(),
        devices::template(&devices::claim("two", 2)),
        devices::slice("n1", devices::gpus(8)),
    ];
    let run = simulate(1, &[gpus, vec![quota], pods]);
    assert_eq!(run.placed("default"), 2);
    run.assert_refused("default-2", "4 is used, and max is 4");
}

#[test]
fn a_gang_is_held_to_the_quota_and_takes_room_back_as_a_whole() {
    let job = |size| of_team("b", gang("job", &vec![1; size]));
    let run = simulate(2, &[vec![quota("b", 2, 3)], job(4)]);
    assert_eq!(run.placed("job"), 0);
    run.assert_refused("job-3", "no room for 4 more cpu");

    let borrowed = [vec![quota("a", 0, 8), quota("b", 3, 8)], running(4, team_pods("a", 8))].concat();
    let run = simulate(2, &[borrowed.clone(), job(3)]);
    assert_eq!([run.placed("job"), run.victims().len()], [3, 3]);
    let run = simulate(2, &[borrowed, job(4)]);
    assert_eq!([run.placed("job"), run.victims().len()], [0, 0]);
}

#[test]
fn a_malformed_quota_holds_up_only_its_own_namespace() {
    let quotas = vec![set(quota("a", 0, 8), "spec.max.cpu", "lots"), quota("b", 0, 8)];
    let run = simulate(1, &[quotas, team_pods("a", 1), team_pods("b", 1), vec![pod("other", 1000)]]);
    run.assert_refused("a-0", "ElasticQuota a/share");
    assert_eq!([run.placed("b"), run.placed("other")], [1, 1]);
}

#[test]
fn a_pod_that_straddles_its_teams_min_gives_way_last() {
    let quotas = vec![quota("a", 2, 8), quota("b", 2, 8), quota("c", 0, 8)];
    let straddler = of_team("a", vec![on("n1", pod("straddler", 4000))]);
    let claimant = of_team("b", vec![pod("claimant", 2000)]);
    assert_eq!(simulate(1, &[quotas.clone(), straddler.clone(), claimant.clone()]).victims(), ["straddler"]);
    let borrower = of_team("c", vec![on("n2", ranked(5, pod("borrower", 4000)))]);
    assert_eq!(simulate(2, &[quotas, straddler, borrower, claimant]).victims(), ["borrower"]);
}

#[test]
fn what_is_borrowed_comes_back_from_a_team_at_its_min_in_another_resource() {
    let borrower = set(quota("a", 2, 8), "spec.min.pods", "4");
    let run = simulate(1, &[vec![borrower, quota("b", 2, 8)], running(4, team_pods("a", 4)), team_pods("b", 3)]);
    assert_eq!([run.placed("b"), run.victims().len()], [2, 2]);
}

#[test]
fn a_team_at_its_max_preempts_only_its_own_pods_of_lower_priority() {
    let residents = [team_pods("a", 2), vec![ranked(-5, pod("stranger", 1000))]].concat();
    let cluster = [vec![quota("a", 2, 2)], running(3, residents)].concat();
    let run = simulate(2, &[cluster.clone(), of_team("a", urgent(vec![pod("new", 1000)]))]);
    assert_eq!(run.placed("new"), 1);
    assert!(matches!(run.victims()[..], [victim] if victim.starts_with("a-")), "{:?}", run.victims());
    let run = simulate(2, &[cluster, of_team("a", urgent(vec![pod("new", 3000)]))]);
    assert_eq!([run.placed("new"), run.victims().len()], [0, 0]);
}

#[test]
fn a_guarantee_takes_saved_room_before_it_evicts() {
    let quotas = vec![quota("a", 0, 99), quota("b", 4, 99), quota("c", 0, 99)];
    let resident = of_team("c", vec![on("n1", ranked(100, pod("resident", 4000)))]);
    let saver = of_team("a", urgent(gang("job", &[4, 4])));
    let run = simulate(2, &[quotas, resident, saver, of_team("b", vec![pod("claimant", 4000)])]);
    assert_eq!((run.node("claimant"), run.victims().len()), ("n2", 0));
}

#[test]
fn only_the_newest_class_s_devices_count_as_the_extended_resource() {
    let backing = |name, time| {
        let class = set(devices::class(name, "true"), "spec.extendedResourceName", "example.com/gpu");
        set(class, "metadata.creationTimestamp", time)
    };
    let claims = json!([{"name": "gpu", "resourceClaimTemplateName": "one"}]);
    let pods = team_pods("default", 4).into_iter().map(|pod| set(pod, "spec.resourceClaims", claims.clone()));
    let mut objects = Vec::from_iter(pods);
    objects.extend([devices::template(&devices::claim("one", 1)), devices::slice("n1", devices::gpus(8))]);
    objects.push(set(quota("default", 0, 8), "spec.max", json!({"example.com/gpu": "3"})));
    for (time_of_other, placed) in [("2026-01-01T00:00:00Z", 3), ("2026-09-01T00:00:00Z", 4)] {
        let classes = vec![backing("gpu", "2026-06-01T00:00:00Z"), backing("other", time_of_other)];
        assert_eq!(simulate(1, &[classes, objects.clone()]).placed("default"), placed, "{time_of_other}");
    }
}

#[test]
fn max_holds_for_devices_under_either_name() {
    let class = set(devices::gpu_class(), "spec.extendedResourceName", "example.com/gpu");
    let gpus = vec![class, devices::template(&devices::claim("one", 1)), devices::slice("n1", devices::gpus(8))];
    let mut pods = team_pods("default", 4);
    for (position, pod) in pods.iter_mut().enumerate() {
        if position % 2 == 0 {
            pod["spec"]["resourceClaims"] = json!([{"name": "gpu", "resourceClaimTemplateName": "one"}]);
        } else {
            for field in ["requests", "limits"] {
                pod["spec"]["containers"][0]["resources"][field]["example.com/gpu"] = "1".into();
            }
        }
    }
    for name in ["example.com/gpu", "deviceclass.resource.kubernetes.io/gpu"] {
        let quota = set(quota("default", 0, 8), "spec.max", json!({name: "3"}));
        assert_eq!(simulate(1, &[gpus.clone(), vec![quota], pods.clone()]).placed("default"), 3, "{name}");
    }
}

#[test]
fn max_holds_for_a_claims_second_choice() {
    let mut claim = devices::claim("any", 1);
    let alternatives = json!([{"name": "best", "deviceClassName": "rare"}, {"name": "else", "deviceClassName": "gpu"}]);
    claim["spec"]["devices"]["requests"] = json!([{"name": "gpu", "firstAvailable": alternatives}]);
    let classes = vec![devices::gpu_class(), devices::class("rare", "false")];
    let gpus = vec![devices::template(&claim), devices::slice("n1", devices::gpus(8))];
    let quota = set(quota("default", 0, 8), "spec.max", json!({"deviceclass.resource.kubernetes.io/gpu": "2"}));
    let claims = json!([{"name": "gpu", "resourceClaimTemplateName": "any"}]);
    let pods = each_pod(team_pods("default", 4), |pod| set(pod, "spec.resourceClaims", claims.clone()));
    assert_eq!(simulate(1, &[classes, gpus, vec![quota], pods]).placed("default"), 2);
}

#[test]
fn pods_that_share_a_borrowed_claim_give_it_back_together() {
    let gpus = |team: &str, min: &str| {
        set(quota(team, 0, 0), "spec", json!({"min": {"cpu": "2", "deviceclass.resource.kubernetes.io/gpu": min}}))
    };
    let mut shared = set(devices::claim("shared", 1), "status", devices::allocated("n1", "gpu-0"));
    shared["status"]["reservedFor"] =
        ["x", "y"].map(|name| json!({"resource": "pods", "name": name, "uid": name})).into();
    let users = ["x", "y"].map(|name| on("n1", set(devices::pod_with(name, &["shared"]), "metadata.uid", name)));
    let borrower = of_team("a", [vec![shared], users.to_vec()].concat());
    let claimant = of_team("b", vec![devices::claim("own", 1), devices::pod_with("claimant", &["own"])]);
    let cluster = vec![devices::gpu_class(), devices::slice("n1", devices::gpus(1)), gpus("a", "0"), gpus("b", "1")];
    let run = simulate(1, &[cluster, borrower, claimant]);
    assert_eq!((run.node("claimant"), run.victims()), ("n1", vec!["x", "y"]));
}

#[test]
fn a_min_of_cpus_takes_back_no_devices() {
    let mut held = set(devices::claim("held", 1), "status", devices::allocated("n1", "gpu-0"));
    held["status"]["reservedFor"] = json!([{"resource": "pods", "name": "holder", "uid": "holder"}]);
    let holder = on("n1", set(devices::pod_with("holder", &["held"]), "metadata.uid", "holder"));
    let claimant = of_team("b", vec![devices::claim("own", 1), devices::pod_with("claimant", &["own"])]);
    let cluster =
        vec![devices::gpu_class(), devices::slice("n1", devices::gpus(1)), quota("a", 0, 9), quota("b", 4, 9)];
    let run = simulate(1, &[cluster, of_team("a", vec![held, holder]), claimant]);
    assert_eq!([run.placed("claimant"), run.victims().len()], [0, 0]);
}

#[test]
fn a_team_that_would_borrow_goes_after_a_namespace_without_a_quota() {
    let pods = [of_team("a", vec![pod("older", 4000)]), of_team("free", vec![pod("younger", 4000)])].concat();
    let run = simulate(1, &[vec![quota("a", 1, 9)], pods]);
    assert_eq!([run.placed("older"), run.placed("younger")], [0, 1]);
}

#[test]
fn a_gang_that_asks_for_all_devices_takes_the_nodes_that_max_allows() {
    let mut claim = devices::claim("all", 1);
    *devices::request_of(&mut claim) = json!({"deviceClassName": "gpu", "allocationMode": "All"});
    let slices = [("n1", 4), ("n2", 2), ("n3", 2)].map(|(node, count)| devices::slice(node, devices::gpus(count)));
    let quota = set(quota("default", 0, 8), "spec.max", json!({"deviceclass.resource.kubernetes.io/gpu": "4"}));
    let claims = json!([{"name": "gpu", "resourceClaimTemplateName": "all"}]);
    let job = each_pod(gang("job", &[1, 1]), |pod| set(pod, "spec.resourceClaims", claims.clone()));
    let run = simulate(3, &[vec![devices::gpu_class(), devices::template(&claim), quota], slices.to_vec(), job]);
    assert_eq!(run.placed("job"), 2);
}

#[test]
fn min_resources_may_have_the_names_of_a_resource_quota() {
    let totals = json!({"cpu": "3", "requests.cpu": "3", "limits.cpu": "99", "count/pods": "2"});
    let mut job = gang("job", &[1, 1]);
    job[0]["spec"]["minResources"] = totals;
    assert_eq!(simulate(1, std::slice::from_ref(&job)).placed("job"), 2);
    for (totals, problem) in [(json!(["cpu"]), "is not a mapping"), (json!({"cpu": "-1"}), "of 0 or more")] {
        job[0]["spec"]["minResources"] = totals;
        simulate(1, std::slice::from_ref(&job)).assert_refused("job-0", problem);
    }
}

#[test]
fn a_launcher_takes_back_room_for_a_gang_that_is_owed_its_devices() {
    let gpus = set(quota("default", 0, 0), "spec", json!({"min": {"deviceclass.resource.kubernetes.io/gpu": "1"}}));
    let cluster = vec![devices::gpu_class(), devices::slice("n1", devices::gpus(1)), gpus, quota("a", 0, 9)];
    let mut job = gang("job", &[2, 2]);
    job[2]["spec"]["resourceClaims"] = json!([{"name": "gpu", "resourceClaimName": "own"}]);
    let run = simulate(1, &[cluster, vec![devices::claim("own", 1)], running(4, team_pods("a", 4)), job]);
    assert_eq!([run.placed("job"), run.victims().len()], [2, 4]);
}
