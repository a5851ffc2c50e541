//! Trying Berth without trusting it: `simulate`, `explain` and the shadow, against a real control plane.

mod controllers;
mod explain;
mod history;
mod limits;
mod live;
mod shadow;

use std::fs;
use std::path::PathBuf;
use std::process::Command;

use berth_tests::objects::node;
use berth_tests::{ControlPlane, Value, dist, json, repository, run, wait_until};

const READER: &str = "system:serviceaccount:default:reader";
const ZONE: &str = "topology.kubernetes.io/zone";

/// Nodes in three zones.
fn nodes(count: usize, cpus: u32) -> Vec<Value> {
    let zoned = |number| {
        let mut node = node(&format!("node-{number}"), cpus);
        node["metadata"]["labels"][ZONE] = format!("zone-{}", number % 3).into();
        node
    };
    (0..count).map(zoned).collect()
}

/// A kubeconfig for [`READER`], who may do only this with every kind.
fn reader(plane: &ControlPlane, verbs: &[&str]) -> PathBuf {
    let (api, group) = (&plane.api, "rbac.authorization.k8s.io/v1");
    let account = json!({"name": "reader", "namespace": "default"});
    api.create(&json!({"apiVersion": "v1", "kind": "ServiceAccount", "metadata": account}));
    api.create(&json!({
        "apiVersion": group, "kind": "ClusterRole", "metadata": {"name": "reader"},
        "rules": [{"apiGroups": ["*"], "resources": ["*"], "verbs": verbs}],
    }));
    api.create(&json!({
        "apiVersion": group, "kind": "ClusterRoleBinding", "metadata": {"name": "reader"},
        "roleRef": {"kind": "ClusterRole", "name": "reader"}, "subjects": [{"kind": "User", "name": READER}],
    }));
    wait_until("the role to take effect", || api.may_list(READER, "", "nodes"));
    let reply = api.call("POST", "/api/v1/namespaces/default/serviceaccounts/reader/token", Some(&json!({"spec": {}})));
    let admin = fs::read_to_string(plane.file("kubeconfig")).unwrap();
    let path = plane.file("reader.kubeconfig");
    fs::write(&path, admin.replace(&api.token, reply["status"]["token"].as_str().unwrap())).unwrap();
    path
}

/// Runs `scheduler-shim` in the control plane's directory.
fn shim(plane: &ControlPlane, args: &str) -> String {
    let mut command = Command::new(dist("bin/scheduler-shim"));
    run(command.current_dir(plane.file("")).env("BERTH_CACHE_DIR", repository("dist/test-cache")).args(args.split(' ')))
}

fn shim_json(plane: &ControlPlane, args: &str) -> Value {
    serde_json::from_str(&shim(plane, &format!("{args} -o json"))).unwrap()
}

fn write_objects(plane: &ControlPlane, name: &str, objects: &[Value]) {
    fs::write(plane.file(name), json!({"apiVersion": "v1", "kind": "List", "items": objects}).to_string()).unwrap();
}

/// Required affinity or anti-affinity to the pods of an app.
fn term(app: &str, topology: &str) -> Value {
    let term = json!({"topologyKey": topology, "labelSelector": {"matchLabels": {"app": app}}});
    json!({"requiredDuringSchedulingIgnoredDuringExecution": [term]})
}

fn spread_over_zones(app: &str) -> Value {
    let selector = json!({"matchLabels": {"app": app}});
    json!([{"maxSkew": 1, "topologyKey": ZONE, "whenUnsatisfiable": "DoNotSchedule", "labelSelector": selector}])
}
