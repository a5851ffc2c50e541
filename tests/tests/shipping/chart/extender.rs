//! `mode: extender`.

use std::fs;
use std::process::Command;

use base64::prelude::{BASE64_STANDARD, Engine};
use berth_tests::objects::{node, pod};
use berth_tests::{ControlPlane, certificates, json, wait_until};
use tempfile::TempDir;

use super::helm::{
    NAMESPACE, assert_pod_is_admitted, create_module, install, installed, is_allowed, object, start_plane,
};
use super::kubelet::Pod;

/// Creates the Secret `tls`, and gives the directory with its certificates and a client's.
fn create_tls_secret(plane: &ControlPlane) -> TempDir {
    let directory = TempDir::new().unwrap();
    certificates(directory.path());
    let mut secret = object("v1", "Secret", Some(NAMESPACE), "tls");
    for (key, file) in [("tls.crt", "server.crt"), ("tls.key", "server.key"), ("ca.crt", "ca.crt")] {
        secret["data"][key] = BASE64_STANDARD.encode(fs::read(directory.path().join(file)).unwrap()).into();
    }
    plane.api.create(&secret);
    directory
}

fn assert_service_leads_to_the_pods(plane: &ControlPlane) {
    let service = installed(plane, "v1", "Service", "berth")["spec"].take();
    let template = installed(plane, "apps/v1", "Deployment", "berth")["spec"]["template"].take();
    assert_eq!(service["clusterIP"], "10.96.0.27");
    for (label, value) in service["selector"].as_object().unwrap() {
        assert_eq!(template["metadata"]["labels"][label], *value);
    }
    assert_eq!(service["ports"][0]["targetPort"], template["spec"]["containers"][0]["ports"][0]["name"]);
}

#[test]
fn with_only_the_charts_account_the_extender_rejects_a_pod_and_has_it_retried() {
    let plane = start_plane();
    let api = &plane.api;
    let tls = create_tls_secret(&plane);
    create_module(&plane, "gatekeeper", "test-plugins/gatekeeper.wasm");
    let mut gated = node("node-1", 4);
    gated["metadata"]["labels"]["gate"] = "rack".into();
    let mut gate = object("v1", "ConfigMap", Some("default"), "rack");
    gate["data"]["reason"] = "rack is busy".into();
    api.create_all(&[gated, gate.clone()]);

    let profile = json!({"schedulerName": "berth", "plugins": {"permit": {"disabled": [{"name": "gatekeeper"}]}}});
    let values = json!({
        "mode": "extender",
        "extender": {"tlsSecret": "tls", "clusterIP": "10.96.0.27"},
        "config": {"profiles": [profile]},
        "plugins": [{"name": "gatekeeper", "configMap": "gatekeeper", "reads": ["configmaps"]}],
    });
    install(&plane, &values);
    assert_pod_is_admitted(&plane);
    assert_service_leads_to_the_pods(&plane);
    for request in ["create pods --subresource=binding", "delete pods", "update leases/berth", "list secrets"] {
        assert!(!is_allowed(&plane, request), "{request}");
    }

    let replica = Pod::new(&plane);
    let shim = replica.start();
    let url = format!("https://{}", shim.address);
    let mut curl = Command::new("curl");
    curl.current_dir(&tls).args("-s -d {} --noproxy * --cacert ca.crt".split(' ')).arg(format!("{url}/filter"));
    assert!(berth_tests::run(&mut curl).contains("a client certificate is required"));

    let file = |name| tls.path().join(name);
    let extender = json!({
        "urlPrefix": url,
        "filterVerb": "filter",
        "nodeCacheCapable": true,
        "enableHTTPS": true,
        "tlsConfig": {"caFile": file("ca.crt"), "certFile": file("client.crt"), "keyFile": file("client.key")},
    });
    plane.start_scheduler(&format!("extenders: [{extender}]"), &[]);
    let mut waiting = pod("waiting", 100);
    waiting["spec"]["schedulerName"] = "default-scheduler".into();
    api.create(&waiting);
    api.wait_unschedulable(&waiting, "rack is busy");
    // Or it might retry the pod of its own accord, before the extender asks it to.
    plane.with_scheduler_paused(|| {
        api.delete(&gate);
        wait_until("a request to retry", || api.get(&waiting)["metadata"]["annotations"]["berth/retry"].is_string());
    });
    assert_eq!(api.wait_bound(&waiting), "node-1");
    assert!(!shim.log().contains("forbidden"));
}
