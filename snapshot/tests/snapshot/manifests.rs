//! Reading manifests.

use berth_abi::{Kind, Quantity};
use berth_objects::{Document, NodeRecord, PodRecord};
use berth_snapshot::Snapshot;
use serde_json::{Value, json};

use crate::patched;

fn named(patch: &Value) -> String {
    patched(&json!({"metadata": {"name": "a"}}), patch).to_string()
}

#[test]
fn an_error_in_a_pod_names_the_field() {
    let memory = |value: Value| json!({"spec": {"containers": [{}, {"resources": {"limits": {"memory": value}}}]}});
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

#[test]
fn a_pod_in_a_scheduling_group_is_unsupported() {
    let unsupported = |spec: Value| PodRecord::parse(&named(&json!({"spec": spec}))).unwrap().unsupported;
    for field in ["schedulingGroup", "workloadRef"] {
        let reason = unsupported(json!({field: {"name": "group"}}));
        assert_eq!(reason, Some(format!("Berth does not support spec.{field}")));
    }
    assert_eq!(unsupported(json!({})), None);
}

fn many(count: usize, item: impl Fn(String) -> Value) -> Value {
    (0..count).map(|number| item(format!("n{number}"))).collect()
}

fn many_labels() -> Value {
    Value::from_iter((0..20_001).map(|number| (number.to_string(), "")))
}

#[test]
fn whatever_the_api_server_accepts_in_a_bound_pod_it_counts() {
    let app = json!({"name": "app", "resources": {"requests": {"cpu": "3"}}, "ports": [{"hostPort": 80}]});
    let base = json!({"metadata": {"name": "a"}, "spec": {"nodeName": "n", "containers": [app]}});
    let anti_affinity = |terms: Value| json!({"spec": {"affinity": {"podAntiAffinity": {"requiredDuringSchedulingIgnoredDuringExecution": terms}}}});
    let values = json!({"matchExpressions": [{"key": "k", "operator": "In", "values": many(20_001, Value::from)}]});
    let rbd = json!({"image": "x".repeat(500_000), "monitors": many(50_000, Value::from)});
    let negative =
        json!({"name": "app", "resources": {"requests": {"cpu": "-1"}}, "allocatedResources": {"cpu": "-1"}});
    for patch in [
        json!({"metadata": {"labels": many_labels()}}),
        json!({"spec": {"initContainers": many(20_001, |name| json!({"name": name}))}}),
        json!({"spec": {"tolerations": many(20_001, |key| json!({"key": key}))}}),
        json!({"spec": {"volumes": many(20_001, |name| json!({"persistentVolumeClaim": {"claimName": name}}))}}),
        json!({"spec": {"volumes": [{"rbd": rbd}]}}),
        anti_affinity(many(20_001, |key| json!({"topologyKey": key}))),
        anti_affinity(json!([{"topologyKey": "zone", "labelSelector": values}])),
        json!({"spec": {"schedulerName": "<".repeat(1_500_000)}}),
        json!({"spec": {"overhead": {"memory": "1e4294967296"}}}),
        json!({"status": {"phase": "Hibernating", "qosClass": "Gold"}}),
        json!({"status": {"containerStatuses": [negative]}}),
        json!({"status": {"startTime": "9999-12-31T23:59:59Z"}}),
        json!({"status": {"conditions": [{"type": "Ready", "lastTransitionTime": "10000-01-01T09:59:59Z"}]}}),
    ] {
        // As the API server sends it.
        let json = patched(&base, &patch).to_string().replace('<', "\\u003c");
        let record = PodRecord::parse(&json).unwrap_or_else(|error| panic!("{error}"));
        let mut snapshot = Snapshot::new().unwrap();
        let id = snapshot.add_pod(&record).unwrap();
        let node = snapshot.cluster().pod_at(id).node().unwrap();
        assert_eq!((node.name(), node.requested().cpu_millis, node.has_host_ports()), ("n", 3000, true), "{json:.300}");
    }
}

#[test]
fn long_names_of_rbd_images_are_still_told_apart() {
    let disk_id = |last: &str| {
        let rbd = json!({"image": "x".repeat(200) + last, "monitors": ["m"]});
        let mut snapshot = Snapshot::new().unwrap();
        let pod = PodRecord::parse(&named(&json!({"spec": {"volumes": [{"rbd": rbd}]}}))).unwrap();
        let id = snapshot.add_pod(&pod).unwrap();
        snapshot.cluster().pod_at(id).disks()[0].id().to_owned()
    };
    assert_eq!(disk_id("a"), disk_id("a"));
    assert_ne!(disk_id("a"), disk_id("b"));
}

#[test]
fn a_node_may_have_any_number_of_labels_and_images() {
    let images = json!([{"names": many(20_001, Value::from)}]);
    let manifest = named(&json!({"metadata": {"labels": many_labels()}, "status": {"images": images}}));
    let mut snapshot = Snapshot::new().unwrap();
    snapshot.set_node(&NodeRecord::parse(&manifest).unwrap()).unwrap();
    let node = snapshot.cluster().node("a").unwrap();
    assert_eq!((node.labels().iter().len(), node.images().len()), (20_001, 20_001));
}
