//! Installing the chart, and reading what it installed.

use std::fs;
use std::path::Path;
use std::process::Command;

use base64::prelude::{BASE64_STANDARD, Engine};
use berth_tests::{ControlPlane, Value, dist, json, repository, run};

pub const NAMESPACE: &str = "berth-system";

/// `helm VERB... CHART`, with these values and nothing of the user's own.
pub fn helm(home: &Path, verb: &str, values: &Value) -> Command {
    fs::write(home.join("values.json"), values.to_string()).unwrap();
    let mut command = Command::new("helm");
    command.env_clear().env("PATH", std::env::var_os("PATH").unwrap()).env("HOME", home).current_dir(home);
    command.args(verb.split(' ')).arg(repository("deploy/chart"));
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

pub fn install(plane: &ControlPlane, values: &Value) {
    let mut command = helm(&plane.file(""), "upgrade --install berth", values);
    run(command.arg("--kubeconfig").arg(plane.file("kubeconfig")));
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
    let plane = ControlPlane::start();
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
