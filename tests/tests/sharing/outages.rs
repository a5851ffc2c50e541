//! The guard while replicas come, go and freeze.

use berth_tests::objects::set;
use berth_tests::{ControlPlane, Guard, Shim, Value, config, dist, json, precompile, wait_until};
use rustix::process::Signal;

use crate::cluster::{Cluster, short_lease_config};
use crate::giving_way;
use crate::namespaces::{create_namespace, team_pod};
use crate::site::{Site, using};

const IN_EFFECT: &str = "the guard is in effect";
const NOT_IN_EFFECT: &str = "the guard is not in effect";

fn start(plane: &ControlPlane, config: &Value, guard: &Guard) -> Shim {
    Shim::start_with("run", &plane.file("kubeconfig"), config, &guard.flags())
}

/// Waits until the metric and the log both say whether the guard is in effect.
#[track_caller]
fn wait_reported(berth: &Shim, is_in_effect: bool) {
    wait_until("the metric", || berth.is_guarding() == is_in_effect);
    wait_until("the log", || {
        let log = berth.log();
        let latest = log.lines().rfind(|line| line.contains(IN_EFFECT) || line.contains(NOT_IN_EFFECT));
        latest.is_some_and(|line| line.contains(IN_EFFECT) == is_in_effect)
    });
}

/// Checks that a team's pod can be created, and that kube-scheduler allocates and binds.
#[track_caller]
fn assert_others_are_not_stopped(plane: &ControlPlane, name: &str) {
    let site = Site::new(plane, name.into());
    site.add_gpu_node("node");
    let claim = site.api.create(&site.claim("gpu"));
    let pod = site.api.create(&using(&claim, site.stock("stock", 1)));
    create_namespace(&site, Some("berth"));
    site.api.create(&team_pod(&site, "team"));
    site.api.wait_bound(&pod);
}

#[test]
fn a_berth_that_is_frozen_stopped_or_not_called_never_stops_kube_scheduler_and_says_so() {
    let plane = &Cluster::start().plane;
    plane.start_scheduler("", &[]);
    let guard = Guard::new(plane);
    let mut berth = start(plane, &config(&[]), &guard);
    wait_reported(&berth, false);
    guard.install(plane);
    wait_reported(&berth, true);

    berth.signal(Signal::STOP);
    assert_others_are_not_stopped(plane, "frozen");
    berth.signal(Signal::CONT);
    let site = Site::new(plane, "thawed".into());
    let node = site.add_node(1);
    site.place(&site.ours("ours", 1));
    wait_reported(&berth, true);
    site.rival.bind(&site.api.create(&site.theirs("theirs", 1)), &node).assert_refused();

    // A Berth that is no longer called finds that out, and gives way.
    guard.uninstall(plane);
    wait_reported(&berth, false);
    giving_way::an_untried_pod_of_kube_schedulers_goes_first(&Site::new(plane, "uncalled".into()));

    guard.install(plane);
    wait_reported(&berth, true);
    assert!(berth.stop().success());
    assert_others_are_not_stopped(plane, "stopped");
}

#[test]
fn any_replica_answers_through_an_upgrade_and_a_gangs_saved_room_is_never_refused() {
    let plane = &ControlPlane::start();
    plane.install_crds();
    let site = Site::new(plane, "upgrade".into());
    let node = site.add_node(3);
    let guards = [(); 3].map(|()| Guard::new(plane));
    let assert_guarded = |name: &str| {
        site.rival.bind(&site.api.create(&site.theirs(&format!("{name}-large"), 3)), &node).assert_refused();
        site.rival.bind(&site.api.create(&site.theirs(&format!("{name}-tiny"), 0)), &node).assert_admitted();
    };

    let mut first = start(plane, &short_lease_config(), &guards[0]);
    site.place(&site.ours("ours", 1));
    let mut second = start(plane, &short_lease_config(), &guards[1]);
    guards[1].install(plane);
    first.wait_guarding();
    assert!(!second.leads());
    assert_guarded("forwarded");

    // The new leader protects what the old leader placed.
    assert!(first.stop().success());
    second.wait_guarding();
    assert_guarded("handed-over");

    let gang = dist("plugins/gang.wasm");
    precompile(&gang);
    let third = start(plane, &config(&[("gang", &gang, json!({"timeout": "60s"}))]), &guards[2]);
    guards[2].install(plane);
    assert!(second.stop().success());
    third.wait_guarding();
    assert_guarded("upgraded");

    assert_saved_room_is_admitted(&site, &node);
}

/// `node` has three CPUs, of which a pod of Berth's has one.
fn assert_saved_room_is_admitted(site: &Site, node: &str) {
    site.api.create(&json!({
        "apiVersion": "scheduling.x-k8s.io/v1alpha1", "kind": "PodGroup",
        "metadata": {"name": "job", "namespace": "default"}, "spec": {"minMember": 3},
    }));
    let labels = json!({"scheduling.x-k8s.io/pod-group": "job"});
    let members = ["a", "b", "c"].map(|name| set(site.ours(name, 1), "metadata.labels", labels.clone()));
    site.api.create_all(&members);
    site.api.wait_unschedulable(&members[0], "saving up room");
    site.api.wait_unschedulable(&site.api.create(&site.ours("kept-out", 1)), "room saved");
    site.rival.bind(&site.api.create(&site.theirs("intruder", 2)), node).assert_admitted();
}
