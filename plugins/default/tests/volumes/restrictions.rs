use berth_default_plugins::VolumeRestrictions as Restrictions;

use super::*;

fn exclusive() -> Json {
    claim("data", "1Gi").with(json!({"spec": {"accessModes": ["ReadWriteOncePod"]}}))
}

fn conflicts(source: &str, ours: Json, theirs: Json) -> bool {
    let holder = on("a", pod_with("holder", json!([{source: theirs}])));
    let attempt = cluster::<Restrictions>(&[holder]).attempt(&pod_with("web", json!([{source: ours}])));
    assert!(attempt.status("b").is_success());
    *attempt.status("a") == Status::unschedulable("node(s) had no available disk")
}

#[test]
fn a_disk_is_shared_only_among_readers_and_never_on_aws() {
    for (source, id, writers, readers) in [
        ("gcePersistentDisk", "pdName", true, false),
        ("iscsi", "iqn", true, false),
        ("awsElasticBlockStore", "volumeID", true, true),
        ("cinder", "volumeID", false, false),
    ] {
        let disk = |name: &str, read_only: bool| json!({id: name, "readOnly": read_only});
        assert_eq!(conflicts(source, disk("x", true), disk("x", false)), writers, "{source}");
        assert_eq!(conflicts(source, disk("x", false), disk("x", true)), writers, "{source}");
        assert_eq!(conflicts(source, disk("x", true), disk("x", true)), readers, "{source}");
        assert!(!conflicts(source, disk("x", false), disk("y", false)), "{source}");
    }
}

#[test]
fn rbd_images_are_the_same_when_a_monitor_and_the_pool_are() {
    let image = |monitors: &[&str], pool: &str| json!({"monitors": monitors, "pool": pool, "image": "x"});
    assert!(conflicts("rbd", image(&["1", "2"], "p"), image(&["2", "3"], "p")));
    assert!(!conflicts("rbd", image(&["1"], "p"), image(&["2"], "p")));
    assert!(!conflicts("rbd", image(&["1"], "p"), image(&["1"], "q")));
}

#[test]
fn a_missing_claim_is_unresolvable_unless_ephemeral() {
    let expected = Status::unresolvable(r#"persistentvolumeclaim "data" not found"#);
    assert_eq!(verdict::<Restrictions>(&[], &pod("web", &["data"]), "a"), expected);
    assert_eq!(feasible::<Restrictions>(&[], &ephemeral_pod("web")), "abc");
}

#[test]
fn a_read_write_once_pod_claim_in_use_rules_out_every_node() {
    let (holder, web) = (on("a", pod("holder", &["data"])), pod("web", &["data"]));
    assert_eq!(feasible::<Restrictions>(&[exclusive()], &web), "abc");
    assert_eq!(feasible::<Restrictions>(&[claim("data", "1Gi"), holder.clone()], &web), "abc");
    let reason = "node(s) unavailable due to PersistentVolumeClaim with ReadWriteOncePod access mode already in-use \
                  by another pod";
    assert_eq!(verdict::<Restrictions>(&[exclusive(), holder], &web, "c"), Status::unschedulable(reason));
}

#[test]
fn a_pod_whose_node_is_gone_does_not_hold_the_claim() {
    let objects = [exclusive(), on("gone", pod("holder", &["data"]))];
    assert_eq!(feasible::<Restrictions>(&objects, &pod("web", &["data"])), "abc");
}

#[test]
fn only_evicting_the_holder_frees_the_claim() {
    let (holder, nominee) = (on("a", pod("holder", &["data"])), pod("nominee", &["data"]));
    let namesake = holder.clone().with(json!({"metadata": {"namespace": "other", "uid": "other"}}));
    let mut harness = cluster::<Restrictions>(&[exclusive(), holder.clone(), namesake.clone(), nominee.clone()]);
    let attempt = harness.attempt(&pod("web", &["data"]));
    assert!(harness.dry_run(&attempt, "a", &[], &[&holder]).is_success());
    assert!(!harness.dry_run(&attempt, "a", &[], &[&namesake]).is_success());
    assert!(!harness.dry_run(&attempt, "a", &[&nominee], &[&holder]).is_success());
}

#[test]
fn pods_without_relevant_volumes_skip_all_four_filters() {
    fn skips<P: Plugin>() -> bool {
        let mut harness = cluster::<P>(&[]);
        let attempt = harness.attempt(&pod_with("web", json!([{"name": "tmp", "emptyDir": {}}])));
        harness.run(&attempt, berth_sdk::Hook::PreFilter, "") == Status::SKIP
    }
    use berth_default_plugins::{NodeVolumeLimits, VolumeBinding, VolumeZone};
    assert!(
        skips::<Restrictions>() && skips::<NodeVolumeLimits>() && skips::<VolumeBinding>() && skips::<VolumeZone>()
    );
}
