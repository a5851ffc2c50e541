//! Bindings that the guard must let through, however wrong they are, because Berth's work is not at stake.

use berth_tests::json;
use berth_tests::objects::set;

use crate::cluster::Part;
use crate::site::{HOSTNAME, Site, pinned};

pub fn parts() -> Vec<Part<'static>> {
    vec![
        Part::new("overfull", others_may_overfill_a_node_without_a_pod_of_berths),
        Part::new("foreign-clash", others_may_collide_with_each_other_beside_a_pod_of_berths),
        Part::new("unfit", a_rule_that_only_binds_the_pod_itself_is_not_enforced),
        Part::new("no-node", a_node_that_does_not_exist_may_be_named),
        Part::new("repeated", a_repeated_binding_counts_once),
        Part::new("dry", a_dry_run_counts_nothing),
    ]
}

fn others_may_overfill_a_node_without_a_pod_of_berths(site: &Site) {
    let node = site.add_node(1);
    let other = site.add(&site.node("other", 1));
    let theirs = ["first", "second", "third"].map(|name| site.api.create(&site.theirs(name, 1)));
    site.place(&pinned(&other, site.ours("ours", 1)));
    for pod in &theirs {
        site.rival.bind(pod, &node).assert_admitted();
    }
}

fn others_may_collide_with_each_other_beside_a_pod_of_berths(site: &Site) {
    let node = site.add_node(4);
    let theirs = ["first", "second"].map(|name| {
        let mut pod = site.avoiding(HOSTNAME, site.labelled(site.theirs(name, 1)));
        pod["spec"]["containers"][0]["ports"] = json!([{"containerPort": 80, "hostPort": 80}]);
        site.api.create(&pod)
    });
    site.place(&site.ours("ours", 1));
    for pod in &theirs {
        site.rival.bind(pod, &node).assert_admitted();
    }
}

/// The node has a taint, lacks the pod's label, and lacks a resource that no pod of Berth's asks for.
fn a_rule_that_only_binds_the_pod_itself_is_not_enforced(site: &Site) {
    let node = site.add(&set(site.node("node", 4), "spec.taints", json!([{"key": "special", "effect": "NoSchedule"}])));
    let mut theirs = pinned("elsewhere", site.theirs("theirs", 1));
    theirs["spec"]["containers"][0]["resources"]["limits"]["example.com/dongle"] = "1".into();
    let theirs = site.api.create(&theirs);
    site.place(&set(site.ours("ours", 1), "spec.tolerations", json!([{"operator": "Exists"}])));
    site.rival.bind(&theirs, &node).assert_admitted();
}

fn a_node_that_does_not_exist_may_be_named(site: &Site) {
    site.rival.bind(&site.api.create(&site.theirs("theirs", 1)), &site.name("missing")).assert_admitted();
}

fn a_repeated_binding_counts_once(site: &Site) {
    let node = site.add_node(3);
    let theirs = site.api.create(&site.theirs("theirs", 1));
    site.place(&site.ours("first", 1));
    for _ in 0..3 {
        site.rival.bind_in_vain(&theirs, &node);
    }
    site.rival.bind(&theirs, &node).assert_admitted();
    site.place_at_once(&site.ours("second", 1));
}

fn a_dry_run_counts_nothing(site: &Site) {
    let node = site.add_node(1);
    site.rival.bind_dry(&site.api.create(&site.theirs("theirs", 1)), &node).assert_admitted();
    site.place_at_once(&site.ours("ours", 1));
}
