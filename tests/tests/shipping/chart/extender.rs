//! `mode: extender`.

use std::fs;
use std::process::Command;

use berth_tests::objects::{node, pod};
use berth_tests::{ControlPlane, json, run, wait_until};

use super::helm::{
    NAMESPACE, assert_pod_is_admitted, create_module, create_tls_secret, decoded, helm_on, install,
    install_last_release, installed, is_allowed, object, start_plane, text,
};
use super::kubelet::Pod;
use crate::refusal;

fn assert_service_leads_to_the_pods(plane: &ControlPlane, address: &str) {
    let service = installed(plane, "v1", "Service", "berth")["spec"].take();
    let template = installed(plane, "apps/v1", "Deployment", "berth")["spec"]["template"].take();
    assert_eq!(service["clusterIP"], address);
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

    let api_service = api.get(&object("v1", "Service", Some("default"), "kubernetes"));
    let address = format!("{}7", text(&api_service["spec"]["clusterIP"]));
    let profile = json!({"schedulerName": "berth", "plugins": {"permit": {"disabled": [{"name": "gatekeeper"}]}}});
    let values = json!({
        "mode": "extender",
        "extender": {"tlsSecret": "tls", "clusterIP": address},
        "config": {"profiles": [profile]},
        "plugins": [{"name": "gatekeeper", "configMap": "gatekeeper", "reads": ["configmaps"]}],
    });
    install(&plane, &values);
    assert_pod_is_admitted(&plane);
    assert_service_leads_to_the_pods(&plane, &address);
    for request in ["create pods --subresource=binding", "delete pods", "update leases/berth", "list secrets"] {
        assert!(!is_allowed(&plane, request), "{request}");
    }

    let replica = Pod::new(&plane);
    let shim = replica.start();
    let url = format!("https://{}", shim.address);
    let mut curl = Command::new("curl");
    curl.current_dir(&tls).args("-s -d {} --noproxy * --cacert ca.crt".split(' ')).arg(format!("{url}/filter"));
    assert!(run(&mut curl).contains("a client certificate is required"));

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

#[test]
fn a_plain_extender_is_upgraded_only_with_a_choice_and_kube_scheduler_accepts_the_charts_certificates() {
    let plane = start_plane();
    let api = &plane.api;
    install_last_release(&plane, &json!({"mode": "extender"}));
    let reuse = |values| helm_on(&plane, "upgrade berth --reuse-values --no-hooks", &values);
    let said = refusal(&mut reuse(json!({})));
    assert!(said.contains("exactly one of extender.generateCertificates"), "{said}");

    run(&mut reuse(json!({"extender": {"generateCertificates": true}})));
    let client = installed(&plane, "v1", "Secret", "berth-client");
    let [ca, certificate, key] = ["ca.crt", "tls.crt", "tls.key"].map(|name| {
        let file = plane.file(&format!("client-{name}"));
        fs::write(&file, decoded(&client["data"][name])).unwrap();
        file
    });
    // kube-scheduler's files must outlast an upgrade.
    run(&mut reuse(json!({})));

    api.create(&node("node-1", 4));
    let replica = Pod::new(&plane);
    let shim = replica.start();
    let url = format!("https://{}", shim.address);
    let mut curl = Command::new("curl");
    curl.args("-s -d {} --noproxy * --insecure".split(' ')).arg(format!("{url}/filter"));
    assert!(run(&mut curl).contains("a client certificate is required"));
    let tls =
        json!({"caFile": ca, "certFile": certificate, "keyFile": key, "serverName": format!("berth.{NAMESPACE}.svc")});
    let extender = json!({"urlPrefix": url, "filterVerb": "filter", "enableHTTPS": true, "tlsConfig": tls});
    plane.start_scheduler(&format!("extenders: [{extender}]"), &[]);
    let mut theirs = pod("theirs", 100);
    theirs["spec"]["schedulerName"] = "default-scheduler".into();
    assert_eq!(api.wait_bound(&api.create(&theirs)), "node-1");

    api.delete(&client);
    assert!(refusal(&mut reuse(json!({}))).contains("restore the other"));
}
