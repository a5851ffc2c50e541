use berth_sdk::testing::{Harness, Json, json};

fn object(kind: &str, name: &str, labels: Json) -> Json {
    json!({"kind": kind, "metadata": {"name": name, "labels": labels}})
}

#[test]
fn a_labelled_pod_fits_only_the_nodes_with_that_label() {
    let mut harness = Harness::<super::SameLabel>::new(&json!({"label": "pool"})).unwrap();
    harness.apply(&object("Node", "a", json!({"pool": "web"})));
    harness.apply(&object("Node", "b", json!({"pool": "data"})));

    let labelled = harness.attempt(&object("Pod", "report", json!({"pool": "data"})));
    assert_eq!(labelled.feasible(), ["b"]);
    let unlabelled = harness.attempt(&object("Pod", "tool", json!({})));
    assert_eq!(unlabelled.feasible(), ["a", "b"]);
}
