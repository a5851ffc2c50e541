//! Replicas, their lease, and the API server's restart.

use berth_tests::objects::{bound, node, pod, priority_class};
use berth_tests::{Api, ControlPlane, Shim, Value, json, wait_for, wait_until};
use rustix::process::Signal;

use crate::proxy::{ALWAYS, BINDS, Fault, LEASES, Proxy};
use crate::{assert_settles, clear, config, config_with, leads, lease, nodes, pods, short_lease, wait_cached};

/// A lease that changes hands only if its holder gives it up.
fn long_lease() -> Value {
    json!({"leaseDuration": "1h", "renewDeadline": "50m", "retryPeriod": "250ms"})
}

/// A replica that cannot reach the lease yet, so that the test decides who leads.
fn replica(plane: &ControlPlane, election: Value) -> (Shim, Proxy) {
    let (proxy, mut config) = (Proxy::start(plane), config());
    config["leaderElection"] = election;
    proxy.inject(LEASES, Fault::Refuse(503), ALWAYS);
    (Shim::start("run", &proxy.kubeconfig, &config), proxy)
}

#[track_caller]
fn elect(shim: &Shim, proxy: &Proxy) {
    proxy.lift(LEASES);
    wait_until("a replica to lead", || leads(shim));
}

fn holder(api: &Api) -> Value {
    lease(api, "berth")["holderIdentity"].take()
}

#[test]
fn a_warm_standby_finishes_the_burst_of_a_killed_leader_and_hands_on_when_stopped() {
    let plane = ControlPlane::start();
    let api = &plane.api;
    let ((first, first_proxy), (mut second, second_proxy)) =
        (replica(&plane, short_lease()), replica(&plane, long_lease()));
    elect(&first, &first_proxy);
    api.create_all(&nodes("node", 5, 30));
    wait_cached(&first, "nodes", 5);
    first_proxy.inject(BINDS, Fault::Hold, 40..usize::MAX);
    api.create_all(&pods("burst", 150));
    first_proxy.wait_held(20);
    wait_cached(&second, "pods", 40);
    assert!(!leads(&second) && second_proxy.seen(BINDS).is_empty());

    // Its last requests reach the API server after its death.
    first.signal(Signal::KILL);
    first_proxy.lift(BINDS);
    wait_until("its requests to land", || first_proxy.answers(BINDS).len() == first_proxy.seen(BINDS).len());
    assert!(bound(api) < 150);
    elect(&second, &second_proxy);
    assert_settles(api, &second);
    assert_eq!(second_proxy.seen("GET /api/v1/nodes? limit=").len(), 1, "the nodes were loaded as a standby");

    // A standby leaves a lease that is held alone, also when it stops.
    let (held_by, [(mut third, third_proxy), (fourth, fourth_proxy)]) =
        (holder(api), [(); 2].map(|()| replica(&plane, long_lease())));
    for proxy in [&third_proxy, &fourth_proxy] {
        proxy.lift(LEASES);
        wait_until("a standby to read the lease", || proxy.answers(LEASES).len() > 2);
    }
    assert!(!leads(&third) && !leads(&fourth));
    assert!(third.stop().success());
    assert_eq!(holder(api), held_by);

    // Bindings in flight are finished before the lease is given up.
    api.create_all(&nodes("more", 2, 15));
    wait_cached(&second, "nodes", 7);
    second_proxy.inject(BINDS, Fault::Hold, ALWAYS);
    let before = second_proxy.seen(BINDS).len();
    api.create_all(&pods("last", 3));
    second_proxy.wait_held(3);
    second.signal(Signal::TERM);
    wait_until("it to begin stopping", || second.log().contains("stopping"));
    second_proxy.lift(BINDS);
    assert!(second.stop().success());
    assert_eq!((bound(api), second_proxy.seen(BINDS).len()), (153, before + 3));
    assert_ne!(holder(api), held_by);
    api.create_all(&pods("next", 27));
    assert_settles(api, &fourth);
}

#[test]
fn a_leader_that_is_paused_or_cut_off_binds_nothing_more_and_returns_as_a_standby() {
    let plane = ControlPlane::start();
    let api = &plane.api;
    let ((old, old_proxy), (mut new, new_proxy)) = (replica(&plane, short_lease()), replica(&plane, long_lease()));
    elect(&old, &old_proxy);
    api.create_all(&nodes("node", 4, 20));
    wait_cached(&old, "nodes", 4);

    // It wakes with requests to send again and with pods in its queue.
    old_proxy.inject(BINDS, Fault::Hold, ALWAYS);
    api.create_all(&pods("burst", 80));
    old_proxy.wait_held(64);
    old.signal(Signal::STOP);
    old_proxy.inject(BINDS, Fault::Refuse(503), ALWAYS);
    new_proxy.inject(BINDS, Fault::Hold, ALWAYS);
    elect(&new, &new_proxy);
    new_proxy.wait_held(64);
    let (sent, readings) = (old_proxy.seen(BINDS).len(), old_proxy.answers("GET /leases").len());
    old.signal(Signal::CONT);
    wait_until("the old leader to stand by", || !leads(&old) && old_proxy.answers("GET /leases").len() > readings + 4);
    wait_cached(&old, "assumed_pods", 0);
    new_proxy.lift(BINDS);
    assert_settles(api, &new);
    assert_settles(api, &old);
    assert_eq!(old_proxy.seen(BINDS).len(), sent);
    assert!(old.log().contains("now a standby") && old.get("/readyz").0 == 200);

    // It leads again, and is cut off while a binding for the last room is delayed.
    assert!(new.stop().success());
    clear(api, &old);
    let (new, new_proxy) = replica(&plane, long_lease());
    api.create(&node("only", 1));
    api.create(&priority_class("high", 10));
    old_proxy.inject(BINDS, Fault::Hold, ALWAYS);
    let low = api.create(&pod("low", 1000));
    old_proxy.wait_held(1);
    old_proxy.inject(LEASES, Fault::HangUp, ALWAYS);
    wait_until("the leader to stand down by itself", || !leads(&old));
    let mut high = pod("high", 1000);
    high["spec"]["priorityClassName"] = "high".into();
    api.create(&high);
    elect(&new, &new_proxy);
    api.wait_bound(&high);
    api.wait_unschedulable(&low, "Insufficient cpu");

    old_proxy.lift(BINDS);
    assert_eq!(wait_for("the late binding to arrive", || old_proxy.answers("POST /low/binding").pop()), 409);
    old_proxy.lift(LEASES);
    api.create(&node("spare", 1));
    assert_settles(api, &new);
    assert_settles(api, &old);
    assert!(!leads(&old) && old_proxy.seen("POST /high/binding").is_empty());
}

#[test]
fn a_leader_whose_scheduling_thread_is_stuck_is_not_live_and_gives_up_its_lease() {
    let plane = ControlPlane::start();
    let api = &plane.api;
    api.create(&node("only", 1));
    let mut config = config_with("gatekeeper", json!({"timeout": "1h"}));
    config["leaderElection"] = short_lease();
    let stuck = Shim::start("run", &plane.file("kubeconfig"), &config);
    wait_until("it to lead", || leads(&stuck));
    let (standby, standby_proxy) = replica(&plane, long_lease());

    let mut endless = pod("endless", 1000);
    endless["metadata"]["labels"] = json!({"spin": ""});
    api.create(&endless);
    wait_until("the lease to be released", || holder(api) == "");
    for route in ["/livez", "/readyz"] {
        let (status, body) = stuck.get(route);
        assert!(status == 503 && body.contains("the scheduling thread has made no progress"), "{route}: {body}");
    }
    assert!(!leads(&stuck));
    assert_eq!(holder(api), "", "it took the lease again");

    elect(&standby, &standby_proxy);
    api.wait_bound(&endless);
    assert_eq!(standby.get("/livez").0, 200, "an idle thread is not stuck");
}

#[test]
fn a_burst_outlives_a_restart_of_the_api_server() {
    let plane = ControlPlane::start();
    let (api, mut config) = (&plane.api, config());
    api.create_all(&nodes("node", 6, 30));
    api.create_all(&pods("before", 150));
    // With kube-scheduler's rights, which a new API server denies until it has loaded its roles.
    config["leaderElection"] = short_lease();
    config["leaderElection"]["resourceName"] = "kube-scheduler".into();
    config["clientConnection"] = json!({"qps": 30, "burst": 20});
    let shim = Shim::start("run", &plane.file("scheduler.kubeconfig"), &config);
    wait_until("the burst to begin", || shim.metric("scheduler_schedule_attempts_total", &["scheduled"]) > 0.0);

    plane.restart_api_server();
    api.create_all(&pods("after", 30));
    assert_settles(api, &shim);
    assert!(shim.metric("rest_client_requests_total", &["<error>"]) > 0.0);
    shim.wait_ready();
}
