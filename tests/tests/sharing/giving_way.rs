//! Without the guard, Berth lets another live scheduler go first.

use std::thread::sleep;
use std::time::{Duration, Instant};

use berth_tests::devices::devices_of;
use berth_tests::objects::set;
use berth_tests::proxy::{ALWAYS, Fault, Proxy};
use berth_tests::{Shim, Value, config, json, wait_until};

use crate::cluster::{Cluster, Part};
use crate::site::{Site, pinned, using};

/// Far more than any turn, and far less than a hang.
const LONG: Duration = Duration::from_secs(45);
const ALLOCATIONS: &str = "PUT /resourceclaims/ /status";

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

#[test]
fn devices_are_given_back_if_another_scheduler_comes_while_they_are_written() {
    let cluster = Cluster::start();
    cluster.plane.start_scheduler("", &[]);
    let proxy = Proxy::start(&cluster.plane);
    let _berth = Shim::start("run", &proxy.kubeconfig, &config(&[]));
    race_for_a_device(&Site::new(&cluster.plane, "given".into()), &proxy, |site, theirs, ours| {
        site.place(theirs);
        // Past the turn of a pod that has just been bound.
        sleep(Duration::from_secs(2));
        proxy.lift(ALLOCATIONS);
        site.api.wait_unschedulable(ours, "cannot allocate all claims");
    });
    race_for_a_device(&Site::new(&cluster.plane, "wanted".into()), &proxy, |site, theirs, ours| {
        site.plane.with_scheduler_paused(|| {
            site.api.create(theirs);
            // Berth has seen their pod once it has bound a later one.
            site.place(&site.ours("scout", 0));
            proxy.lift(ALLOCATIONS);
            assert_eq!(site.api.wait_unschedulable(ours, "default-scheduler")["reason"], "GivingWay");
        });
        site.api.wait_bound(theirs);
    });
}

/// Holds Berth's allocation of the site's one device. `race` gets their pod, which it creates, and ours.
fn race_for_a_device(site: &Site, proxy: &Proxy, race: impl FnOnce(&Site, &Value, &Value)) {
    site.add_gpu_node("node");
    let our_claim = site.api.create(&site.claim("ours"));
    let their_claim = site.api.create(&site.claim("theirs"));
    proxy.inject(ALLOCATIONS, Fault::Hold, ALWAYS);
    let ours = site.api.create(&using(&our_claim, site.ours("ours", 1)));
    wait_until("the allocation", || !proxy.seen(&format!("{ALLOCATIONS} {}", site.name("ours"))).is_empty());

    race(site, &using(&their_claim, site.stock("theirs", 1)), &ours);
    wait_until("the device to be given back", || devices_of(&site.api.get(&our_claim)).is_empty());
    assert!(site.api.get(&ours)["spec"]["nodeName"].is_null());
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
