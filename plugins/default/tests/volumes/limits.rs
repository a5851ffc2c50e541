use berth_default_plugins::NodeVolumeLimits as Limits;
use berth_sdk::Code;

use super::*;

/// The CSINode of node `a`.
fn limit(driver: &str, count: u32) -> Json {
    let drivers = json!([{"name": "unlimited"}, {"name": driver, "allocatable": {"count": count}}]);
    json!({"kind": "CSINode", "metadata": {"name": "a"}, "spec": {"drivers": drivers}})
}

/// Claims `x`, `y` and `z`, bound to volumes of the driver `csi`, and these objects.
fn with_claims(objects: &[Json]) -> Harness<Limits> {
    let mut harness = cluster(objects);
    for name in ["x", "y", "z"] {
        harness.apply(&bound(name, name));
        harness.apply(&volume(name, "1Gi").with(json!({"spec": {"csi": {"driver": "csi", "volumeHandle": name}}})));
    }
    harness
}

fn fits(objects: &[Json], pod: &Json) -> bool {
    let attempt = with_claims(objects).attempt(pod);
    assert!(attempt.status("b").is_success());
    let status = attempt.status("a");
    assert!(status.is_success() || *status == Status::unschedulable("node(s) exceed max volume count"), "{status:?}");
    status.is_success()
}

fn attachment(volume: &str, node: &str) -> Json {
    json!({"kind": "VolumeAttachment", "metadata": {"name": volume},
           "spec": {"attacher": "csi", "nodeName": node, "source": {"persistentVolumeName": volume}}})
}

#[test]
fn distinct_volumes_count_against_their_own_drivers_limit() {
    let holder = || on("a", pod("holder", &["x", "gone"]));
    assert!(fits(&[limit("csi", 2), holder()], &pod("web", &["y"])));
    assert!(fits(&[limit("csi", 2), holder()], &pod("web", &["x", "y", "y"])));
    assert!(!fits(&[limit("csi", 2), holder()], &pod("web", &["y", "z"])));
    assert!(fits(&[limit("other", 0), holder()], &pod("web", &["y", "z"])));
}

#[test]
fn a_pod_that_adds_no_volume_fits_a_node_over_its_limit() {
    assert!(fits(&[limit("csi", 1), on("a", pod("holder", &["x", "y"]))], &pod("web", &["x"])));
}

#[test]
fn a_claim_without_a_volume_counts_for_its_provisioner() {
    let web = pod("web", &["x", "data"]);
    for data in [claim("data", "1Gi"), bound("data", "gone")] {
        assert!(!fits(&[limit("csi", 1), class("csi"), data.clone()], &web));
        assert!(fits(&[limit("csi", 1), class("unlimited"), data.clone()], &web));
        assert!(fits(&[limit("csi", 1), data], &web));
    }
}

#[test]
fn an_attachment_counts_unless_a_pod_on_the_node_accounts_for_it() {
    let web = pod("web", &["y"]);
    assert!(!fits(&[limit("csi", 1), attachment("x", "a")], &web));
    assert!(!fits(&[limit("csi", 1), attachment("y", "a")], &web));
    assert!(fits(&[limit("csi", 1), attachment("x", "b"), attachment("gone", "a")], &web));
    assert!(fits(&[limit("csi", 2), attachment("x", "a"), on("a", pod("holder", &["x"]))], &web));
}

#[test]
fn every_change_to_the_attachments_is_seen() {
    let mut harness = with_claims(&[limit("csi", 1), attachment("x", "a"), attachment("z", "b")]);
    let web = pod("web", &["y"]);
    assert_eq!(harness.attempt(&web).feasible(), ["b", "c"]);
    harness.delete(&attachment("x", "a"));
    assert_eq!(harness.attempt(&web).feasible(), ["a", "b", "c"]);
    harness.apply(&attachment("z", "a"));
    assert_eq!(harness.attempt(&web).feasible(), ["b", "c"]);
}

#[test]
fn a_full_nodes_count_follows_every_object_that_it_was_read_from() {
    let with_driver =
        |driver| volume("x", "1Gi").with(json!({"spec": {"csi": {"driver": driver, "volumeHandle": "x"}}}));
    let changes = [
        (with_driver("other"), true),
        (with_driver("csi"), false),
        (claim("x", "1Gi"), true),
        (class("csi"), false),
        (bound("x", "y"), true),
        (bound("x", "late"), false),
        (volume("late", "1Gi"), true),
        (bound("x", "z"), false),
        (limit("csi", 2), true),
    ];
    // More changes than the snapshot keeps.
    for others in [0, 200] {
        let mut harness = with_claims(&[limit("csi", 1), on("a", pod("holder", &["x"]))]);
        let web = pod("web", &["y"]);
        assert!(!harness.attempt(&web).status("a").is_success());
        for (step, (object, fits)) in changes.iter().enumerate() {
            harness.apply(object);
            for other in 0..others {
                harness.apply(&claim(&format!("other-{step}-{other}"), "1Gi"));
            }
            assert_eq!(harness.attempt(&web).status("a").is_success(), *fits, "{object}");
        }
    }
}

#[test]
fn evicting_a_pod_frees_its_volumes() {
    let holder = on("a", pod("holder", &["x"]));
    let mut harness = with_claims(&[limit("csi", 1), holder.clone()]);
    let attempt = harness.attempt(&pod("web", &["y"]));
    assert!(!attempt.status("a").is_success());
    assert!(harness.dry_run(&attempt, "a", &[], &[&holder]).is_success());
}

#[test]
fn in_tree_disks_count_for_the_driver_that_replaced_their_plugin() {
    for (source, id, provisioner, driver) in [
        ("awsElasticBlockStore", "volumeID", "kubernetes.io/aws-ebs", "ebs.csi.aws.com"),
        ("gcePersistentDisk", "pdName", "kubernetes.io/gce-pd", "pd.csi.storage.gke.io"),
        ("azureDisk", "diskURI", "kubernetes.io/azure-disk", "disk.csi.azure.com"),
        ("cinder", "volumeID", "kubernetes.io/cinder", "cinder.csi.openstack.org"),
    ] {
        let objects = [
            limit(driver, 1),
            class(provisioner),
            claim("new", "1Gi"),
            bound("old", "pv"),
            volume("pv", "1Gi").with(json!({"spec": {source: {id: "one"}}})),
            on("a", pod("holder", &["old"])),
        ];
        assert!(fits(&objects, &pod_with("web", json!([{source: {id: "one"}}]))), "{source}");
        assert!(!fits(&objects, &pod_with("web", json!([{source: {id: "two"}}]))), "{source}");
        assert!(!fits(&objects, &pod("web", &["new"])), "{source}");
    }
}

#[test]
fn an_aws_url_names_the_same_disk_as_its_bare_id() {
    let user = |name, id: &str| pod_with(name, json!([{"awsElasticBlockStore": {"volumeID": id}}]));
    let objects = [limit("ebs.csi.aws.com", 1), on("a", user("holder", "vol-1"))];
    assert!(fits(&objects, &user("web", "aws://east/vol-1")));
    assert_eq!(verdict::<Limits>(&objects, &user("web", "aws://east/1"), "a").code(), Code::Error);
}

#[test]
fn portworx_counts_only_where_the_node_has_migrated() {
    let web = pod_with("web", json!([{"portworxVolume": {"volumeID": "one"}}]));
    assert!(fits(&[limit("pxd.portworx.com", 0)], &web));
    assert!(!fits(&[limit("pxd.portworx.com", 0).with(migrated("a", "x,kubernetes.io/portworx-volume"))], &web));
}

#[test]
fn the_pods_own_claims_must_exist_and_be_its_own() {
    let missing = r#"looking up PVC default/data: persistentvolumeclaim "data" not found"#;
    assert_eq!(verdict::<Limits>(&[], &pod("web", &["data"]), "a"), Status::unresolvable(missing));
    let scratch = |owner| owned_by(owner, bound("web-scratch", "x"));
    assert!(!fits(&[limit("csi", 0), scratch("web")], &ephemeral_pod("web")));
    assert_eq!(verdict::<Limits>(&[scratch("other")], &ephemeral_pod("web"), "a").code(), Code::Error);
}

#[test]
fn a_driver_can_keep_its_pods_off_the_nodes_that_lack_it() {
    let driver = |prevents: Json| json!({"kind": "CSIDriver", "metadata": {"name": "csi"}, "spec": {"preventPodSchedulingIfMissing": prevents}});
    // Node `a` has the driver, `b` has another, and `c` has no CSINode.
    let other = limit("other", 5).with(json!({"metadata": {"name": "b"}}));
    let mut harness = with_claims(&[driver(json!(true)), limit("csi", 5), other, class("csi"), claim("new", "1Gi")]);
    for claim in ["x", "new"] {
        let attempt = harness.attempt(&pod("web", &[claim]));
        assert_eq!(attempt.feasible(), ["a"]);
        assert_eq!(*attempt.status("b"), Status::unschedulable("csi CSI driver is not installed on the node"));
    }
    assert_eq!(harness.attempt(&pod("web", &[])).feasible(), ["a", "b", "c"]);
    for prevents in [json!(false), json!(null)] {
        harness.apply(&driver(prevents));
        assert_eq!(harness.attempt(&pod("web", &["x"])).feasible(), ["a", "b", "c"]);
    }
}
