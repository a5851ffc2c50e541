//! Without the guard, Berth lets another live scheduler go first.

use std::thread::sleep;
use std::time::{Duration, Instant};

use berth_tests::objects::set;
use berth_tests::{Shim, Value, config, json, wait_until};

use crate::cluster::{Cluster, Part};
use crate::site::{Site, pinned};

/// Far more than any turn, and far less than a hang.
const LONG: Duration = Duration::from_secs(45);

#[test]
fn berth_gives_way_to_a_live_scheduler_and_not_for_long() {
    let cluster = Cluster::start();
    cluster.plane.start_scheduler("", &[]);
    let berth = Shim::start("run", &cluster.plane.file("kubeconfig"), &config(&[]));
    cluster.run_together([vec![
        Part::new("untried", an_untried_pod_of_kube_schedulers_goes_first),
        Part::new("absent", a_scheduler_that_is_not_running_holds_nothing_up_for_long),
        Part::new("turn", an_unschedulable_pod_gets_one_turn_at_new_room),
        Part::new("unusable", room_that_no_pending_pod_could_be_given_is_used_at_once),
    ]]);
    assert!(!berth.is_guarding());
}

/// The pod, for a scheduler that only this site knows and that does not run.
fn of_own_scheduler(site: &Site, pod: Value) -> Value {
    set(pod, "spec.schedulerName", site.name("scheduler"))
}

pub fn an_untried_pod_of_kube_schedulers_goes_first(site: &Site) {
    let node = site.add_node(1);
    // Both schedulers have seen the node once they have bound a pod there.
    site.place(&site.stock("stock-scout", 0));
    site.place(&site.ours("our-scout", 0));
    let theirs = site.stock("theirs", 1);
    let ours = site.ours("ours", 1);
    site.plane.with_scheduler_paused(|| {
        site.api.create(&theirs);
        site.api.create(&ours);
        let condition = site.api.wait_unschedulable(&ours, "default-scheduler");
        assert_eq!([&condition["status"], &condition["reason"]], ["False", "GivingWay"]);
    });
    assert_eq!(site.api.wait_bound(&theirs), node);
    assert_eq!(site.api.wait_unschedulable(&ours, "Insufficient cpu")["reason"], "Unschedulable");
}

/// New pods keep arriving for that scheduler, and do not start the wait again.
fn a_scheduler_that_is_not_running_holds_nothing_up_for_long(site: &Site) {
    site.add_node(2);
    let mut orphans = (0..).map(|number| of_own_scheduler(site, site.ours(&format!("orphan-{number}"), 2)));
    let started = Instant::now();
    site.api.create(&orphans.next().unwrap());
    let ours = site.api.create(&site.ours("first", 1));
    while site.api.get(&ours)["spec"]["nodeName"].is_null() {
        assert!(started.elapsed() < LONG, "Berth still waits for a scheduler that is not running");
        site.api.create(&orphans.next().unwrap());
        sleep(Duration::from_millis(500));
    }
    site.place_at_once(&site.ours("second", 1));
}

fn an_unschedulable_pod_gets_one_turn_at_new_room(site: &Site) {
    let node = site.add_node(1);
    let resident = site.api.create(&site.resident("resident", &node));
    let ours = site.api.create(&site.ours("ours", 1));
    site.api.wait_unschedulable(&ours, "Insufficient cpu");
    let theirs = site.api.create(&of_own_scheduler(site, site.ours("theirs", 1)));
    let condition = json!({"type": "PodScheduled", "status": "False", "reason": "Unschedulable"});
    site.api.patch(&theirs, "/status", &json!({"status": {"conditions": [condition]}}));

    let freed = Instant::now();
    site.api.delete(&resident);
    assert_eq!(site.api.wait_unschedulable(&ours, &site.name("scheduler"))["reason"], "GivingWay");
    wait_until("the turn to end", || site.api.get(&ours)["spec"]["nodeName"].is_string());
    let turn = freed.elapsed();
    assert!(turn > Duration::from_secs(10) && turn < LONG, "the turn lasted {turn:?}");
}

fn room_that_no_pending_pod_could_be_given_is_used_at_once(site: &Site) {
    site.add_node(1);
    let too_large = site.ours("too-large", 2);
    let elsewhere = pinned("elsewhere", site.ours("elsewhere", 1));
    let gated = set(site.ours("gated", 1), "spec.schedulingGates", json!([{"name": "example.com/quota"}]));
    site.api.create_all(&[too_large, elsewhere, gated].map(|pod| of_own_scheduler(site, pod)));
    site.place_at_once(&site.ours("ours", 1));
}
