//! What the conformance transcripts do not reach: the methods that run a few hooks each, and `Cycle::reject`.

use std::time::Duration;

use berth_abi::{Code, Hook, Hooks, Node};

use super::{Harness, Json, NOTE_AUTHOR, json};
use crate::{Cycle, NoConfig, Nodes, Plugin, Status};

/// Acts on the pod's name.
struct ByName;

impl Plugin for ByName {
    type Config = NoConfig;
    type State = ();
    const HOOKS: Hooks =
        Hooks::of_methods(&["pre_enqueue", "pre_filter", "filter", "add_pod", "post_filter", "permit", "pre_bind"]);

    fn new(_: NoConfig) -> Result<Self, String> {
        Ok(Self)
    }

    fn pre_enqueue(&self, cycle: &Cycle) -> Status {
        cycle.leave_note("admitted", b"yes");
        if cycle.pod().name() == "gated" { Status::unresolvable("gated") } else { Status::SUCCESS }
    }

    fn pre_filter(&self, cycle: &Cycle, _: &mut ()) -> Status {
        assert_eq!(cycle.note(NOTE_AUTHOR, "admitted"), None);
        cycle.leave_note("closed", b"b");
        Status::SUCCESS
    }

    fn filter(&self, cycle: &Cycle, _: &(), node: Node) -> Status {
        match (cycle.pod().name(), cycle.note(NOTE_AUTHOR, "closed") == Some(node.name().as_bytes())) {
            ("broken", true) => Status::error("broken"),
            (_, true) => Status::unresolvable("closed"),
            (_, false) => Status::SUCCESS,
        }
    }

    fn add_pod(&self, cycle: &Cycle, _: &mut (), _: crate::Pod, _: Node) -> Status {
        cycle.store_set("dry", b"yes");
        Status::unschedulable("")
    }

    fn post_filter(&self, cycle: &Cycle, _: &mut (), _: Nodes, codes: &[Code]) -> Status {
        Status::unschedulable(format!("{codes:?} {:?}", cycle.store().get("dry")))
    }

    fn permit(&self, cycle: &Cycle, _: &mut (), _: &str) -> Status {
        cycle.cluster().waiting_pods().for_each(|pod| cycle.reject(pod, "replaced"));
        Status::wait(Duration::from_secs(1))
    }

    fn pre_bind(&self, _: &Cycle, _: &mut (), _: &str) -> Status {
        Status::wait(Duration::from_secs(1))
    }
}

fn harness() -> Harness<ByName> {
    let mut harness = Harness::new(&json!({})).unwrap();
    for name in ["a", "b"] {
        harness.apply(&json!({"kind": "Node", "metadata": {"name": name}}));
    }
    harness
}

fn pod(name: &str) -> Json {
    json!({"kind": "Pod", "metadata": {"name": name}})
}

#[test]
fn an_attempt_passes_notes_on_within_its_cycle() {
    assert_eq!(harness().attempt(&pod("web")).feasible(), ["a"]);
}

#[test]
fn pre_enqueue_or_a_failure_on_one_node_stops_the_whole_pod() {
    for (name, status) in [("gated", Status::unresolvable("gated")), ("broken", Status::error("broken"))] {
        let attempt = harness().attempt(&pod(name));
        assert_eq!((attempt.pod_status(), attempt.status("a")), (&status, &status));
    }
}

#[test]
fn single_hooks_are_asked_and_checked_as_in_a_scheduler() {
    let mut harness = harness();
    harness.apply(&pod("other"));
    let attempt = harness.attempt(&pod("web"));
    assert_eq!(harness.dry_run(&attempt, "a", &[&pod("other")], &[]).code(), Code::Error);
    let post_filter = harness.run(&attempt, Hook::PostFilter, "");
    assert_eq!(post_filter.reason(), "[Unschedulable, UnschedulableAndUnresolvable] None");
    assert_eq!(harness.run(&attempt, Hook::PreBind, "a").code(), Code::Error);
}

#[test]
fn a_waiting_pod_is_rejected_by_a_request_or_by_its_timeout() {
    let mut harness = harness();
    let outcomes = harness.schedule(&[pod("first"), pod("second")]);
    assert_eq!([outcomes[0].status.reason(), outcomes[1].status.reason()], ["replaced", "rejected due to timeout"]);
    assert_eq!(harness.cluster().node("a").unwrap().pods().len(), 0);
}
