//! What a scheduler may see and send: its kubeconfig, its rights, its rate and its nodes.

use std::net::TcpListener;
use std::path::Path;
use std::process::Command;
use std::time::{Duration, Instant};

use berth_tests::objects::{assert_no_node_overfilled, bound, node, pod};
use berth_tests::{ControlPlane, Shim, Value, dist, json, wait_until};
use tempfile::TempDir;

use crate::proxy::kubeconfig;
use crate::{assert_settles, cached, clear, config, nodes, pods, spawn, wait_cached};

#[track_caller]
fn wait_unready(shim: &Shim, why: &str) {
    wait_until(&format!("/readyz and the log to say {why}"), || {
        let (status, body) = shim.get("/readyz");
        status == 503 && body.contains(why) && shim.log().replace("\\\"", "\"").contains(why)
    });
    assert_eq!(shim.get("/livez").0, 200);
}

#[track_caller]
fn assert_bad_input(kubeconfig: &Path, flags: &[&str], message: &str) {
    let mut command = Command::new(dist("bin/scheduler-shim"));
    let output =
        command.args(["run", "--listen=127.0.0.1:0", "--kubeconfig"]).arg(kubeconfig).args(flags).output().unwrap();
    let log = String::from_utf8_lossy(&output.stderr);
    assert!(output.status.code() == Some(2) && log.contains(message), "{}: {log}", output.status);
}

#[test]
fn a_bad_kubeconfig_is_named_with_exit_status_2() {
    let directory = TempDir::new().unwrap();
    let path = directory.path().join("broken.yaml");
    assert_bad_input(&path, &[], "broken.yaml");
    for text in ["", "clusters: [", "current-context: nowhere", &kubeconfig("not a URL")] {
        std::fs::write(&path, text).unwrap();
        assert_bad_input(&path, &[], "broken.yaml");
    }
}

#[test]
fn an_unreachable_api_server_is_named_in_the_log_and_in_readyz() {
    // It keeps the port, and hangs up on everyone.
    let (directory, listener) = (TempDir::new().unwrap(), TcpListener::bind("127.0.0.1:0").unwrap());
    let (path, address) = (directory.path().join("kubeconfig"), listener.local_addr().unwrap());
    std::thread::spawn(move || listener.incoming().for_each(drop));
    std::fs::write(&path, kubeconfig(&format!("https://{address}"))).unwrap();
    let mut shim = spawn(&path, &berth_tests::config(&[]), &[]);
    wait_unready(&shim, &format!("no reply from the API server at {address}"));
    assert!(shim.stop().success());
}

#[test]
fn rights_rate_and_node_selector_bound_what_a_scheduler_does() {
    let plane = ControlPlane::start();
    a_missing_rule_is_named_until_it_is_added(&plane);
    requests_keep_to_the_rate(&plane);
    node_selectors_split_the_cluster(&plane);
}

fn a_missing_rule_is_named_until_it_is_added(plane: &ControlPlane) {
    let (api, path) = (&plane.api, "/apis/rbac.authorization.k8s.io/v1/clusterroles/system:kube-scheduler");
    let mut rules: Vec<Value> = serde_json::from_value(api.call("GET", path, None)["rules"].take()).unwrap();
    rules.retain(|rule| rule["resources"] != json!(["csinodes"]) && rule["resources"] != json!(["nodes"]));
    let mut grant = |rule: Value| {
        rules.push(rule);
        api.call("PATCH", path, Some(&json!({"rules": rules})));
    };
    grant(json!({"apiGroups": [""], "resources": ["nodes"], "verbs": ["list"]}));
    wait_until("the right to be withdrawn", || !api.may_list("system:kube-scheduler", "storage.k8s.io", "csinodes"));
    api.create(&node("only", 1));
    let mut config = config();
    config["leaderElection"] = json!({"retryPeriod": "250ms", "resourceNamespace": "default"});
    let shim = spawn(&plane.file("scheduler.kubeconfig"), &config, &[]);

    let rule = |group: &str, resource: &str, verbs: &str| {
        format!(r#"{{apiGroups: ["{group}"], resources: ["{resource}"], verbs: [{verbs}]}}"#)
    };
    let (nodes, csi_nodes) =
        (rule("", "nodes", r#""list", "watch""#), rule("storage.k8s.io", "csinodes", r#""list", "watch""#));
    wait_unready(&shim, &rule("coordination.k8s.io", "leases", r#""get", "create", "update""#));
    grant(json!({"apiGroups": ["coordination.k8s.io"], "resources": ["leases"], "verbs": ["get", "create", "update"]}));
    wait_until("the log to name the rule for nodes", || shim.log().replace("\\\"", "\"").contains(&nodes));
    grant(json!({"apiGroups": [""], "resources": ["nodes"], "verbs": ["watch"]}));
    wait_unready(&shim, &csi_nodes);
    let waiting = api.create(&pod("waiting", 1000));
    assert_eq!(api.wait_unschedulable(&waiting, &csi_nodes)["reason"], "SchedulerError");
    grant(json!({"apiGroups": ["storage.k8s.io"], "resources": ["csinodes"], "verbs": ["list", "watch"]}));
    shim.wait_ready();
    assert_settles(api, &shim);
    clear(api, &shim);
}

/// A slow machine only makes this take longer, which passes.
fn requests_keep_to_the_rate(plane: &ControlPlane) {
    let (api, mut config) = (&plane.api, config());
    config["clientConnection"] = json!({"qps": 10, "burst": 5});
    api.create(&node("only", 35));
    let shim = Shim::start("run", &plane.file("kubeconfig"), &config);
    let started = Instant::now();
    api.create_all(&pods("slow", 35));
    wait_until("the pods to be bound", || bound(api) == 35);
    assert!(started.elapsed() >= Duration::from_secs(3), "{:?}", started.elapsed());
    assert_settles(api, &shim);
    clear(api, &shim);
}

fn node_selectors_split_the_cluster(plane: &ControlPlane) {
    let (api, kubeconfig) = (&plane.api, plane.file("kubeconfig"));
    assert_bad_input(&kubeconfig, &["--node-selector=pool in"], "--node-selector: ");
    let leases = api.list("/apis/coordination.k8s.io/v1/namespaces/kube-system/leases");
    assert!(leases.iter().all(|lease| !lease["metadata"]["name"].as_str().unwrap().starts_with("berth")));
    let [east, west] = ["east", "west"].map(|pool| {
        let (mut config, mut nodes, mut pods) = (config(), nodes(pool, 2, 5), pods(pool, 10));
        config["profiles"][0]["schedulerName"] = pool.into();
        config["leaderElection"] = json!({});
        nodes.iter_mut().for_each(|node| node["metadata"]["labels"]["pool"] = pool.into());
        pods.iter_mut().for_each(|pod| pod["spec"]["schedulerName"] = pool.into());
        api.create_all(&[nodes, pods].concat());
        spawn(&kubeconfig, &config, &[&format!("--node-selector=pool={pool}")])
    });
    wait_until("both to bind their pods", || bound(api) == 20);
    for pod in api.pods() {
        let [node, scheduler] = ["nodeName", "schedulerName"].map(|field| pod["spec"][field].as_str().unwrap());
        assert!(node.starts_with(scheduler), "{scheduler} used {node}");
    }
    assert_eq!([&east, &west].map(|shim| cached(shim, "nodes")), [2, 2]);

    // A node that changes pool brings its pods with it.
    let mut extra = pod("extra", 1000);
    extra["spec"]["schedulerName"] = "east".into();
    api.wait_unschedulable(&api.create(&extra), "0/2 nodes are available");
    api.patch(&node("west-0", 5), "", &json!({"metadata": {"labels": {"pool": "east"}}}));
    api.wait_unschedulable(&extra, "0/3 nodes are available: 3 Insufficient cpu");
    wait_cached(&west, "nodes", 1);
    let on_it = api.list("/api/v1/pods?fieldSelector=spec.nodeName%3Dwest-0");
    api.delete(&pod(on_it[0]["metadata"]["name"].as_str().unwrap(), 0));
    assert_eq!(api.wait_bound(&extra), "west-0");
    assert_no_node_overfilled(api);
}
