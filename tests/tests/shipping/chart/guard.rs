//! The guard's webhooks and certificate.

use std::fs;
use std::process::Command;

use berth_tests::objects::{node, pod};
use berth_tests::{Api, ControlPlane, Value, json, run, wait_until};
use sha2::{Digest, Sha256};

use super::helm::{
    NAMESPACE, create_tls_secret, decoded, helm, helm_on, install, installed, items, object, start_plane,
};
use super::kubelet::Pod;

const BINDINGS: &str = "bindings.guard.berth.dev";
const CLAIMS: &str = "claims.guard.berth.dev";
const SCHEDULER_NAME: &str = "scheduler-name.guard.berth.dev";
const OWN: &str = "&fieldManager=berth/berth-system/berth";

fn webhooks(plane: &ControlPlane) -> Vec<Value> {
    let list = |kind| plane.api.list(&format!("/apis/admissionregistration.k8s.io/v1/{kind}webhookconfigurations"));
    let configurations = [list("validating"), list("mutating")].concat();
    configurations.iter().flat_map(|configuration| items(&configuration["webhooks"])).cloned().collect()
}

fn token(key: &str) -> String {
    hex::encode(Sha256::digest(format!("berth-guard:{}", key.trim())))
}

fn assert_webhooks_match(plane: &ControlPlane, secret: &str) {
    let secret = installed(plane, "v1", "Secret", secret)["data"].take();
    let token = token(&decoded(&secret["tls.key"]));
    let webhooks = webhooks(plane);
    assert_eq!(webhooks.len(), 3);
    for (webhook, verb) in webhooks.iter().zip(["review", "review", "scheduler-name"]) {
        assert_eq!(webhook["clientConfig"]["service"]["path"], format!("/guard/{token}/{verb}"));
        assert_eq!(webhook["clientConfig"]["caBundle"], secret["ca.crt"]);
    }
}

/// How often the API server has called a webhook in vain, and gone on without it.
fn failed_calls(api: &Api, webhook: &str) -> u32 {
    let metrics = String::from_utf8(api.raw("GET", "/metrics", &[], b"").unwrap().1).unwrap();
    let series = format!("apiserver_admission_webhook_fail_open_count{{name=\"{webhook}\"");
    let line = metrics.lines().find(|line| line.starts_with(&series));
    line.map_or(0, |line| line.rsplit(' ').next().unwrap().parse().unwrap())
}

/// With no replica running, a call shows as a failure.
fn is_called(api: &Api, webhook: &str, request: impl FnOnce() -> Value) -> bool {
    let before = failed_calls(api, webhook);
    request();
    failed_calls(api, webhook) > before
}

fn create_moved_namespace(api: &Api) {
    let mut namespace = object("v1", "Namespace", None, "moved");
    namespace["metadata"]["labels"] = json!({"berth/scheduler-name": "berth"});
    api.create(&namespace);
}

/// A pod as it would be stored, if it had this scheduler and application name.
fn try_pod(api: &Api, namespace: &str, scheduler: &str, application: &str) -> Value {
    let mut pod = pod("new", 0);
    pod["metadata"] = json!({"name": "new", "labels": {"app.kubernetes.io/name": application}});
    pod["spec"]["schedulerName"] = scheduler.into();
    api.call("POST", &format!("/api/v1/namespaces/{namespace}/pods?dryRun=All"), Some(&pod))
}

/// Creates the node and the pod that [`try_binding`] names.
fn create_unbound_pod(api: &Api) {
    let mut theirs = pod("theirs", 100);
    theirs["spec"]["schedulerName"] = "other".into();
    api.create_all(&[node("node-1", 1), theirs]);
}

fn try_binding(api: &Api, resource: &str, query: &str) -> Value {
    let binding = json!({"metadata": {"name": "theirs"}, "target": {"name": "node-1"}});
    api.call("POST", &format!("/api/v1/namespaces/default/{resource}?dryRun=All{query}"), Some(&binding))
}

#[test]
fn only_other_schedulers_decisions_go_to_the_guard_and_they_pass_while_it_is_down() {
    let plane = start_plane();
    let api = &plane.api;
    create_unbound_pod(api);
    create_moved_namespace(api);
    install(&plane, &json!({}));

    let binding_calls = |resource, query| is_called(api, BINDINGS, || try_binding(api, resource, query));
    wait_until("the webhook to be in force", || binding_calls("pods/theirs/binding", ""));
    assert!(binding_calls("bindings", ""));
    assert!(binding_calls("pods/theirs/binding", "&fieldManager=berth/berth-system/second-release"));
    assert!(!binding_calls("pods/theirs/binding", OWN));

    let mut claim = object("resource.k8s.io/v1", "ResourceClaim", Some("default"), "gpu");
    claim["spec"]["devices"]["requests"] = json!([{"name": "gpu", "exactly": {"deviceClassName": "gpu"}}]);
    api.create(&claim);
    let device = json!({"request": "gpu", "driver": "example.com", "pool": "node-1", "device": "gpu-0"});
    let allocation = json!({"status": {"allocation": {"devices": {"results": [device]}}}});
    let claim_calls = |query, patch| is_called(api, CLAIMS, || api.patch(&claim, &format!("/status?{query}"), patch));
    assert!(!claim_calls(format!("dryRun=All{OWN}"), &allocation));
    assert!(claim_calls(String::new(), &allocation));
    let reservation = json!({"status": {"reservedFor": [{"resource": "pods", "name": "theirs", "uid": "1"}]}});
    assert!(!claim_calls(String::new(), &reservation));

    let pod_calls = |namespace, scheduler, application| {
        is_called(api, SCHEDULER_NAME, || try_pod(api, namespace, scheduler, application))
    };
    wait_until("the webhook to be in force", || pod_calls("moved", "", "web"));
    assert!(!pod_calls("default", "", "web"));
    assert!(!pod_calls("moved", "other", "web"));
    assert!(!pod_calls("moved", "", "berth") && !pod_calls("moved", "", "berth-check"));
}

#[test]
fn the_api_server_reaches_the_guard_through_a_standby() {
    let plane = start_plane();
    let api = &plane.api;
    create_unbound_pod(api);
    create_moved_namespace(api);
    install(&plane, &json!({}));
    wait_until("the webhook to be in force", || is_called(api, BINDINGS, || try_binding(api, "bindings", "")));

    let replica = Pod::new(&plane);
    let (_leader, _standby) = (replica.start(), replica.start_behind_guard_service());
    wait_until("a new pod to name Berth", || try_pod(api, "moved", "", "web")["spec"]["schedulerName"] == "berth");
    wait_until("a binding to be reviewed", || !is_called(api, BINDINGS, || try_binding(api, "bindings", "")));
}

#[test]
fn each_release_keeps_its_own_certificate_and_takes_its_webhooks_away() {
    let plane = start_plane();
    install(&plane, &json!({}));
    let first = webhooks(&plane);
    install(&plane, &json!({"replicas": 3}));
    assert_eq!(webhooks(&plane), first);
    assert_webhooks_match(&plane, "berth-guard");
    let certificate = decoded(&installed(&plane, "v1", "Secret", "berth-guard")["data"]["tls.crt"]);
    fs::write(plane.file("guard.crt"), certificate).unwrap();
    let fifty_years = (50 * 365 * 86_400).to_string();
    run(Command::new("openssl").args(["x509", "-checkend", &fifty_years, "-in"]).arg(plane.file("guard.crt")));

    let awkward_name = format!("2.{}", "x".repeat(51));
    run(&mut helm_on(&plane, &format!("install {awkward_name}"), &json!({})));
    assert_eq!(webhooks(&plane).len(), 6);
    let mut uninstall = Command::new("helm");
    uninstall.env("HOME", plane.file("")).args(["uninstall", &awkward_name, "--namespace", NAMESPACE]);
    run(uninstall.arg("--kubeconfig").arg(plane.file("kubeconfig")));
    assert_eq!(webhooks(&plane), first);

    for values in [json!({"guard": {"enabled": false}}), json!({"mode": "shadow"})] {
        install(&plane, &values);
        assert!(webhooks(&plane).is_empty());
    }
}

#[test]
fn a_users_own_secret_works_with_helm_and_with_rendered_manifests() {
    let plane = start_plane();
    let files = create_tls_secret(&plane);
    install(&plane, &json!({"guard": {"tlsSecret": "tls"}}));
    assert_webhooks_match(&plane, "tls");
    let looked_up = webhooks(&plane);

    let read = |name| fs::read_to_string(files.path().join(name)).unwrap();
    let guard = json!({"tlsSecret": "tls", "token": token(&read("server.key")), "caBundle": read("ca.crt")});
    let render = || run(&mut helm(&plane.file(""), "template berth --no-hooks", &json!({"guard": guard})));
    assert_eq!(render(), render());
    fs::write(plane.file("rendered.yaml"), render()).unwrap();
    install(&plane, &json!({"guard": {"enabled": false}}));
    run(plane.kubectl().args(["apply", "-f"]).arg(plane.file("rendered.yaml")));
    assert_eq!(webhooks(&plane), looked_up);
}
