//! Roles that ask for different levels, and slices.

use berth_tests::objects::pod;
use berth_tests::{Value, json};

use super::objects::*;
use crate::support::*;

const SLICE_LEVEL: &str = "kueue.x-k8s.io/podset-slice-required-topology";
const SLICE_SIZE: &str = "kueue.x-k8s.io/podset-slice-size";
const LAYERS: &str = "kueue.x-k8s.io/podset-slice-required-topology-constraints";

fn simulate(objects: &[Vec<Value>]) -> Simulation {
    Simulation::new(&gang_config(), &objects.concat())
}

fn annotated(annotations: Value, objects: Vec<Value>) -> Vec<Value> {
    each_pod(objects, |pod| set(pod, "metadata.annotations", annotations.clone()))
}

fn in_pairs(size: usize) -> Vec<Value> {
    annotated(json!({SLICE_LEVEL: "rack", SLICE_SIZE: "2"}), gang("job", &vec![1; size]))
}

/// Each member's rack, in the order of their names.
fn racks<const N: usize>(run: &Simulation) -> [String; N] {
    std::array::from_fn(|at| run.node(&format!("job-{at}")).trim_end_matches(char::is_numeric).into())
}

#[test]
fn each_slice_has_one_rack() {
    let nodes = [rack("aa", 1, 1), rack("ab", 3, 1), rack("ba", 4, 1)].concat();
    assert_eq!(racks(&simulate(&[nodes.clone(), in_pairs(6)])), ["ab", "ab", "ba", "ba", "ba", "ba"]);
    let run = simulate(&[nodes, in_pairs(8)]);
    assert_eq!(run.placed("job"), 0);
    run.assert_refused("job-0", "the slice of job-6");
}

#[test]
fn slices_lie_within_their_roles_domain_and_go_by_index() {
    let nodes = [rack("aa", 2, 1), rack("ab", 1, 1), rack("ac", 1, 1), rack("ba", 2, 1), rack("bb", 3, 1)].concat();
    let mut job = annotated(json!({REQUIRED: "block", SLICE_LEVEL: "rack", SLICE_SIZE: "2"}), gang("job", &[1; 4]));
    for (member, index) in job[1..].iter_mut().zip(["0", "2", "1", "3"]) {
        member["metadata"]["labels"]["batch.kubernetes.io/job-completion-index"] = index.into();
    }
    assert_eq!(racks(&simulate(&[nodes, job])), ["ba", "bb", "ba", "bb"]);
}

#[test]
fn slices_have_slices() {
    let layers = json!([{"topology": "block", "size": 4}, {"topology": "rack", "size": 2}]).to_string();
    let job = annotated(json!({LAYERS: layers}), gang("job", &[1; 4]));
    let nodes = [rack("aa", 3, 1), rack("ab", 1, 1), rack("ba", 2, 1), rack("bb", 3, 1)].concat();
    assert_eq!(racks(&simulate(&[nodes, job])), ["ba", "ba", "bb", "bb"]);
}

#[test]
fn a_replacement_joins_its_slice() {
    let mut job = in_pairs(4);
    for (position, node) in [(1, "aa1"), (2, "aa2"), (3, "ba1")] {
        job[position] = on(node, job[position].take());
    }
    assert_eq!(racks_of(&simulate(&[rack("aa", 3, 1), rack("ba", 9, 1), job]), "job"), ["ba"]);
}

#[test]
fn a_slice_preempts_only_if_no_rack_has_room_for_it() {
    let residents = ["aa1", "aa2", "ab1"].map(|node| on(node, pod(&format!("low-{node}"), 1000))).to_vec();
    let run = simulate(&[rack("aa", 2, 1), rack("ab", 2, 1), rack("ba", 2, 1), residents, urgent(in_pairs(4))]);
    let racks = racks(&run);
    assert!(racks == ["ba", "ba", "ab", "ab"] || racks == ["ab", "ab", "ba", "ba"], "{racks:?}");
    assert_eq!(run.victims(), ["low-ab1"]);
}

#[test]
fn roles_may_ask_for_different_levels() {
    let mut pods = members("job", &[1; 5]);
    let spread = annotated(json!({REQUIRED: "block"}), pods.split_off(2));
    let job = [vec![group("job", 5)], in_one_rack(REQUIRED, pods), spread].concat();
    let nodes = [rack("aa", 2, 1), rack("ab", 1, 1), rack("ba", 1, 1), rack("bb", 1, 1), rack("bc", 2, 1)].concat();
    let racks: [String; 5] = racks(&simulate(&[nodes, job]));
    assert!(racks[0] == racks[1] && racks[2..].iter().all(|rack| rack[..1] == racks[2][..1]), "{racks:?}");
}

#[test]
fn an_annotation_that_is_not_understood_holds_the_gang_with_the_reason() {
    for (annotations, reason) in [
        (json!({"kueue.x-k8s.io/podset-future-topology": "rack"}), "podset-future-topology, which Berth does not know"),
        (json!({SLICE_LEVEL: "rack"}), "lacks kueue.x-k8s.io/podset-slice-size"),
        (json!({SLICE_SIZE: "2"}), "lacks kueue.x-k8s.io/podset-slice-required-topology"),
        (json!({SLICE_LEVEL: "rack", SLICE_SIZE: "0"}), "not a whole number above 0"),
        (json!({SLICE_LEVEL: "row", SLICE_SIZE: "2"}), "\"row\", which is not among"),
        (json!({LAYERS: "rack"}), "is not valid"),
        (json!({LAYERS: r#"[{"topology": "block", "size": 3}, {"topology": "rack", "size": 2}]"#}), "does not divide"),
        (json!({LAYERS: r#"[{"topology": "rack", "size": 2}, {"topology": "block", "size": 1}]"#}), "no narrower"),
    ] {
        simulate(&[rack("aa", 2, 4), annotated(annotations, gang("job", &[1, 1]))]).assert_refused("job-0", reason);
    }
}
