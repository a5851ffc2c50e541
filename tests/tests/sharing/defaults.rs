//! Defaults that keep a shared cluster safe: own replicas, `--node-selector`, the Lease, and refused writes.

use berth_tests::objects::set;
use berth_tests::{Api, ControlPlane, Shim, Value, config, json, wait_until};

use crate::cluster::{Cluster, Part};
use crate::site::{Site, ZONE, pinned, ranked};

#[test]
fn the_defaults_are_safe() {
    let cluster = Cluster::start();
    let flags = ["--node-selector=pool=berth".into()];
    let mut berth = Shim::start_with("run", &cluster.plane.file("kubeconfig"), &config(&[]), &flags);
    cluster.run_together([vec![
        Part::new("replica", a_replica_is_passed_over_for_a_more_important_victim),
        Part::new("lone-replica", a_replica_is_no_victim_even_if_nothing_else_would_do),
        Part::new("lookalike", the_label_protects_nothing_in_another_namespace),
        Part::new("we-avoid", our_anti_affinity_sees_unselected_nodes),
        Part::new("they-avoid", anti_affinity_on_unselected_nodes_is_kept),
        Part::new("spread", spread_counts_unselected_nodes),
        Part::new("unselected", nothing_is_placed_or_evicted_on_an_unselected_node),
        Part::new("barred-node", a_refused_binding_goes_to_another_node),
        Part::new("barred-only", the_only_node_is_tried_again_after_a_refusal),
        Part::new("protected", a_victim_whose_deletion_is_refused_is_passed_over),
    ]]);
    assert!(berth.stop().success());
}

#[test]
fn replicas_with_renamed_or_reordered_profiles_share_one_lease() {
    let plane = ControlPlane::start();
    let replica = |names: &[&str]| {
        let profiles = Vec::from_iter(names.iter().map(|name| json!({"schedulerName": name})));
        Shim::start("run", &plane.file("kubeconfig"), &set(config(&[]), "profiles", profiles))
    };
    for names in [&["batch", "web"][..], &["web", "batch"], &["renamed"]] {
        let mut replica = replica(names);
        wait_until("the replica to lead", || replica.leads());
        // The API server has a Lease of its own.
        let leases =
            plane.api.list("/apis/coordination.k8s.io/v1/leases?labelSelector=!apiserver.kubernetes.io/identity");
        assert_eq!(Vec::from_iter(leases.iter().map(|lease| &lease["metadata"]["name"])), ["berth"], "{names:?}");
        assert!(replica.stop().success());
    }
}

fn create_replica(site: &Site, namespace: &str, node: &str) -> Value {
    let pod = set(site.resident("berth", node), "metadata.labels", json!({"app.kubernetes.io/name": "berth"}));
    site.api.create(&set(pod, "metadata.namespace", namespace))
}

fn a_replica_is_passed_over_for_a_more_important_victim(site: &Site) {
    let node = site.add_node(2);
    let replica = create_replica(site, "kube-system", &node);
    let other = site.api.create(&ranked("middle", site.resident("other", &node)));
    site.place(&ranked("high", site.ours("preemptor", 1)));
    assert!(!site.is_evicted(&replica) && site.is_evicted(&other), "Berth chose its own replica");
}

fn a_replica_is_no_victim_even_if_nothing_else_would_do(site: &Site) {
    let replica = create_replica(site, "kube-system", &site.add_node(1));
    let preemptor = site.api.create(&ranked("high", site.ours("preemptor", 1)));
    site.api.wait_unschedulable(&preemptor, "Insufficient cpu");
    let spare = site.add(&site.node("spare", 1));
    assert_eq!(site.api.wait_bound(&preemptor), spare);
    assert!(!site.is_evicted(&replica));
}

fn the_label_protects_nothing_in_another_namespace(site: &Site) {
    let lookalike = create_replica(site, "default", &site.add_node(1));
    site.place(&ranked("high", site.ours("preemptor", 1)));
    assert!(site.is_evicted(&lookalike));
}

/// Zone `a` has an unselected node, and a large selected node that Berth would rather use than `in_zone_b`.
struct Zones {
    unselected: String,
    in_zone_b: String,
}

fn create_zones(site: &Site) -> Zones {
    let unselected = site.add(&set(site.node("unselected", 8), "metadata.labels.pool", "other"));
    site.add(&site.node("in-zone-a", 64));
    let in_zone_b = site.add(&site.in_zone("b", site.node("in-zone-b", 2)));
    // Berth has seen the nodes once it has bound a pod to the last.
    site.place(&pinned(&in_zone_b, site.ours("scout", 0)));
    Zones { unselected, in_zone_b }
}

fn our_anti_affinity_sees_unselected_nodes(site: &Site) {
    let zones = create_zones(site);
    site.api.create(&site.labelled(site.resident("resident", &zones.unselected)));
    let ours = site.api.create(&site.avoiding(ZONE, site.ours("ours", 1)));
    assert_eq!(site.api.wait_bound(&ours), zones.in_zone_b);
}

fn anti_affinity_on_unselected_nodes_is_kept(site: &Site) {
    let zones = create_zones(site);
    site.api.create(&site.avoiding(ZONE, site.resident("resident", &zones.unselected)));
    let ours = site.api.create(&site.labelled(site.ours("ours", 1)));
    assert_eq!(site.api.wait_bound(&ours), zones.in_zone_b);
}

fn spread_counts_unselected_nodes(site: &Site) {
    let zones = create_zones(site);
    site.api.create(&site.labelled(site.resident("resident", &zones.unselected)));
    let constraint = set(set(site.term(ZONE), "maxSkew", 1), "whenUnsatisfiable", "DoNotSchedule");
    let ours = set(site.labelled(site.ours("ours", 1)), "spec.topologySpreadConstraints", [constraint]);
    assert_eq!(site.api.wait_bound(&site.api.create(&ours)), zones.in_zone_b);
}

fn nothing_is_placed_or_evicted_on_an_unselected_node(site: &Site) {
    let node = create_zones(site).unselected;
    let resident = site.api.create(&site.resident("resident", &node));
    let fits = site.api.create(&pinned(&node, site.ours("fits", 1)));
    let preemptor = site.api.create(&pinned(&node, ranked("high", site.ours("preemptor", 8))));
    site.api.wait_unschedulable(&fits, "nodes are available");
    site.api.wait_unschedulable(&preemptor, "nodes are available");
    site.api.delete(&preemptor);

    site.api.patch(&site.node("unselected", 8), "", &json!({"metadata": {"labels": {"pool": "berth"}}}));
    site.api.wait_bound(&fits);
    assert!(!site.is_evicted(&resident));
}

/// Has admission refuse what `allowed`, a CEL expression, does not allow. Gives the object whose deletion ends that.
fn create_policy(site: &Site, operation: &str, resource: &str, allowed: &str) -> Value {
    let name = site.name("policy");
    let object = |kind: &str, spec: Value| json!({"apiVersion": "admissionregistration.k8s.io/v1", "kind": kind, "metadata": {"name": name}, "spec": spec});
    let rule = json!({"apiGroups": [""], "apiVersions": ["v1"], "operations": [operation], "resources": [resource]});
    let validation = json!({"expression": allowed, "reason": "Forbidden", "message": "barred by policy"});
    let policy = json!({"matchConstraints": {"resourceRules": [rule]}, "validations": [validation]});
    site.api.create(&object("ValidatingAdmissionPolicy", policy));
    let binding = json!({"policyName": name, "validationActions": ["Deny"]});
    site.api.create(&object("ValidatingAdmissionPolicyBinding", binding))
}

fn bar_bindings(site: &Site, node: &str) -> Value {
    let policy = create_policy(site, "CREATE", "pods/binding", &format!("object.target.name != '{node}'"));
    let probe = site.api.create(&pinned("nowhere", site.theirs("probe", 0)));
    wait_until("the policy to work", || !site.rival.bind_dry(&probe, node).is_stored());
    site.api.delete(&probe);
    policy
}

fn a_refused_binding_goes_to_another_node(site: &Site) {
    // The largest node scores best.
    let barred = site.add(&site.node("barred", 8));
    site.api.create_all(&Vec::from_iter((0..7).map(|number| site.node(&number.to_string(), 4))));
    bar_bindings(site, &barred);
    site.place(&site.ours("ours", 1));
}

fn the_only_node_is_tried_again_after_a_refusal(site: &Site) {
    let policy = bar_bindings(site, &site.add_node(1));
    let ours = site.api.create(&site.ours("ours", 1));
    site.api.wait_unschedulable(&ours, "barred by policy");
    site.api.delete(&policy);
    site.api.wait_bound(&ours);
}

fn a_victim_whose_deletion_is_refused_is_passed_over(site: &Site) {
    let first_choice = site.add(&site.node("first-choice", 1));
    let second_choice = site.add(&site.node("second-choice", 1));
    let protected = site.api.create(&site.resident("victim", &first_choice));
    site.api.create(&ranked("middle", site.resident("other", &second_choice)));
    create_policy(site, "DELETE", "pods", &format!("oldObject.metadata.name != '{}'", site.name("victim")));
    let dry_run = format!("{}?dryRun=All", Api::path(&protected));
    wait_until("the policy to work", || site.api.raw("DELETE", &dry_run, &[], b"").unwrap().0 == 403);

    let preemptor = site.api.create(&ranked("high", site.ours("preemptor", 1)));
    assert_eq!(site.api.wait_bound(&preemptor), second_choice);
}
