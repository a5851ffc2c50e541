//! The gap between placing a pod and the agent's next report.

use berth_sdk::Hook;
use xxhash_rust::xxh64::xxh64;

use super::*;

const FINGERPRINT: &str = "nodeTopologyPodsFingerprint";
const SECOND: i64 = 1000;
const HOUR: i64 = 3600 * SECOND;

fn fingerprint<'a>(pods: impl IntoIterator<Item = (&'a str, &'a str)>) -> String {
    let hashes = pods.into_iter().map(|(namespace, name)| xxh64(name.as_bytes(), xxh64(namespace.as_bytes(), 0)));
    let mut hashes = Vec::from_iter(hashes);
    hashes.sort_unstable();
    format!("pfp0v001{:016x}", xxh64(&Vec::from_iter(hashes.into_iter().flat_map(u64::to_le_bytes)), 0))
}

/// A report of two zones with 32 CPUs free, which covers these pods.
fn covering(names: &[&str]) -> Json {
    with(report("pod", &[32, 32]), FINGERPRINT, &fingerprint(names.iter().map(|name| ("default", *name))))
}

/// A pod that was bound so many seconds after the epoch.
fn bound(mut pod: Json, phase: &str, second: i64) -> Json {
    pod["spec"]["nodeName"] = "worker".into();
    pod["status"] = json!({"phase": phase, "startTime": format!("1970-01-01T00:00:{second:02}Z")});
    pod
}

fn place(harness: &mut Harness<Topology>, pod: &Json) {
    let attempt = harness.attempt(pod);
    assert_eq!(attempt.feasible(), ["worker"]);
    assert!(harness.run(&attempt, Hook::Reserve, "worker").is_success());
    harness.apply(&bound(pod.clone(), "Pending", 1));
}

/// The CPUs charged against zones that report 32, found from the largest pod that fits.
fn charged(harness: &mut Harness<Topology>) -> i64 {
    (0..32).find(|less| !harness.attempt(&pod("probe", 32 - less)).feasible().is_empty()).unwrap_or(32)
}

#[test]
fn the_published_example_fingerprint_matches() {
    let pods = [("ns1", "n1"), ("ns1", "n2"), ("ns2", "n1"), ("ns3", "n1"), ("ns3", "n2")];
    let mut report = report("pod", &[32]);
    let mut harness = cluster(json!({}), &report);
    for (namespace, name) in pods {
        let mut pod = bound(pod(name, 1), "Running", 1);
        pod["metadata"]["namespace"] = namespace.into();
        harness.apply(&pod);
    }
    assert_eq!(charged(&mut harness), 5);
    report["metadata"]["annotations"] = json!({"topology.node.k8s.io/fingerprint": "pfp0v001b92008c14168b3a6"});
    harness.apply(&report);
    assert_eq!(charged(&mut harness), 0);
}

#[test]
fn a_burst_is_charged_until_reports_include_it_and_only_those_pods_are_released() {
    let mut harness = cluster(json!({}), &covering(&[]));
    for (name, cpu) in [("a", 1), ("b", 2), ("c", 4), ("d", 8)] {
        harness.set_time(cpu * SECOND);
        place(&mut harness, &pod(name, cpu));
    }
    harness.set_time(HOUR);
    assert_eq!(charged(&mut harness), 15);
    for (names, left) in [(&["b", "d"][..], 5), (&["a", "b", "d"], 4), (&["a", "b", "c", "d"], 0)] {
        harness.apply(&covering(names));
        assert_eq!(charged(&mut harness), left, "{names:?}");
    }
}

#[test]
fn after_a_restart_any_subset_of_the_newest_pods_is_found() {
    let names = ["a", "b", "c", "d", "e"];
    for subset in 0..32 {
        let old = Vec::from_iter((0..20).map(|index| format!("old-{index}")));
        let included = (0..5).filter(|bit| subset >> bit & 1 == 1).map(|bit| names[bit]);
        let mut harness =
            cluster(json!({}), &covering(&Vec::from_iter(included.chain(old.iter().map(|name| &**name)))));
        harness.set_time(HOUR);
        old.iter().for_each(|name| harness.apply(&bound(pod(name, 1), "Running", 1)));
        for (bit, name) in names.iter().enumerate() {
            harness.apply(&bound(pod(name, 1 << bit), "Running", 2));
        }
        assert_eq!(charged(&mut harness), 31 - subset);
    }
}

#[test]
fn large_sets_are_found_by_phase_and_by_order_of_placement() {
    let names = Vec::from_iter((1..=48).map(|index| format!("pod-{index}")));
    let phase = |index: usize| ["Pending", "Running", "Succeeded"][index % 3];
    let sets: [fn(&usize) -> bool; 4] = [|at| at % 3 == 1, |at| at % 3 != 0, |at| at % 3 != 2, |at| *at < 24];
    for (includes, left) in sets.into_iter().zip([16, 16, 0, 16]) {
        let included = Vec::from_iter((0..48).filter(includes).map(|at| &*names[at]));
        let mut harness = cluster(json!({}), &covering(&included));
        for (at, name) in names.iter().enumerate() {
            harness.apply(&bound(pod(name, 1), phase(at), at as i64 + 1));
        }
        assert_eq!(charged(&mut harness), left);
    }
}

#[test]
fn a_report_that_still_lists_a_deleted_pod_matches() {
    let mut harness = cluster(json!({}), &covering(&[]));
    for (name, cpu) in [("gone", 1), ("kept", 2), ("new", 4)] {
        place(&mut harness, &pod(name, cpu));
    }
    harness.delete(&pod("gone", 1));
    assert_eq!(charged(&mut harness), 6);
    harness.apply(&covering(&["gone", "kept"]));
    assert_eq!(charged(&mut harness), 4);
    harness.delete(&pod("kept", 2));
    harness.set_time(HOUR);
    assert_eq!(charged(&mut harness), 4);
}

#[test]
fn a_report_that_cannot_be_matched_keeps_what_was_shown_and_falls_back_on_the_clock() {
    let mut harness = cluster(json!({}), &covering(&["a"]));
    harness.set_time(SECOND);
    harness.apply(&bound(pod("a", 1), "Running", 1));
    place(&mut harness, &pod("b", 2));
    harness.apply(&covering(&["a", "stranger"]));
    assert_eq!(charged(&mut harness), 2);
    harness.set_time(HOUR);
    assert_eq!(charged(&mut harness), 0);
}

#[test]
fn a_pod_is_not_taken_for_an_earlier_one_of_its_name() {
    let mut web = pod("web-0", 4);
    web["metadata"]["uid"] = "second".into();
    for knew_the_first in [true, false] {
        let mut harness = cluster(json!({}), &covering(&["web-0"]));
        if knew_the_first {
            harness.apply(&bound(pod("web-0", 1), "Running", 1));
            assert_eq!(charged(&mut harness), 0);
            harness.delete(&web);
        }
        place(&mut harness, &web);
        assert_eq!(charged(&mut harness), 4);
        let mut next = covering(&["web-0"]);
        next["zones"][0]["resources"][0]["available"] = 28.into();
        harness.apply(&next);
        assert_eq!(charged(&mut harness), 0);
    }
}

#[test]
fn a_pod_replaced_by_one_of_its_size_is_noticed() {
    let mut harness = cluster(json!({}), &covering(&["a"]));
    harness.apply(&bound(pod("a", 4), "Running", 1));
    assert_eq!(charged(&mut harness), 0);
    harness.delete(&pod("a", 4));
    harness.apply(&bound(pod("b", 4), "Running", 2));
    assert_eq!(charged(&mut harness), 4);
}

#[test]
fn an_agent_that_reports_exclusive_pods_is_not_awaited_for_others() {
    let report = with(covering(&["a"]), "nodeTopologyPodsFingerprintMethod", "with-exclusive-resources");
    let mut harness = cluster(json!({}), &report);
    for pod in [pod("a", 1), pod("b", 2), burstable("c", 4)] {
        harness.apply(&bound(pod, "Running", 1));
    }
    assert_eq!(charged(&mut harness), 2);
}

#[test]
fn without_a_fingerprint_a_charge_expires_and_the_pod_is_retried_then() {
    let mut harness = cluster(json!({"chargeTimeoutSeconds": 30}), &report("pod", &[32]));
    harness.apply(&bound(pod("a", 1), "Running", 10));
    harness.set_time(15 * SECOND);
    assert_eq!(charged(&mut harness), 1);
    assert_eq!(harness.take_requests(), [["RetryAfter", "25000"]]);
    harness.set_time(40 * SECOND);
    assert_eq!(charged(&mut harness), 0);
}

#[test]
fn a_pod_placed_at_an_unknown_time_is_charged_until_it_runs() {
    let mut harness = cluster(json!({}), &report("pod", &[32]));
    harness.set_time(HOUR);
    for (phase, expected) in [("Pending", 1), ("Running", 0)] {
        harness.apply(&bound(pod("a", 1), phase, 0));
        assert_eq!(charged(&mut harness), expected);
    }
}

#[test]
fn an_unbound_pod_is_charged_until_it_is_unreserved() {
    let mut harness = cluster(json!({}), &report("pod", &[32]));
    harness.set_time(SECOND);
    let attempt = harness.attempt(&pod("a", 4));
    assert!(harness.run(&attempt, Hook::Reserve, "worker").is_success());
    harness.set_time(HOUR);
    assert_eq!(charged(&mut harness), 4);
    assert!(harness.run(&attempt, Hook::Unreserve, "worker").is_success());
    assert_eq!(charged(&mut harness), 0);
}

#[test]
fn charging_can_be_turned_off() {
    let mut harness = cluster(json!({"chargePlacedPods": false}), &covering(&[]));
    place(&mut harness, &pod("a", 4));
    assert_eq!(charged(&mut harness), 0);
}

#[test]
fn a_dry_run_frees_charges_adds_nominated_pods_and_leaves_no_trace() {
    let mut harness = cluster(json!({}), &covering(&["shown"]));
    let [shown, fresh] = ["shown", "fresh"].map(|name| bound(pod(name, 4), "Running", 1));
    let nominated = pod("nominated", 4);
    [&shown, &fresh, &nominated].into_iter().for_each(|pod| harness.apply(pod));
    let attempt = harness.attempt(&pod("web", 32));
    assert!(harness.dry_run(&attempt, "worker", &[], &[&fresh]).is_success());
    assert!(!harness.dry_run(&attempt, "worker", &[], &[&shown]).is_success());
    assert!(!harness.dry_run(&attempt, "worker", &[&nominated], &[&fresh]).is_success());
    assert_eq!(charged(&mut harness), 4);
}

#[test]
fn what_was_shown_is_forgotten_with_the_node() {
    let mut harness = cluster(json!({}), &covering(&["a"]));
    harness.apply(&bound(pod("a", 1), "Running", 1));
    assert_eq!(charged(&mut harness), 0);
    harness.apply(&covering(&["stranger"]));
    harness.delete(&node("worker"));
    harness.attempt(&pod("probe", 1));
    harness.apply(&node("worker"));
    assert_eq!(charged(&mut harness), 1);
}
