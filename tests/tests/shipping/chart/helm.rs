//! Installing the chart, and reading what it installed.

use std::fs;
use std::path::Path;
use std::process::Command;

use base64::prelude::{BASE64_STANDARD, Engine};
use berth_tests::{ControlPlane, Value, certificates, dist, json, repository, run};
use tempfile::TempDir;

pub const NAMESPACE: &str = "berth-system";

/// `helm VERB... CHART`, with these values and nothing of the user's own.
pub fn helm(home: &Path, verb: &str, values: &Value) -> Command {
    helm_with_chart(home, verb, "deploy/chart", values)
}

fn helm_with_chart(home: &Path, verb: &str, chart: &str, values: &Value) -> Command {
    fs::write(home.join("values.json"), values.to_string()).unwrap();
    let mut command = Command::new("helm");
    command.env_clear().env("PATH", std::env::var_os("PATH").unwrap()).env("HOME", home).current_dir(home);
    command.args(verb.split(' ')).arg(repository(chart));
    command.args(["--values=values.json", "--namespace", NAMESPACE]);
    command
}

pub fn items(list: &Value) -> impl Iterator<Item = &Value> {
    list.as_array().into_iter().flatten()
}

pub fn text(value: &Value) -> &str {
    value.as_str().unwrap()
}

pub fn object(api_version: &str, kind: &str, namespace: Option<&str>, name: &str) -> Value {
    json!({"apiVersion": api_version, "kind": kind, "metadata": {"name": name, "namespace": namespace}})
}

pub fn installed(plane: &ControlPlane, api_version: &str, kind: &str, name: &str) -> Value {
    plane.api.get(&object(api_version, kind, Some(NAMESPACE), name))
}

pub fn values() -> Value {
    json!({"plugins": [
        {"name": "gang", "reads": ["podgroups.scheduling.x-k8s.io"]},
        {"name": "digits", "configMap": "digits", "weight": 5},
    ]})
}

/// As [`helm`], on the control plane.
pub fn helm_on(plane: &ControlPlane, verb: &str, values: &Value) -> Command {
    let mut command = helm(&plane.file(""), verb, values);
    command.env("KUBECONFIG", plane.file("kubeconfig"));
    command
}

/// Installs or upgrades without hooks, since nothing would run their pods.
pub fn install(plane: &ControlPlane, values: &Value) {
    run(&mut helm_on(plane, "upgrade --install --no-hooks berth", values));
}

pub fn install_last_release(plane: &ControlPlane, values: &Value) {
    let chart = "tests/fixtures/release-c29680d/chart.tar.gz";
    run(helm_with_chart(&plane.file(""), "install berth", chart, values).env("KUBECONFIG", plane.file("kubeconfig")));
}

/// The `spec` of the Deployment's pods.
pub fn replica_spec(plane: &ControlPlane) -> Value {
    installed(plane, "apps/v1", "Deployment", "berth")["spec"]["template"]["spec"].take()
}

/// Creates the Secret `tls`, and gives the directory with its certificates and a client's.
pub fn create_tls_secret(plane: &ControlPlane) -> TempDir {
    let directory = TempDir::new().unwrap();
    certificates(directory.path());
    let mut secret = object("v1", "Secret", Some(NAMESPACE), "tls");
    for (key, file) in [("tls.crt", "server.crt"), ("tls.key", "server.key"), ("ca.crt", "ca.crt")] {
        secret["data"][key] = BASE64_STANDARD.encode(fs::read(directory.path().join(file)).unwrap()).into();
    }
    plane.api.create(&secret);
    directory
}

/// A field that Kubernetes keeps in base64, as text.
pub fn decoded(field: &Value) -> String {
    String::from_utf8(BASE64_STANDARD.decode(text(field)).unwrap()).unwrap()
}

/// The API server accepts a pod from the Deployment's template at the `restricted` level.
pub fn assert_pod_is_admitted(plane: &ControlPlane) {
    let mut pod = installed(plane, "apps/v1", "Deployment", "berth")["spec"]["template"].take();
    pod["metadata"]["name"] = "berth".into();
    plane.api.call("POST", &format!("/api/v1/namespaces/{NAMESPACE}/pods?dryRun=All"), Some(&pod));
    assert_eq!(pod["spec"]["containers"][0]["securityContext"]["readOnlyRootFilesystem"], true);
}

/// A request is a verb and a resource, as `kubectl auth can-i` takes them.
pub fn is_allowed(plane: &ControlPlane, request: &str) -> bool {
    let mut command = plane.kubectl();
    command.args(["auth", "can-i", "--namespace", NAMESPACE]).args(request.split(' '));
    let answer = command.arg(format!("--as=system:serviceaccount:{NAMESPACE}:berth")).output().unwrap();
    match String::from_utf8_lossy(&answer.stdout).as_ref() {
        "yes\n" => true,
        "no\n" => false,
        other => panic!("{request}: {other}"),
    }
}

pub fn account_token(plane: &ControlPlane, account: &str) -> String {
    let path = format!("/api/v1/namespaces/{NAMESPACE}/serviceaccounts/{account}/token");
    text(&plane.api.call("POST", &path, Some(&json!({"spec": {}})))["status"]["token"]).into()
}

/// A control plane with the release's namespace, which admits only `restricted` pods.
pub fn start_plane() -> ControlPlane {
    start_plane_with(&[])
}

/// As [`start_plane`], with further flags for the API server. Services get loopback addresses, where a test can listen.
pub fn start_plane_with(flags: &[&str]) -> ControlPlane {
    let services = format!("--service-cluster-ip-range=127.{}.{}.0/24", fastrand::u8(1..128), fastrand::u8(..));
    let plane = ControlPlane::start_with(&[&[services.as_str()], flags].concat());
    let mut namespace = object("v1", "Namespace", None, NAMESPACE);
    namespace["metadata"]["labels"] = json!({"pod-security.kubernetes.io/enforce": "restricted"});
    plane.api.create(&namespace);
    plane
}

/// A ConfigMap for a plugin of that name, holding a module from `dist/`.
pub fn create_module(plane: &ControlPlane, name: &str, module: &str) {
    let mut map = object("v1", "ConfigMap", Some(NAMESPACE), name);
    map["binaryData"][format!("{name}.wasm")] = BASE64_STANDARD.encode(fs::read(dist(module)).unwrap()).into();
    plane.api.create(&map);
}
