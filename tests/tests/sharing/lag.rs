//! The guard while Berth's watches lag behind the requests that it reviews.

use berth_tests::json;
use berth_tests::proxy::{ALWAYS, Fault, Proxy};

use crate::cluster::Part;
use crate::namespaces::{create_namespace, team_pod};
use crate::site::{Site, using};

/// Holds back every event until dropped.
struct Lag<'a>(&'a Proxy);

impl<'a> Lag<'a> {
    fn start(proxy: &'a Proxy) -> Self {
        proxy.inject("EVENT", Fault::Hold, ALWAYS);
        Self(proxy)
    }
}

impl Drop for Lag<'_> {
    fn drop(&mut self) {
        self.0.lift("EVENT");
    }
}

pub fn parts(proxy: &Proxy) -> Vec<Part<'_>> {
    let part = |name, check: fn(&Site, &Proxy)| Part::new(name, move |site| check(site, proxy));
    vec![
        part("unseen", an_unseen_pod_is_judged_and_counted),
        part("recreated", a_pod_is_not_taken_for_an_earlier_pod_of_its_name),
        part("freed", room_that_a_pod_has_left_may_be_taken),
        part("bound-twice", a_second_binding_does_not_free_the_room_of_the_first),
        part("no-lookup", a_pod_that_may_collide_is_refused_if_the_node_cannot_be_listed),
        part("unseen-claim", an_unseen_claim_is_judged_and_a_freed_device_may_be_taken),
        part("unseen-team", an_unseen_namespace_gives_its_scheduler),
        part("unreadable", a_pod_that_berth_cannot_read_is_admitted),
    ]
}

fn an_unseen_pod_is_judged_and_counted(site: &Site, proxy: &Proxy) {
    let node = site.add_node(2);
    site.place(&site.ours("ours", 1));
    let _lag = Lag::start(proxy);
    site.rival.bind(&site.api.create(&site.theirs("large", 2)), &node).assert_refused();
    site.rival.bind(&site.api.create(&site.theirs("fits", 1)), &node).assert_admitted();
    site.rival.bind(&site.api.create(&site.theirs("extra", 1)), &node).assert_refused();
}

fn a_pod_is_not_taken_for_an_earlier_pod_of_its_name(site: &Site, proxy: &Proxy) {
    let node = site.add_node(2);
    let earlier = [site.theirs("grows", 1), site.theirs("shrinks", 2)];
    site.api.create_all(&earlier);
    site.place(&site.ours("ours", 1));
    let _lag = Lag::start(proxy);
    site.api.delete_all(&earlier);
    site.rival.bind(&site.api.create(&site.theirs("grows", 2)), &node).assert_refused();
    site.rival.bind(&site.api.create(&site.theirs("shrinks", 1)), &node).assert_admitted();
}

fn room_that_a_pod_has_left_may_be_taken(site: &Site, proxy: &Proxy) {
    let node = site.add_node(4);
    let successors = ["a", "b", "c", "extra"].map(|name| site.api.create(&site.theirs(name, 1)));
    let resident = site.api.create(&site.resident("resident", &node));
    let [deleted, finished, _stays] = ["deleted", "finished", "stays"].map(|name| site.place(&site.ours(name, 1)));
    let _lag = Lag::start(proxy);
    site.api.delete(&resident);
    site.rival.bind(&successors[0], &node).assert_admitted();
    site.api.delete(&deleted);
    site.rival.bind(&successors[1], &node).assert_admitted();
    site.api.patch(&finished, "/status", &json!({"status": {"phase": "Succeeded"}}));
    site.rival.bind(&successors[2], &node).assert_admitted();
    site.rival.bind(&successors[3], &node).assert_refused();
}

fn a_second_binding_does_not_free_the_room_of_the_first(site: &Site, proxy: &Proxy) {
    let node = site.add_node(2);
    let [first, second] = ["first", "second"].map(|name| site.api.create(&site.theirs(name, 1)));
    site.place(&site.ours("ours", 1));
    let _lag = Lag::start(proxy);
    site.rival.bind(&first, &node).assert_admitted();
    assert!(!site.rival.bind(&first, &site.name("elsewhere")).is_stored());
    site.rival.bind(&second, &node).assert_refused();
}

/// By the watch, the pod would not fit without Berth's pod either.
fn a_pod_that_may_collide_is_refused_if_the_node_cannot_be_listed(site: &Site, proxy: &Proxy) {
    let node = site.add_node(2);
    let large = site.api.create(&site.theirs("large", 2));
    let resident = site.api.create(&site.resident("resident", &node));
    site.place(&site.ours("ours", 1));
    let _lag = Lag::start(proxy);
    site.api.delete(&resident);
    proxy.inject(&format!("GET {node}"), Fault::Refuse(503), ALWAYS);
    site.rival.bind(&large, &node).assert_refused();
}

fn an_unseen_claim_is_judged_and_a_freed_device_may_be_taken(site: &Site, proxy: &Proxy) {
    let node = site.add_gpu_node("node");
    let ours = site.api.create(&site.claim("ours"));
    let pod = site.place(&using(&ours, site.ours("pod", 0)));
    let _lag = Lag::start(proxy);
    let theirs = site.api.create(&site.claim("theirs"));
    site.rival.allocate(&theirs, &node, "gpu-0").assert_refused();
    site.api.delete(&pod);
    site.rival.patch_status(&ours, "", json!({"reservedFor": null, "allocation": null})).assert_admitted();
    site.rival.allocate(&theirs, &node, "gpu-0").assert_admitted();
}

fn an_unseen_namespace_gives_its_scheduler(site: &Site, proxy: &Proxy) {
    let _lag = Lag::start(proxy);
    create_namespace(site, Some("berth"));
    assert_eq!(site.api.create(&team_pod(site, "first"))["spec"]["schedulerName"], "berth");
}

fn a_pod_that_berth_cannot_read_is_admitted(site: &Site, proxy: &Proxy) {
    let node = site.add_node(2);
    site.place(&site.ours("ours", 1));
    let _lag = Lag::start(proxy);
    proxy.inject(&format!("GET {}", site.name("theirs")), Fault::Refuse(503), ALWAYS);
    site.rival.bind(&site.api.create(&site.theirs("theirs", 1)), &node).assert_admitted();
}
