//! A running gang is evicted whole, or keeps its minimum.

use berth_tests::objects::pod;
use berth_tests::{Value, json};

use super::objects::*;
use crate::support::*;

/// On nodes of four CPUs. Gives the victims, sorted.
fn victims(nodes: u32, objects: &[Vec<Value>]) -> Vec<String> {
    let run = Simulation::new(&quota_config(), &cluster(nodes, 4, objects.concat()));
    assert!(run.placed("new") > 0);
    let mut victims = Vec::from_iter(run.victims().into_iter().map(String::from));
    victims.sort();
    victims
}

fn preemptor(cpus: u32) -> Vec<Value> {
    urgent(vec![pod("new", cpus * 1000)])
}

#[test]
fn priority_outranks_membership() {
    let residents = running(1, [members("job", &[4, 4]), vec![ranked(5, pod("service", 4000))]].concat());
    assert_eq!(victims(3, &[vec![group("job", 2)], residents, preemptor(4)]), ["job-0", "job-1"]);
}

#[test]
fn a_gang_loses_only_its_spare_members_or_all() {
    let residents = running(1, members("job", &[4, 4, 4]));
    assert_eq!(victims(3, &[vec![group("job", 2)], residents.clone(), preemptor(4)]).len(), 1);
    assert_eq!(victims(3, &[vec![group("job", 3)], residents.clone(), preemptor(4)]).len(), 3);
    assert_eq!(victims(3, &[vec![group("job", 2)], residents, urgent(gang("new", &[4, 4]))]).len(), 3);
}

#[test]
fn the_room_of_a_broken_gang_spares_other_pods() {
    let residents = running(3, [members("job", &[1, 2]), vec![pod("single", 1000)]].concat());
    assert_eq!(victims(1, &[vec![group("job", 2)], residents, preemptor(3)]), ["job-0", "job-1"]);
}

#[test]
fn a_member_that_outranks_the_preemptor_stays() {
    let mut residents = running(1, members("job", &[4, 4]));
    residents[1] = ranked(100, residents[1].clone());
    assert_eq!(victims(2, &[vec![group("job", 2)], residents, preemptor(4)]), ["job-0"]);
}

#[test]
fn a_gang_breaks_as_few_gangs_as_it_can() {
    let [x, y] = ["x", "y"].map(|name| members(name, &[4, 4]));
    let residents = running(1, vec![y[0].clone(), x[0].clone(), x[1].clone(), y[1].clone()]);
    let on_three_nodes = json!({"key": "kubernetes.io/hostname", "operator": "NotIn", "values": ["n4"]});
    let affinity = json!({"nodeSelectorTerms": [{"matchExpressions": [on_three_nodes]}]});
    let path = "spec.affinity.nodeAffinity.requiredDuringSchedulingIgnoredDuringExecution";
    let new = each_pod(urgent(gang("new", &[4, 4])), |pod| set(pod, path, affinity.clone()));
    assert_eq!(victims(4, &[vec![group("x", 2), group("y", 2)], residents, new]), ["x-0", "x-1"]);
}

#[test]
fn a_team_takes_its_min_back_from_a_whole_gang() {
    let borrower = of_team("a", [vec![group("job", 3)], running(1, members("job", &[4, 4, 4]))].concat());
    let claimant = of_team("b", vec![pod("new", 4000)]);
    assert_eq!(victims(3, &[vec![quota("a", 0, 12), quota("b", 4, 12)], borrower, claimant]).len(), 3);
}

#[test]
fn kubernetes_own_pod_groups_follow_their_disruption_mode() {
    for (version, mode, minimum, count) in [
        ("v1beta1", json!({"all": {}}), 1, 2),
        ("v1beta1", json!({"single": {}}), 2, 1),
        ("v1alpha2", json!("PodGroup"), 1, 2),
        ("v1alpha2", json!("Pod"), 2, 1),
        ("v1beta1", Value::Null, 2, 2),
    ] {
        let group = json!({
            "apiVersion": format!("scheduling.k8s.io/{version}"), "kind": "PodGroup", "metadata": {"name": "job"},
            "spec": {"schedulingPolicy": {"gang": {"minCount": minimum}}, "disruptionMode": mode},
        });
        let member = |at| set(pod(&format!("job-{at}"), 4000), "spec.schedulingGroup.podGroupName", "job");
        let residents = running(1, (0..2).map(member).collect());
        assert_eq!(victims(2, &[vec![group], residents, preemptor(4)]).len(), count, "{mode}");
    }
}

#[test]
fn a_gang_that_holds_its_teams_min_yields_only_to_a_guarantee_and_only_last() {
    let holder = of_team("a", [vec![group("job", 2)], running(1, members("job", &[4, 4]))].concat());
    let quotas = vec![quota("a", 4, 99), quota("b", 4, 99), quota("c", 0, 99)];
    let objects = [quotas, holder].concat();
    let run = Simulation::new(&quota_config(), &cluster(2, 4, [objects.clone(), of_team("c", preemptor(4))].concat()));
    assert_eq!([run.placed("new"), run.victims().len()], [0, 0]);

    let claimant = of_team("b", vec![pod("new", 4000)]);
    assert_eq!(victims(2, &[objects.clone(), claimant.clone()]), ["job-0", "job-1"]);
    let borrower = of_team("c", vec![on("n3", ranked(5, pod("borrower", 4000)))]);
    assert_eq!(victims(3, &[objects, borrower, claimant]), ["borrower"]);
}

#[test]
fn members_that_have_succeeded_count_towards_what_must_be_left() {
    let mut pods = running(1, members("job", &[4, 4, 4, 0]));
    pods[3] = set(on("n1", pods[3].take()), "status.phase", "Succeeded");
    assert_eq!(victims(3, &[vec![group("job", 3)], pods, preemptor(4)]).len(), 1);
}

#[test]
fn kubernetes_own_pod_groups_give_their_pods_their_priority() {
    let native = |name: &str, spec: Value, pod: Value| {
        let group = json!({
            "apiVersion": "scheduling.k8s.io/v1beta1", "kind": "PodGroup", "metadata": {"name": name},
            "spec": set(spec, "schedulingPolicy.gang.minCount", 1),
        });
        vec![set(pod, "spec.schedulingGroup.podGroupName", name), group]
    };
    let service = vec![on("n1", ranked(5, pod("service", 4000)))];
    let resident = native("old", json!({"priority": 100}), on("n2", pod("old", 4000)));
    assert_eq!(victims(2, &[service.clone(), resident, preemptor(4)]), ["service"]);

    let class = vec![berth_tests::objects::priority_class("high", 10)];
    let newcomer = |spec| native("new", spec, pod("new", 4000));
    assert_eq!(victims(1, &[class, service.clone(), newcomer(json!({"priorityClassName": "high"}))]), ["service"]);
    let polite = newcomer(json!({"priority": 10, "preemptionPolicy": "Never"}));
    assert_eq!(Simulation::new(&gang_config(), &cluster(1, 4, [service, polite].concat())).placed("new"), 0);
}

#[test]
fn a_part_of_a_composite_pod_group_stays_pending_with_the_reason() {
    for policy in [json!({"gang": {"minCount": 1}}), json!({"basic": {}})] {
        let group = json!({
            "apiVersion": "scheduling.k8s.io/v1beta1", "kind": "PodGroup", "metadata": {"name": "part"},
            "spec": {"parentCompositePodGroupName": "whole", "schedulingPolicy": policy},
        });
        let member = set(pod("member", 100), "spec.schedulingGroup.podGroupName", "part");
        let simulation = Simulation::new(&gang_config(), &cluster(1, 4, [group, member, pod("other", 100)]));
        simulation.assert_refused("member", "has spec.parentCompositePodGroupName, which Berth does not support");
        assert_eq!(simulation.node("other"), "n1");
    }
}
