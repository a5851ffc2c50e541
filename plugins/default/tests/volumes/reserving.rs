//! VolumeBinding from Reserve to PostBind.

use berth_default_plugins::VolumeBinding;
use berth_sdk::testing::Attempt;
use berth_sdk::{Code, Cycle, Hook, Kind, Node, plugin};

use super::*;

type Binder = Harness<Observed>;

/// VolumeBinding, with a Permit that tells how many entries its store has.
struct Observed(VolumeBinding);

#[plugin(library)]
impl Plugin for Observed {
    type Config = <VolumeBinding as Plugin>::Config;
    type State = <VolumeBinding as Plugin>::State;
    const READS: &'static [Kind<'static>] = VolumeBinding::READS;

    fn new(config: Self::Config) -> Result<Self, String> {
        VolumeBinding::new(config).map(Self)
    }

    fn filter(&self, cycle: &Cycle, state: &Self::State, node: Node) -> Status {
        self.0.filter(cycle, state, node)
    }

    fn reserve(&self, cycle: &Cycle, state: &mut Self::State, node: &str) -> Status {
        self.0.reserve(cycle, state, node)
    }

    fn unreserve(&self, cycle: &Cycle, state: &mut Self::State, node: &str) {
        self.0.unreserve(cycle, state, node);
    }

    fn pre_bind(&self, cycle: &Cycle, state: &mut Self::State, node: &str) -> Status {
        self.0.pre_bind(cycle, state, node)
    }

    fn post_bind(&self, cycle: &Cycle, state: &mut Self::State, node: &str) {
        self.0.post_bind(cycle, state, node);
    }

    fn permit(&self, cycle: &Cycle, _: &mut Self::State, _: &str) -> Status {
        Status::unschedulable(cycle.store().iter().count().to_string())
    }
}

/// Reserves the pod on `a`.
fn reserve(harness: &mut Binder, pod: &Json) -> Attempt {
    let attempt = harness.attempt(pod);
    assert_eq!(harness.run(&attempt, Hook::Reserve, "a"), Status::SUCCESS);
    attempt
}

/// Runs the first PreBind, and gives the writes that it asks for.
fn writes(harness: &mut Binder, attempt: &Attempt) -> Json {
    assert_eq!(harness.run(attempt, Hook::PreBind, "a").code(), Code::Wait);
    let requests = harness.take_requests();
    assert_eq!((requests.len(), &*requests[0][0], &*requests[0][1]), (1, "Note", "writes"));
    requests[0][2].parse().unwrap()
}

fn stored(harness: &mut Binder) -> usize {
    let attempt = harness.attempt(&pod("observer", &[]));
    harness.run(&attempt, Hook::Permit, "a").reason().parse().unwrap()
}

/// Claims `data` and `rival`, and one volume, on `a`.
fn one_volume(provisioner: &str) -> Binder {
    cluster(&[class(provisioner), claim("data", "1Gi"), claim("rival", "1Gi"), local("pv", "1Gi", "a")])
}

fn claimed(volume: Json) -> Json {
    volume.with(json!({"spec": {"claimRef": {"namespace": "default", "name": "data", "uid": "uid-data"}}}))
}

/// A pod on `a` whose claim `data` has been sent to be bound to `pv`, or else provisioned.
fn waiting(is_static: bool) -> (Binder, Attempt) {
    let mut harness =
        if is_static { one_volume(NO_PROVISIONER) } else { cluster(&[class("csi"), claim("data", "1Gi")]) };
    let attempt = reserve(&mut harness, &pod("web", &["data"]));
    writes(&mut harness, &attempt);
    (harness, attempt)
}

#[test]
fn with_nothing_to_bind_nothing_is_stored_or_written() {
    for claims in [&[][..], &["data"]] {
        let mut harness = cluster(&[bound("data", "pv"), volume("pv", "1Gi")]);
        let attempt = reserve(&mut harness, &pod("web", claims));
        assert_eq!(harness.run(&attempt, Hook::PreBind, "a"), Status::SUCCESS);
        assert_eq!((harness.take_requests().len(), stored(&mut harness)), (0, 0));
    }
}

#[test]
fn the_smallest_volume_is_claimed_and_the_rest_provisioned_each_once() {
    let volumes = [volume("large", "3Gi"), local("snug", "2Gi", "a"), local("far", "1Gi", "b")];
    let mut harness = cluster(&[&volumes[..], &[class("csi"), claim("data", "1Gi"), claim("big", "9Gi")]].concat());
    let attempt = reserve(&mut harness, &pod("web", &["big", "data", "big", "data"]));
    let expected = json!([
        {"path": "/api/v1/persistentvolumes/snug", "patch": {
            "metadata": {"resourceVersion": "5", "annotations": {"pv.kubernetes.io/bound-by-controller": "yes"}},
            "spec": {"claimRef": {"apiVersion": "v1", "kind": "PersistentVolumeClaim", "namespace": "default",
                                  "name": "data", "uid": "uid-data", "resourceVersion": "7"}}}},
        {"path": "/api/v1/namespaces/default/persistentvolumeclaims/big", "patch": {
            "metadata": {"resourceVersion": "7", "annotations": {SELECTED_NODE: "a"}}}},
    ]);
    assert_eq!(writes(&mut harness, &attempt), expected);
}

#[test]
fn a_binding_that_the_user_made_is_not_marked_as_the_controllers() {
    let reserved = claimed(volume("pv", "1Gi")).with(json!({"spec": {"claimRef": {"uid": null}}}));
    let mut harness = cluster(&[class("csi"), claim("data", "1Gi"), reserved]);
    let attempt = reserve(&mut harness, &pod("web", &["data"]));
    let patch = &writes(&mut harness, &attempt)[0]["patch"];
    assert_eq!(patch["metadata"], json!({"resourceVersion": "5"}));
    assert_eq!(patch["spec"]["claimRef"]["uid"], "uid-data");
}

#[test]
fn what_an_earlier_attempt_wrote_is_only_waited_for() {
    for objects in [
        [claim("data", "1Gi"), claimed(volume("pv", "1Gi"))],
        [selected("a", claim("data", "1Gi")), volume("pv", "1Gi")],
    ] {
        let mut harness = cluster(&[&objects[..], &[class("csi")]].concat());
        let attempt = reserve(&mut harness, &pod("web", &["data"]));
        assert_eq!(writes(&mut harness, &attempt), json!([]));
        harness.apply(&selected("a", bound("data", "pv")));
        assert_eq!(harness.run(&attempt, Hook::PreBind, "a"), Status::SUCCESS);
    }
}

#[test]
fn of_two_pods_racing_for_a_volume_the_first_to_reserve_has_it_until_unreserved() {
    let (mut harness, rival) = (one_volume(NO_PROVISIONER), pod("rival", &["rival"]));
    let loser = harness.attempt(&rival);
    assert_eq!(loser.feasible(), ["a"]);
    let winner = reserve(&mut harness, &pod("web", &["data"]));
    assert!(harness.run(&loser, Hook::Reserve, "a").code().is_rejection());
    let _ = harness.run(&loser, Hook::Unreserve, "a");
    assert!(harness.attempt(&rival).feasible().is_empty());

    let _ = harness.run(&winner, Hook::Unreserve, "a");
    assert_eq!(harness.attempt(&rival).feasible(), ["a"]);
    assert_eq!(stored(&mut harness), 0);
}

#[test]
fn pods_that_share_a_claim_follow_the_first_until_all_are_unreserved() {
    for mut harness in [one_volume("csi"), cluster(&[class("csi"), claim("data", "1Gi")])] {
        let attempts = ["first", "second"].map(|name| reserve(&mut harness, &pod(name, &["data"])));
        for attempt in attempts {
            assert_eq!(harness.attempt(&pod("third", &["data"])).feasible(), ["a"]);
            let _ = harness.run(&attempt, Hook::Unreserve, "a");
        }
        assert_eq!(harness.attempt(&pod("third", &["data"])).feasible(), ["a", "b", "c"]);
    }
}

#[test]
fn a_choice_outlives_post_bind_while_the_objects_never_change() {
    for (is_static, claim, expected) in [(true, "rival", ""), (false, "data", "a")] {
        let (mut harness, attempt) = waiting(is_static);
        let _ = harness.run(&attempt, Hook::PostBind, "a");
        assert_eq!(harness.attempt(&pod("next", &[claim])).feasible().concat(), expected);
    }
}

#[test]
fn the_watch_overrules_a_choice() {
    let (mut harness, _) = waiting(true);
    harness.apply(&local("pv", "1Gi", "a").with(json!({"metadata": {"resourceVersion": "9"}})));
    assert_eq!(harness.attempt(&pod("rival", &["rival"])).feasible(), ["a"]);
}

#[test]
fn pre_bind_waits_for_both_objects_and_post_bind_empties_the_store() {
    for is_static in [true, false] {
        let changes = [selected("a", bound("data", "pv")), claimed(local("pv", "1Gi", "a"))];
        for order in [[0, 1], [1, 0]] {
            let (mut harness, attempt) = waiting(is_static);
            for index in order {
                assert_eq!(harness.run(&attempt, Hook::PreBind, "a").code(), Code::Wait);
                harness.apply(&changes[index]);
            }
            assert_eq!(harness.run(&attempt, Hook::PreBind, "a"), Status::SUCCESS);
            assert_eq!((harness.take_requests().len(), stored(&mut harness)), (0, 1));
            let _ = harness.run(&attempt, Hook::PostBind, "a");
            assert_eq!(stored(&mut harness), 0);
        }
    }
}

#[test]
fn pre_bind_fails_once_waiting_cannot_help() {
    let newer = json!({"metadata": {"resourceVersion": "9"}});
    let elsewhere = r#"pv "pv" node affinity doesn't match node "a": no matching NodeSelectorTerms"#;
    let (data, pv) = (claim("data", "1Gi"), local("pv", "1Gi", "a"));
    for (is_static, applied, deleted, reason) in [
        (true, vec![pv.clone().with(newer.clone())], None, r#"ClaimRef got reset for pv "pv""#),
        (true, vec![claimed(local("pv", "1Gi", "b"))], None, elsewhere),
        (true, vec![], Some(pv), r#"failed to check binding: could not find v1.PersistentVolume "pv""#),
        (true, vec![], Some(node("a", json!({}))), r#"failed to get node "a": node "a" not found"#),
        (false, vec![data.clone().with(newer)], None, r#"selectedNode annotation reset for PVC "data""#),
        (false, vec![selected("b", data.clone())], None, r#"provisioning failed for PVC "data""#),
        (false, vec![selected("a", bound("data", "pv")), local("pv", "1Gi", "b")], None, elsewhere),
        (
            false,
            vec![],
            Some(data),
            r#"failed to check provisioning pvc: could not find v1.PersistentVolumeClaim "default/data""#,
        ),
    ] {
        let (mut harness, attempt) = waiting(is_static);
        applied.iter().for_each(|object| harness.apply(object));
        deleted.iter().for_each(|object| harness.delete(object));
        assert_eq!(harness.run(&attempt, Hook::PreBind, "a"), Status::error(format!("binding volumes: {reason}")));
        let _ = harness.run(&attempt, Hook::Unreserve, "a");
        assert_eq!(stored(&mut harness), 0, "{reason}");
    }
}

#[test]
fn the_wait_ends_after_bind_timeout_seconds() {
    for (args, millis) in [(json!({}), 600_000), (json!({"bindTimeoutSeconds": 5}), 5000)] {
        let mut harness = Binder::new(&args).unwrap();
        [node("a", json!({})), class("csi"), claim("data", "1Gi")].iter().for_each(|object| harness.apply(object));
        let attempt = reserve(&mut harness, &pod("web", &["data"]));
        for (now, code) in [(0, Code::Wait), (millis - 1, Code::Wait), (millis, Code::Error)] {
            harness.set_time(now);
            assert_eq!(harness.run(&attempt, Hook::PreBind, "a").code(), code);
        }
    }
}
