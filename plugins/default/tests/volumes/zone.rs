use berth_default_plugins::VolumeZone;

use super::*;

/// The nodes that a volume with these labels allows. `n` has no topology, and `o` only a beta zone.
fn allowed(labels: Json) -> String {
    let volume = volume("pv", "1Gi").with(json!({"metadata": {"labels": labels}}));
    let objects = [node("n", json!({})), node("o", json!({BETA_ZONE: "east"})), bound("data", "pv"), volume];
    feasible::<VolumeZone>(&objects, &pod("web", &["data"]))
}

#[test]
fn a_node_must_be_in_a_zone_of_the_volume_or_have_no_topology() {
    assert_eq!(allowed(json!({})), "abcno");
    assert_eq!(allowed(json!({ZONE: "west"})), "cn");
    assert_eq!(allowed(json!({ZONE: "north__west"})), "cn");
    assert_eq!(allowed(json!({ZONE: "west", "topology.kubernetes.io/region": "r"})), "n");
}

#[test]
fn a_beta_label_on_the_volume_accepts_the_current_one_but_not_the_reverse() {
    assert_eq!(allowed(json!({BETA_ZONE: "east"})), "abno");
    assert_eq!(allowed(json!({ZONE: "east"})), "abn");
}

#[test]
fn a_malformed_zone_list_is_ignored() {
    assert_eq!(allowed(json!({ZONE: "north____west"})), "abcno");
}

#[test]
fn each_refusal_is_unresolvable_and_in_kube_schedulers_words() {
    let western = volume("pv", "1Gi").with(json!({"metadata": {"labels": {ZONE: "west"}}}));
    let classless = claim("data", "1Gi").with(json!({"spec": {"storageClassName": null}}));
    let immediate = class("csi").with(json!({"volumeBindingMode": "Immediate"}));
    for (objects, reason) in [
        (vec![bound("data", "pv"), western], "node(s) had no available volume zone"),
        (vec![], r#"persistentvolumeclaim "data" not found"#),
        (vec![bound("data", "pv")], r#"persistentvolume "pv" not found"#),
        (vec![classless], "PersistentVolumeClaim had no pv name and storageClass name"),
        (vec![claim("data", "1Gi")], r#"storageclass.storage.k8s.io "late" not found"#),
        (vec![claim("data", "1Gi"), immediate], "PersistentVolume had no name"),
    ] {
        assert_eq!(verdict::<VolumeZone>(&objects, &pod("web", &["data"]), "a"), Status::unresolvable(reason));
    }
}

#[test]
fn delayed_and_ephemeral_claims_are_left_to_volume_binding() {
    assert_eq!(feasible::<VolumeZone>(&[class("csi"), claim("data", "1Gi")], &pod("web", &["data"])), "abc");
    assert_eq!(feasible::<VolumeZone>(&[], &ephemeral_pod("web")), "abc");
}
