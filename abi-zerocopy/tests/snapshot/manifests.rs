//! Reading manifests.

use berth_abi::host::{Document, NodeRecord, PodRecord, Snapshot};
use berth_abi::{Kind, Quantity};
use serde_json::{Value, json};

use crate::patched;

fn named(patch: &Value) -> String {
    patched(&json!({"metadata": {"name": "a"}}), patch).to_string()
}

#[test]
fn an_error_in_a_pod_names_the_field() {
    let memory = |value: Value| json!({"spec": {"containers": [{}, {"resources": {"limits": {"memory": value}}}]}});
    let labels = serde_json::Map::from_iter((0..20_001).map(|n| (n.to_string(), json!(""))));
    for (patch, expected) in [
        (json!({"metadata": {"name": null}}), "metadata.name: it is missing"),
        (memory(json!("1GB")), r#"spec.containers[1].resources.limits.memory: "1GB" is not a quantity"#),
        (memory(json!(-1)), "spec.containers[1].resources.limits.memory: it is negative"),
        (memory(json!(true)), "spec.containers[1].resources.limits.memory: invalid type"),
        (json!({"spec": {"overhead": {"cpu": ""}}}), "spec.overhead.cpu: "),
        (json!({"spec": {"priority": 1_u64 << 40}}), "spec.priority: "),
        (json!({"spec": {"tolerations": [{"operator": "exists"}]}}), "spec.tolerations[0].operator: unknown variant"),
        (
            json!({"spec": {"topologySpreadConstraints": [{}]}}),
            "spec.topologySpreadConstraints[0]: missing field `maxSkew`",
        ),
        (json!({"metadata": {"labels": {"version": 1}}}), "metadata.labels.version: "),
        (json!({"metadata": {"creationTimestamp": "today"}}), "metadata.creationTimestamp: "),
        (json!({"metadata": {"labels": labels}}), "metadata.labels: more than 20000"),
        (json!({"metadata": {"annotations": {"a": "x".repeat(8 << 20)}}}), "the object is larger than 8 MiB"),
    ] {
        let error = PodRecord::parse(&named(&patch)).unwrap_err().to_string();
        assert!(error.starts_with(expected) && !error.contains(" at line "), "{error}");
    }
}

#[test]
fn an_error_in_a_node_names_the_field() {
    for (patch, expected) in [
        (json!({"status": {"allocatable": {"cpu": "four"}}}), r#"status.allocatable.cpu: "four" is not a quantity"#),
        (json!({"spec": {"taints": [{"key": "a", "effect": "Never"}]}}), "spec.taints[0].effect: unknown variant"),
        (json!({"spec": {"unschedulable": "yes"}}), "spec.unschedulable: "),
    ] {
        let error = NodeRecord::parse(&named(&patch)).unwrap_err().to_string();
        assert!(error.starts_with(expected), "{error}");
    }
}

#[test]
fn broken_json_is_an_error() {
    for text in ["", "{", r#"{"metadata": {"name": "a"}} {}"#, &"[".repeat(100_000)] {
        assert!(PodRecord::parse(text).is_err() && Document::parse(text).is_err(), "{text:.40}");
    }
}

#[test]
fn a_document_has_every_field_but_the_managed_ones() {
    let object = json!({
        "metadata": {"name": "a", "managedFields": [1]},
        "spec": {"managedFields": 1, "sizes": ["1Ki", 2, 0.1], "on": true, "huge": u64::MAX},
    });
    let (mut snapshot, kind) = (Snapshot::new().unwrap(), Kind::new("v1", "Thing", "things"));
    snapshot.set_object(kind, "", "a", &Document::parse(&object.to_string()).unwrap()).unwrap();
    let document = snapshot.cluster().objects(kind).get("", "a").unwrap().document();
    assert!(document.path("metadata.managedFields").is_null() && document.path("spec.sizes.3.x").is_null());
    assert_eq!(
        (document.path("spec.managedFields").as_i64(), document.path("spec.on").as_bool()),
        (Some(1), Some(true))
    );
    assert_eq!(document.path("spec.huge").as_f64(), Some(u64::MAX as f64));
    let sizes = document.path("spec.sizes").items().map(|size| size.as_quantity().map(Quantity::millis));
    assert_eq!(Vec::from_iter(sizes), [Some(1_024_000), Some(2000), Some(100)]);
}
