//! Faults in lists and watches.

use berth_tests::objects::{node, pod, set};
use berth_tests::{Api, ControlPlane, Shim, dist, json, wait_until};

use crate::proxy::{ALWAYS, BINDS, Fault, POD_EVENTS, Proxy, RETRY_AFTER_SECONDS};
use crate::{assert_settles, cached, clear, config, nodes, pod_on, pods, spawn, wait_cached};

const NODE_EVENTS: &str = "EVENT /api/v1/nodes?";
const POD_PAGES: &str = "GET /api/v1/pods? limit=";
const NODE_PAGES: &str = "GET /api/v1/nodes? limit=";

#[test]
fn refused_lists_and_broken_or_expired_watches_lose_nothing_in_protobuf() {
    let plane = ControlPlane::start();
    assert_faults_lose_nothing(&plane.api, &Proxy::start(&plane));
}

#[test]
fn refused_lists_and_broken_or_expired_watches_lose_nothing_in_json() {
    let plane = ControlPlane::start();
    let proxy = Proxy::start(&plane);
    proxy.insist_on_json();
    assert_faults_lose_nothing(&plane.api, &proxy);
}

/// The proxy plays a later API server: it gives the field `hostname`, number 16, the number 99.
#[test]
fn a_protobuf_field_that_is_unknown_is_read_from_json() {
    const WARNING: &str = "field 99 of PodSpec is unknown";
    let plane = ControlPlane::start();
    let (api, proxy) = (&plane.api, &Proxy::start(&plane));
    proxy.rewrite_bytes(b"\x82\x01\x05later", b"\x9a\x06\x05later");
    api.create_all(&[node("early", 4), node("later", 4)]);
    let rules = json!({"filter": [{"expression": "node.metadata.name == pod.spec.hostname"}]});
    let config = berth_tests::config(&[("rules", &dist("plugins/rules.wasm"), json!({"guestConfig": rules}))]);
    let config = set(config, "leaderElection.leaderElect", false);
    let pod_for = |name: &str, node: &str| api.create(&set(pod(name, 100), "spec.hostname", node));

    let watching = Shim::start("run", &proxy.kubeconfig, &config);
    assert_eq!(api.wait_bound(&pod_for("known", "early")), "early");
    assert!(!watching.log().contains(WARNING));
    assert_eq!(api.wait_bound(&pod_for("watched", "later")), "later");
    assert_eq!(watching.log().matches(WARNING).count(), 1);
    drop(watching);

    let listed = pod_for("listed", "later");
    let listing = Shim::start("run", &proxy.kubeconfig, &config);
    assert_eq!(api.wait_bound(&listed), "later");
    assert_eq!(listing.log().matches(WARNING).count(), 1);
}

fn assert_faults_lose_nothing(api: &Api, proxy: &Proxy) {
    let shim = &refused_lists_are_retried(api, proxy);
    for part in [a_broken_watch_resumes, a_new_list_shows_what_is_gone, half_a_list_places_nothing] {
        clear(api, shim);
        part(api, proxy, shim);
        assert_settles(api, shim);
    }
}

fn refused_lists_are_retried(api: &Api, proxy: &Proxy) -> Shim {
    api.create_all(&nodes("node", 12, 2));
    api.create_all(&pods("early", 24));
    proxy.inject(NODE_PAGES, Fault::Refuse(429), 0..2);
    proxy.inject(POD_PAGES, Fault::Refuse(500), 1..3);
    proxy.inject("GET /api/v1/pods? watch=1", Fault::Refuse(503), 0..2);
    let shim = spawn(&proxy.kubeconfig, &config(), &[]);
    assert_settles(api, &shim);
    proxy.wait_spent(POD_PAGES);
    let tries = proxy.seen(NODE_PAGES);
    assert!((tries[2] - tries[0]).as_secs() >= 2 * RETRY_AFTER_SECONDS);
    shim
}

fn a_broken_watch_resumes(api: &Api, proxy: &Proxy, shim: &Shim) {
    let pages = || proxy.seen(POD_PAGES).len() + proxy.seen(NODE_PAGES).len();
    let listed = pages();
    for (round, fault) in
        [Fault::HangUp, Fault::Cut, Fault::CutAndEnd, Fault::Refuse(500), Fault::Garble].into_iter().enumerate()
    {
        proxy.inject(NODE_EVENTS, fault, 1..2);
        proxy.inject(POD_EVENTS, fault, 5..7);
        api.create_all(&nodes(&format!("node-{round}"), 2, 5));
        api.create_all(&pods(&format!("pod-{round}"), 10));
        assert_settles(api, shim);
        proxy.wait_spent(NODE_EVENTS);
        assert_eq!(pages() > listed, fault == Fault::Garble, "only an unreadable event needs a new list: {fault:?}");
    }
    proxy.lift(POD_EVENTS);
}

fn a_new_list_shows_what_is_gone(api: &Api, proxy: &Proxy, shim: &Shim) {
    let (gone_node, gone_pods) = (api.create(&node("gone", 0)), [pod_on("gone", "kept"), pod_on("reused", "kept")]);
    api.create(&node("kept", 3));
    api.create_all(&gone_pods);
    let too_large = api.create(&pod("too-large", 9000));
    api.wait_unschedulable(&too_large, "Insufficient cpu");
    wait_cached(shim, "pods", 2);
    wait_cached(shim, "nodes", 2);

    // This one is bound and deleted without the shim ever seeing it bound.
    proxy.inject(BINDS, Fault::Hold, ALWAYS);
    let assumed = api.create(&pod("assumed", 1000));
    proxy.wait_held(1);
    [POD_EVENTS, NODE_EVENTS].into_iter().for_each(|events| proxy.inject(events, Fault::Hold, ALWAYS));
    proxy.lift(BINDS);
    api.wait_bound(&assumed);
    gone_pods.iter().chain([&gone_node, &too_large, &assumed]).for_each(|object| api.delete(object));
    api.create_all(&[pod("reused", 1000), pod("new-0", 1000), pod("new-1", 1000)]);
    proxy.wait_held(2);
    assert_eq!(cached(shim, "assumed_pods"), 1);
    [POD_EVENTS, NODE_EVENTS].into_iter().for_each(|events| proxy.inject(events, Fault::Refuse(410), 0..1));
}

/// The first page has a new pod, and the last has the pod that took the room meanwhile.
fn half_a_list_places_nothing(api: &Api, proxy: &Proxy, shim: &Shim) {
    const LATER_PAGES: &str = "GET /api/v1/pods? continue=ey";
    api.create(&node("full", 11));
    api.create_all(&Vec::from_iter((0..10).map(|number| pod_on(&format!("m-{number}"), "full"))));
    assert_settles(api, shim);
    proxy.inject(POD_EVENTS, Fault::Hold, ALWAYS);
    api.create(&pod_on("z-theirs", "full"));
    let ours = api.create(&pod("a-ours", 1000));
    proxy.wait_held(1);
    proxy.inject(LATER_PAGES, Fault::Hold, ALWAYS);
    proxy.inject(POD_EVENTS, Fault::Refuse(410), 0..1);
    wait_until("the new pod to wait", || shim.metric("scheduler_pending_pods", &["active"]) == 1.0);

    // The list's own token expires too.
    proxy.inject(LATER_PAGES, Fault::Refuse(410), 0..1);
    api.wait_unschedulable(&ours, "Insufficient cpu");
    api.patch(&node("full", 0), "/status", &json!({"status": node("full", 12)["status"]}));
}
