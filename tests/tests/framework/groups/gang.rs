//! All or nothing.

use berth_tests::objects::pod;
use berth_tests::{Value, config, devices, json};

use super::objects::*;
use crate::support::*;

fn simulate(nodes: u32, objects: &[Vec<Value>]) -> Simulation {
    Simulation::new(&gang_config(), &cluster(nodes, 2, objects.concat()))
}

#[test]
fn a_gang_is_placed_whole_or_not_at_all_and_one_that_could_never_fit_holds_nothing() {
    assert_eq!(simulate(2, &[gang("job", &[1; 4])]).placed("job"), 4);
    assert_eq!(simulate(2, &[vec![group("job", 3)], members("job", &[1; 6])]).placed("job"), 4);
    let run = simulate(2, &[gang("job", &[1; 5]), vec![pod("single", 2000)]]);
    assert_eq!([run.placed("job"), run.placed("single")], [0, 1]);
    for at in 0..5 {
        run.assert_refused(&format!("job-{at}"), "PodGroup");
    }
    simulate(2, &[members("job", &[0; 2])]).assert_refused("job-0", "PodGroup default/job not found");
    simulate(2, &[vec![group("job", 3)], members("job", &[0; 2])]).assert_refused("job-0", "fewer than minMember (3)");
}

#[test]
fn of_two_gangs_that_compete_one_is_placed() {
    let mixed = Vec::from_iter(gang("a", &[1; 3]).into_iter().zip(gang("b", &[1; 3])).flat_map(<[_; 2]>::from));
    let run = simulate(2, &[mixed]);
    assert_eq!([run.placed("a"), run.placed("b")], [3, 0]);
    let too_large = [("a", 5), ("b", 6), ("c", 7), ("d", 5), ("e", 5)].map(|(name, size)| gang(name, &vec![1; size]));
    let run = simulate(2, &[too_large.concat(), gang("f", &[1; 4])]);
    assert_eq!([run.placed(""), run.placed("f")], [4, 4]);
}

#[test]
fn unequal_members_find_a_packing() {
    let run = Simulation::new(&gang_config(), &cluster(2, 8, gang("job", &[2, 2, 4, 8])));
    assert_eq!(run.placed("job"), 4);
}

#[test]
fn members_get_devices_of_their_own_or_none() {
    let run_with = |size: usize| {
        let claims = json!([{"name": "gpu", "resourceClaimTemplateName": "two"}]);
        let gang = each_pod(gang("job", &vec![0; size]), |pod| set(pod, "spec.resourceClaims", claims.clone()));
        let slices = ["n1", "n2"].map(|node| devices::slice(node, devices::gpus(4))).to_vec();
        simulate(2, &[vec![devices::gpu_class(), devices::template(&devices::claim("two", 2))], slices, gang])
    };
    let run = run_with(4);
    let given = run.pods.iter().flat_map(|pod| pod["devices"].as_array().unwrap());
    let given = std::collections::BTreeSet::from_iter(given.map(|it| format!("{}{}", it["pool"], it["device"])));
    assert_eq!(given.len(), 8);
    assert_eq!(run_with(5).placed("job"), 0);
}

#[test]
fn kubernetes_own_pod_groups_are_gangs_too() {
    let run_with = |size: usize| {
        let group = json!({
            "apiVersion": "scheduling.k8s.io/v1alpha2", "kind": "PodGroup",
            "metadata": {"name": "job"}, "spec": {"schedulingPolicy": {"gang": {"minCount": size}}},
        });
        let member = |at| set(pod(&format!("job-{at}"), 1000), "spec.schedulingGroup.podGroupName", "job");
        simulate(2, &[vec![group], (0..size).map(member).collect()])
    };
    assert_eq!([run_with(4).placed("job"), run_with(5).placed("job")], [4, 0]);
}

/// Kubernetes' own PodGroup and its two members, which share a claim for one GPU and have `millicores` each.
fn gang_with_one_claim(name: &str, millicores: u32) -> Vec<Value> {
    let claims = json!([{"name": "gpu", "resourceClaimTemplateName": "one"}]);
    let group = json!({
        "apiVersion": "scheduling.k8s.io/v1alpha2", "kind": "PodGroup", "metadata": {"name": name},
        "spec": {"schedulingPolicy": {"gang": {"minCount": 2}}, "resourceClaims": claims},
    });
    let member = |at| {
        let member = set(pod(&format!("{name}-{at}"), millicores), "spec.schedulingGroup.podGroupName", name);
        set(member, "spec.resourceClaims", claims.clone())
    };
    vec![group, member(0), member(1)]
}

fn one_gpu_on_each_of_two_nodes() -> Vec<Value> {
    let slices = ["n1", "n2"].map(|node| devices::slice(node, devices::gpus(1))).to_vec();
    [vec![devices::gpu_class(), devices::template(&devices::claim("one", 1))], slices].concat()
}

#[test]
fn the_members_of_a_pod_group_share_its_claim() {
    let gangs = ["a", "b", "c"].map(|name| gang_with_one_claim(name, 100)).concat();
    let run = simulate(2, &[one_gpu_on_each_of_two_nodes(), gangs]);
    let devices_of = |name: &str| &run.pods.iter().find(|pod| pod["name"] == name).unwrap()["devices"];
    for name in ["a", "b"] {
        assert_eq!(devices_of(&format!("{name}-0")), devices_of(&format!("{name}-1")));
        assert_eq!(devices_of(&format!("{name}-0"))[0]["claim"], format!("{name}-gpu"));
    }
    assert_ne!(devices_of("a-0")[0]["pool"], devices_of("b-0")[0]["pool"]);
    assert_eq!(["a", "b", "c"].map(|name| run.placed(name)), [2, 2, 0]);
}

#[test]
fn members_that_share_a_claim_must_all_reach_its_device() {
    let run = simulate(2, &[one_gpu_on_each_of_two_nodes(), gang_with_one_claim("job", 2000)]);
    assert_eq!(run.placed("job"), 0);
}

#[test]
fn a_pod_cannot_use_the_claim_of_another_pod_group() {
    let status = json!([{"name": "gpu", "resourceClaimName": "a-gpu"}]);
    let intruders =
        each_pod(gang_with_one_claim("b", 100), |pod| set(pod, "status.resourceClaimStatuses", status.clone()));
    let run = simulate(2, &[one_gpu_on_each_of_two_nodes(), gang_with_one_claim("a", 100), intruders]);
    assert_eq!([run.placed("a"), run.placed("b")], [2, 0]);
}

#[test]
fn a_gang_evicts_only_those_that_it_must() {
    let lows = running(2, team_pods("default", 8));
    let run = simulate(4, &[lows.clone(), urgent(gang("job", &[1; 8]))]);
    assert_eq!([run.placed("job"), run.victims().len()], [8, 8]);
    let run = simulate(4, &[lows, urgent(gang("job", &[1; 3]))]);
    assert_eq!([run.placed("job"), run.victims().len()], [3, 3]);
}

#[test]
fn a_gang_that_could_never_fit_evicts_nobody() {
    for low in [on("n1", pod("low", 1000)), pod("low", 1000)] {
        let run = simulate(2, &[vec![low], urgent(gang("job", &[1; 5]))]);
        assert_eq!([run.placed("job"), run.victims().len()], [0, 0]);
    }
}

#[test]
fn a_running_gang_is_broken_last() {
    let residents = running(1, [members("old", &[2, 2]), vec![pod("single", 2000)]].concat());
    for preemptor in [vec![pod("new-0", 2000)], gang("new", &[1, 1])] {
        let run = simulate(3, &[vec![group("old", 2)], residents.clone(), urgent(preemptor)]);
        assert_eq!(run.victims(), ["single"]);
    }
}

#[test]
fn members_that_wait_in_vain_for_one_in_permit_time_out_together() {
    let mut config = config(&[("gang", &GANG, json!({})), ("a", &PROBE, json!({"guestConfig": {"name": "a"}}))]);
    config["profiles"][0]["plugins"]["queueSort"]["disabled"] = json!([{"name": "a"}]);
    let script = |pod, script: &str| set(pod, "metadata.annotations.probe/a", script);
    let mut pods = members("job", &[1; 3]);
    let held_back = script(pods.remove(2), "Permit: wait 600000");
    let pods = pods.into_iter().map(|pod| script(pod, "Reserve: say-time; Unreserve: say-time"));
    let group = set(group("job", 3), "spec.scheduleTimeoutSeconds", 45);
    let run = Simulation::new(&config, &cluster(2, 2, pods.chain([held_back, group])));
    assert_eq!(run.placed("job"), 0);
    for pod in ["job-0", "job-1"] {
        let times = Vec::from_iter(run.log.said(pod).iter().map(|time| time.parse::<i64>().unwrap()));
        assert_eq!(times[1] - times[0], 45_000);
    }
}

#[test]
fn no_member_is_bound_if_another_fails_in_pre_bind() {
    let mut config = config(&[("gang", &GANG, json!({})), ("a", &PROBE, json!({"guestConfig": {"name": "a"}}))]);
    config["profiles"][0]["plugins"]["queueSort"]["disabled"] = json!([{"name": "a"}]);
    for failing in 1..=3 {
        let mut job = gang("job", &[1; 3]);
        job[failing] = set(job[failing].take(), "metadata.annotations.probe/a", "PreBind: error no volume");
        assert_eq!(Simulation::new(&config, &cluster(2, 2, job)).placed("job"), 0);
    }
}
