//! Replicas share the answers of real guests, except under `--explain`.

use berth_tests::objects::node;
use berth_tests::precompile;

use crate::*;

fn cluster() -> Vec<Value> {
    let mut objects = Vec::new();
    for number in 0..60_u32 {
        let mut node = node(&format!("node-{number}"), 4 + number % 5);
        node["metadata"]["labels"]["topology.kubernetes.io/zone"] = format!("zone-{}", number % 3).into();
        node["status"]["images"] = json!([{"names": [format!("app-{}:1", number % 7)], "sizeBytes": 900 << 20}]);
        objects.push(node);
    }
    for app in 0..4 {
        let labels = json!({"app": format!("app-{app}")});
        let requests = json!({"cpu": format!("{}m", 500 + app * 400)});
        let container = json!({"name": "app", "image": format!("app-{app}:1"), "resources": {"requests": requests}});
        let template = json!({"metadata": {"labels": labels}, "spec": {"containers": [container]}});
        objects.push(json!({
            "apiVersion": "apps/v1",
            "kind": "Deployment",
            "metadata": {"name": format!("app-{app}")},
            "spec": {"replicas": 90, "selector": {"matchLabels": labels}, "template": template},
        }));
    }
    objects
}

#[test]
fn replicas_go_where_they_would_if_every_node_were_asked() {
    let mut desk = Desk::new().with_objects("cluster.json", &cluster());
    for name in ["node-number.wasm", "image-locality.wasm", "topology.wasm"] {
        let plugin = dist(&format!("plugins/{name}"));
        precompile(&plugin);
        desk = desk.with(name, fs::read(plugin).unwrap());
    }
    let signing = "cluster.json --plugin node-number.wasm --plugin image-locality.wasm";
    let with_a_silent_one = format!("{signing} --plugin topology.wasm");
    for args in [signing, &with_a_silent_one] {
        let placed = desk.placed(args);
        assert_eq!(placed, desk.placed(&format!("{args} --explain")));
        assert!(placed.contains("=node-") && placed.contains("=-"), "{placed}");
    }
}
