//! Sharing nodes with other schedulers, on a real control plane.
//!
//! `races` runs Berth against the real kube-scheduler. Elsewhere the test mostly plays the other scheduler, which
//! fixes the order of events. To share a control plane, a test has *parts*, each on nodes of its own.

mod admitted;
mod cluster;
mod collisions;
mod defaults;
mod devices;
mod forgeries;
mod giving_way;
mod holds;
mod lag;
mod namespaces;
mod outages;
mod races;
mod rival;
mod site;

use berth_tests::proxy::Proxy;
use berth_tests::{Guard, Shim, certificates, config};

use self::cluster::Cluster;

#[test]
fn the_guard_refuses_what_collides_with_berths_work_and_nothing_else() {
    let cluster = Cluster::start();
    let plane = &cluster.plane;
    certificates(&plane.file(""));
    let guard = Guard::with_certificate(plane.file("server.crt"), plane.file("server.key"));
    let proxy = Proxy::start(plane);
    let berth = Shim::start_with("run", &proxy.kubeconfig, &config(&[]), &guard.flags());
    guard.install(plane);
    berth.wait_guarding();

    cluster.run_together([
        collisions::parts(&proxy),
        devices::parts(&proxy, &guard),
        admitted::parts(),
        holds::parts(),
        forgeries::parts(&guard),
        namespaces::parts(),
    ]);
    // A watch that is held back stalls every part.
    cluster.run_in_turn(lag::parts(&proxy));

    for kind in [r#"kind="binding""#, r#"kind="claim""#] {
        for result in [r#"result="allowed""#, r#"result="refused""#] {
            assert!(berth.metric("berth_guard_reviews_total", &[kind, result]) > 0.0, "{kind}, {result}");
        }
    }
}
