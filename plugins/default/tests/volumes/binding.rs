//! VolumeBinding's verdicts.

use berth_default_plugins::VolumeBinding;

use super::*;

const AFFINITY: &str = "node(s) didn't match PersistentVolume's node affinity";
const NO_VOLUME: &str = "node(s) didn't find available persistent volumes to bind";
const NO_SPACE: &str = "node(s) did not have enough free storage";
const MISSING: &str = "node(s) unavailable due to one or more pvc(s) bound to non-existent pv(s)";

/// The nodes for a pod with the claim `data`.
fn nodes(objects: &[Json]) -> String {
    feasible::<VolumeBinding>(objects, &pod("web", &["data"]))
}

fn driver(reports_capacity: bool) -> Json {
    json!({"kind": "CSIDriver", "metadata": {"name": "csi"}, "spec": {"storageCapacity": reports_capacity}})
}

#[test]
fn args_are_checked_by_name() {
    let refusal = |args| Harness::<VolumeBinding>::new(&args).err().unwrap_or_default();
    assert_eq!(refusal(json!({"bindTimeoutSeconds": i64::MAX})), "");
    assert!(refusal(json!({"bindTimeoutSeconds": -1})).starts_with("bindTimeoutSeconds: "));
    assert!(refusal(json!({"shape": []})).starts_with("shape: "));
    assert!(refusal(json!({"timeout": 1})).contains("`timeout`"));
}

#[test]
fn an_unusable_claim_rules_out_every_node() {
    let lost = bound("data", "pv").with(json!({"status": {"phase": "Lost"}}));
    let deleted = bound("data", "pv").with(json!({"metadata": {"deletionTimestamp": "2026-01-01T00:00:00Z"}}));
    let half_bound = claim("data", "1Gi").with(json!({"spec": {"volumeName": "pv"}}));
    let immediate = "pod has unbound immediate PersistentVolumeClaims";
    for (objects, reason) in [
        (vec![], r#"persistentvolumeclaim "data" not found"#),
        (vec![lost], r#"persistentvolumeclaim "data" bound to non-existent persistentvolume "pv""#),
        (vec![deleted], r#"persistentvolumeclaim "data" is being deleted"#),
        (vec![claim("data", "1Gi")], immediate),
        (vec![claim("data", "1Gi"), class("csi").with(json!({"volumeBindingMode": "Immediate"}))], immediate),
        (vec![half_bound, class("csi")], immediate),
        (vec![bound("data", "pv")], MISSING),
    ] {
        assert_eq!(verdict::<VolumeBinding>(&objects, &pod("web", &["data"]), "a"), Status::unresolvable(reason));
    }
}

#[test]
fn an_ephemeral_claim_must_exist_and_belong_to_the_pod() {
    let status =
        |claims: &[Json]| verdict::<VolumeBinding>(&[&[class("csi")], claims].concat(), &ephemeral_pod("web"), "a");
    let waiting = r#"waiting for ephemeral volume controller to create the persistentvolumeclaim "web-scratch""#;
    let foreign = "PVC default/web-scratch was not created for pod default/web (pod is not owner)";
    assert_eq!(status(&[]), Status::unresolvable(waiting));
    assert_eq!(status(&[owned_by("other", claim("web-scratch", "1Gi"))]), Status::unresolvable(foreign));
    assert_eq!(status(&[owned_by("web", claim("web-scratch", "1Gi"))]), Status::SUCCESS);
}

#[test]
fn node_affinity_holds_alike_for_bound_and_available_volumes() {
    let both = json!({"matchExpressions": [{"key": ZONE, "operator": "In", "values": ["east"]},
                                           {"key": "host", "operator": "In", "values": ["b", "c"]}]});
    let by_name = json!({"matchFields": [{"key": "metadata.name", "operator": "In", "values": ["a"]}]});
    for (terms, expected) in [
        (json!([term(ZONE, "In", &["east"])]), "ab"),
        (json!([term("host", "In", &["a"]), term(ZONE, "NotIn", &["east"])]), "ac"),
        (json!([term("host", "Exists", &[])]), "abc"),
        (json!([term("host", "DoesNotExist", &[])]), ""),
        (json!([both]), "b"),
        (json!([by_name]), "abc"),
        (json!([{}, term("host", "NotIn", &[]), term("host", "Near", &["a"])]), ""),
    ] {
        for data in [bound("data", "pv"), claim("data", "1Gi")] {
            let volume = volume("pv", "1Gi").with(affinity(terms.clone()));
            assert_eq!(nodes(&[class(NO_PROVISIONER), data, volume]), expected, "{terms}");
        }
    }
}

#[test]
fn a_migrated_node_is_judged_by_the_drivers_zone_label() {
    let disk = volume("pv", "1Gi").with(json!({"spec": {"awsElasticBlockStore": {"volumeID": "vol-1"}}}));
    let by_affinity = disk.clone().with(affinity(json!([term(ZONE, "In", &["east"])])));
    let by_label = disk.with(json!({"metadata": {"labels": {BETA_ZONE: "east__north"}}}));
    for (volume, expected) in [(by_affinity, "bd"), (by_label, "bcd")] {
        let d = node("d", json!({"topology.ebs.csi.aws.com/zone": "east"}));
        let [on_a, on_d] = ["a", "d"].map(|node| migrated(node, "kubernetes.io/aws-ebs"));
        assert_eq!(nodes(&[bound("data", "pv"), volume, d, on_a, on_d]), expected);
    }
}

#[test]
fn a_volume_must_match_the_claim_in_every_respect() {
    let old_class = |name: &str| json!({"annotations": {"volume.beta.kubernetes.io/storage-class": name}});
    let (none, fast) = (json!({}), json!({"spec": {"selector": {"matchLabels": {"tier": "fast"}}}}));
    let spec = |field: &str, value: Json| json!({"spec": {field: value}});
    let gold = spec("volumeAttributesClassName", json!("gold"));
    for (of_claim, of_volume, matches) in [
        (&none, json!({}), true),
        (&none, spec("capacity", json!({"storage": "1G"})), false),
        (&none, spec("storageClassName", json!("other")), false),
        (&none, json!({"metadata": old_class("other")}), false),
        (&none, json!({"metadata": old_class("late"), "spec": {"storageClassName": null}}), true),
        (&none, spec("accessModes", json!(["ReadOnlyMany"])), false),
        (&none, spec("accessModes", json!(["ReadOnlyMany", "ReadWriteOnce"])), true),
        (&none, spec("volumeMode", json!("Block")), false),
        (&none, spec("volumeMode", json!("Filesystem")), true),
        (&none, json!({"status": {"phase": "Pending"}}), false),
        (&none, json!({"status": null}), true),
        (&none, json!({"metadata": {"deletionTimestamp": "2026-01-01T00:00:00Z"}}), false),
        (&none, spec("claimRef", json!({"namespace": "default", "name": "other"})), false),
        (&none, spec("claimRef", json!({"namespace": "default", "name": "data", "uid": "earlier"})), false),
        (&none, gold.clone(), false),
        (&gold, json!({}), false),
        (&gold, gold.clone(), true),
        (&fast, json!({}), false),
        (&fast, json!({"metadata": {"labels": {"tier": "fast"}}}), true),
    ] {
        let (claim, volume) =
            (claim("data", "1Gi").with(of_claim.clone()), volume("pv", "1Gi").with(of_volume.clone()));
        let status = verdict::<VolumeBinding>(&[class(NO_PROVISIONER), claim, volume], &pod("web", &["data"]), "a");
        let expected = if matches { Status::SUCCESS } else { Status::unresolvable(NO_VOLUME) };
        assert_eq!(status, expected, "{of_claim} {of_volume}");
    }
}

#[test]
fn a_malformed_claim_selector_is_an_error_that_names_it() {
    let data = claim("data", "1Gi").with(json!({"spec": {"selector": term("tier", "Near", &[])}}));
    let expected = Status::error(r#"persistentvolumeclaim "data": spec.selector has an invalid requirement"#);
    assert_eq!(verdict::<VolumeBinding>(&[class("csi"), data], &pod("web", &["data"]), "a"), expected);
}

#[test]
fn a_volume_set_aside_for_the_claim_rules_out_the_others() {
    let reserved =
        json!({"spec": {"claimRef": {"namespace": "default", "name": "data"}}, "status": {"phase": "Bound"}});
    let objects = [claim("data", "1Gi"), volume("any", "1Gi"), local("mine", "9Gi", "b").with(reserved)];
    assert_eq!(nodes(&[&objects[..], &[class(NO_PROVISIONER)]].concat()), "b");
}

#[test]
fn each_claim_needs_a_volume_of_its_own_and_the_smallest_chooses_first() {
    let mut objects = vec![class(NO_PROVISIONER), claim("big", "5Gi"), claim("small", "1Gi")];
    let volumes = [("a", "5Gi"), ("b", "5Gi"), ("b", "1Gi"), ("c", "1Gi"), ("c", "2Gi")];
    objects.extend(volumes.map(|(host, size)| local(&format!("{host}-{size}"), size, host)));
    assert_eq!(feasible::<VolumeBinding>(&objects, &pod("web", &["big", "small"])), "b");
}

#[test]
fn provisioning_keeps_to_allowed_topologies_but_existing_volumes_need_not() {
    let topologies = json!([{}, {"matchLabelExpressions": [{"key": ZONE, "values": ["west"]}]}]);
    let western = class("csi").with(json!({"allowedTopologies": topologies}));
    assert_eq!(nodes(&[class("csi"), claim("data", "1Gi")]), "abc");
    assert_eq!(nodes(&[western.clone(), claim("data", "1Gi")]), "c");
    assert_eq!(nodes(&[western, claim("data", "1Gi"), local("pv", "1Gi", "a")]), "ac");
}

#[test]
fn a_claim_being_provisioned_keeps_its_node_and_takes_no_existing_volume() {
    let data = || selected("b", claim("data", "1Gi"));
    assert_eq!(nodes(&[class("csi"), data(), volume("pv", "1Gi")]), "b");
    assert_eq!(nodes(&[class(NO_PROVISIONER), data(), volume("pv", "1Gi")]), "");
}

#[test]
fn a_driver_that_reports_capacity_needs_a_pool_with_room() {
    let pool = json!({"kind": "CSIStorageCapacity", "metadata": {"namespace": "storage", "name": "pool"},
                      "storageClassName": "late", "capacity": "5Gi", "nodeTopology": {"matchLabels": {ZONE: "east"}}});
    for (change, expected) in [
        (json!({}), "ab"),
        (json!({"capacity": "4Gi"}), ""),
        (json!({"capacity": null}), ""),
        (json!({"maximumVolumeSize": "4Gi"}), ""),
        (json!({"capacity": "1Gi", "maximumVolumeSize": "5Gi"}), "ab"),
        (json!({"storageClassName": "other"}), ""),
        (json!({"nodeTopology": null}), ""),
        (json!({"nodeTopology": {"matchLabels": null}}), "abc"),
    ] {
        let pool = pool.clone().with(change.clone());
        assert_eq!(nodes(&[class("csi"), driver(true), claim("data", "5Gi"), pool]), expected, "{change}");
    }
    assert_eq!(nodes(&[class("csi"), driver(false), claim("data", "5Gi")]), "abc");
}

#[test]
fn reasons_are_joined_in_kube_schedulers_order() {
    let claims = [bound("here", "pv"), local("pv", "1Gi", "a"), bound("nowhere", "gone"), claim("new", "5Gi")];
    let mut harness = cluster::<VolumeBinding>(&[&claims[..], &[class("csi"), driver(true)]].concat());
    let attempt = harness.attempt(&pod("web", &["here", "nowhere", "new"]));
    assert_eq!(*attempt.status("a"), Status::unresolvable(format!("{NO_SPACE}\n{MISSING}")));
    assert_eq!(*attempt.status("b"), Status::unresolvable(format!("{AFFINITY}\n{NO_SPACE}")));
}
