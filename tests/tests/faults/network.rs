//! Two replicas behind a slow network that loses requests. `BERTH_NETWORK_SECONDS=300` runs it for
//! five minutes.

use std::time::{Duration, Instant};

use berth_tests::objects::{assert_no_node_overfilled, node};
use berth_tests::{ControlPlane, Shim, json, wait_for, wait_until};

use crate::proxy::{BINDS, Fault, Network, Proxy};
use crate::{assert_settles, config, leads, lease, pods, spawn};

const PODS_A_ROUND: u32 = 3;
/// So many pods find no room at any time, and would take any that was given away twice.
const BACKLOG: u32 = 5;
const ROUND: Duration = Duration::from_secs(1);

/// With the default timings of the election.
fn replica(plane: &ControlPlane, scheduler: &str, network: Network) -> (Shim, Proxy) {
    let proxy = Proxy::start(plane);
    proxy.set_network(network);
    let mut config = config();
    config["profiles"][0]["schedulerName"] = scheduler.into();
    config["leaderElection"] = json!({"resourceName": scheduler});
    (spawn(&proxy.kubeconfig, &config, &[]), proxy)
}

#[track_caller]
fn assert_always_led(shim: &Shim) {
    assert!(leads(shim) && !shim.log().contains("now a standby"), "the leader lost its lease");
}

#[test]
fn a_slow_and_lossy_network_keeps_one_leader_and_binds_each_pod_once() {
    let seconds = std::env::var("BERTH_NETWORK_SECONDS").map_or(20, |seconds| seconds.parse().unwrap());
    // A swallowed request takes over a minute to time out.
    let drops: &[Fault] = if seconds > 60 {
        &[Fault::HangUp, Fault::LoseReply, Fault::Swallow]
    } else {
        &[Fault::HangUp, Fault::LoseReply]
    };
    let plane = ControlPlane::start();
    let api = &plane.api;
    let started = Instant::now();
    let replicas = [(); 2].map(|()| replica(&plane, "berth", Network { latency: Duration::from_secs(3), drops }));
    let (slow, slow_proxy) = replica(&plane, "slow", Network { latency: Duration::from_millis(2200), drops: &[] });
    let winner = wait_for("a leader", || replicas.iter().position(|(shim, _)| leads(shim)));
    let (leader, leader_proxy) = &replicas[winner];
    let (standby, standby_proxy) = &replicas[1 - winner];
    let first_lease = lease(api, "berth");

    api.create_all(&pods("backlog", BACKLOG));
    let mut round = 0;
    while started.elapsed().as_secs() < seconds {
        api.create_all(&pods(&format!("round-{round}"), PODS_A_ROUND));
        api.create(&node(&format!("node-{round}"), PODS_A_ROUND));
        std::thread::sleep(ROUND);
        assert_always_led(leader);
        assert!(!leads(standby));
        round += 1;
    }
    assert_no_node_overfilled(api);
    api.create(&node("last", BACKLOG));
    assert_settles(api, leader);

    assert_always_led(leader);
    let last_lease = lease(api, "berth");
    for field in ["holderIdentity", "acquireTime", "leaseTransitions"] {
        assert_eq!(last_lease[field], first_lease[field]);
    }
    let pods = api.pods().len();
    let bindings = leader_proxy.answers(BINDS);
    assert_eq!(bindings.iter().filter(|code| **code == 201).count(), pods);
    assert!(standby_proxy.seen(BINDS).is_empty());
    let failed =
        ["<error>", "429"].map(|code| leader.metric("rest_client_requests_total", &[&format!("code=\"{code}\"")]));
    assert!(failed.iter().all(|count| *count > 0.0), "{failed:?}");

    // Where nothing is lost, each renewal is one request: the lease is read only while it is being taken.
    wait_until("some renewals", || slow_proxy.answers("PUT /leases").len() > 4);
    assert_always_led(&slow);
    let second_renewal = slow_proxy.seen("PUT /leases")[1];
    assert!(slow_proxy.seen("GET /leases").iter().all(|read| *read < second_renewal));

    println!(
        "{pods} pods in {:.0?}; the leader sent {} requests, of which {} got no reply and {} got 429; {} were bindings",
        started.elapsed(),
        leader_proxy.requests(),
        failed[0],
        failed[1],
        leader_proxy.seen(BINDS).len(),
    );
}
