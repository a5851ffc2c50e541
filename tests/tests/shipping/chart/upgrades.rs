//! The check before an upgrade, and commands that are run in a replica.

use berth_tests::objects::{node, pod};
use berth_tests::{ControlPlane, Value, json, run};

use super::helm::{
    NAMESPACE, create_module, install, install_last_release, installed, items, replica_spec, start_plane, text, values,
};
use super::kubelet::{Pod, Upgrade, upgrade};

#[track_caller]
fn assert_succeeded(upgrade: &Upgrade) {
    assert!(upgrade.helm.status.success(), "{}{}", upgrade.hook_log, String::from_utf8_lossy(&upgrade.helm.stderr));
}

fn live_config(plane: &ControlPlane) -> Value {
    installed(plane, "v1", "ConfigMap", "berth")["data"]["config.yaml"].take()
}

#[test]
fn a_config_that_berth_refuses_fails_the_upgrade_before_anything_changes() {
    let plane = start_plane();
    create_module(&plane, "digits", "plugins/node-number.wasm");
    install(&plane, &json!({}));
    let before = live_config(&plane);

    for (values, complaint) in [
        (json!({"config": {"podMaxBackoff": 3}}), "podMaxBackoff"),
        (json!({"plugins": [{"name": "quota"}]}), "EvictAnyPriority"),
        (json!({"plugins": [{"name": "absent", "configMap": "absent"}]}), "absent.wasm"),
        (json!({"extraArgs": ["--node-selector=a=b", "--plugin", "/opt/berth/plugins/none.wasm"]}), "none.wasm"),
        (json!({"mode": "extender", "extender": {"plainHTTP": true}, "plugins": [{"name": "gang"}]}), "an extender is"),
    ] {
        let refused = upgrade(&plane, &[], &values);
        assert!(!refused.helm.status.success(), "{values}");
        assert!(refused.hook_log.contains(complaint), "{}", refused.hook_log);
        assert_eq!(live_config(&plane), before);
        assert_eq!(installed(&plane, "v1", "Pod", "berth-check")["status"]["phase"], "Failed", "the log is gone");
    }

    let accepted = upgrade(&plane, &[], &values());
    assert_succeeded(&accepted);
    assert!(text(&live_config(&plane)).contains("digits"));
    assert!(plane.api.pods().is_empty());
    assert_eq!(accepted.hook["spec"]["schedulerName"], "default-scheduler");
    assert_eq!(accepted.hook["spec"]["containers"][0]["resources"]["requests"], json!({"cpu": "0", "memory": "0"}));
}

#[test]
fn the_last_releases_values_get_the_guard_the_answers_the_priority_and_the_check() {
    let plane = start_plane();
    install_last_release(&plane, &json!({"env": [{"name": "BERTH_CACHE_DIR", "value": "/var/cache/berth/artifacts"}]}));
    assert_succeeded(&upgrade(&plane, &["--reuse-values"], &json!({})));

    let spec = replica_spec(&plane);
    assert_eq!(spec["priorityClassName"], "system-cluster-critical");
    assert!(items(&spec["containers"][0]["args"]).any(|word| word == "--guard-listen=0.0.0.0:10272"));
    assert_eq!(plane.api.list("/apis/admissionregistration.k8s.io/v1/validatingwebhookconfigurations").len(), 1);
    assert_eq!(installed(&plane, "v1", "Service", "berth-answers")["spec"]["ports"][0]["port"], 10270);
}

#[test]
fn the_check_needs_no_scheduler_while_the_extender_is_down() {
    let plane = start_plane();
    let values = json!({"mode": "extender", "extender": {"plainHTTP": true}});
    install(&plane, &values);
    let mut replica = installed(&plane, "apps/v1", "Deployment", "berth")["spec"]["template"].take();
    replica["metadata"]["name"] = "replica".into();
    replica["spec"]["nodeName"] = "node-1".into();
    let replica = plane.api.call("POST", &format!("/api/v1/namespaces/{NAMESPACE}/pods"), Some(&replica));
    assert_eq!(upgrade(&plane, &[], &values).hook["spec"]["nodeName"], "node-1");

    plane.api.patch(&replica, "/status", &json!({"status": {"conditions": [{"type": "Ready", "status": "True"}]}}));
    assert_eq!(upgrade(&plane, &[], &values).hook["spec"]["nodeName"], Value::Null);
}

#[test]
fn commands_in_a_replica_find_its_cache_and_config_with_no_flags() {
    let plane = start_plane();
    plane.api.create_all(&[node("node-1", 1), pod("web-1", 100)]);
    install(&plane, &json!({"plugins": [{"name": "node-number"}]}));
    let replica = Pod::new(&plane);
    replica.initialize();
    assert!(run(replica.exec("aot").arg("list")).contains("node-number"));

    let explained = replica.exec("scheduler-shim").args(["explain", "web-1"]).output().unwrap();
    let log = String::from_utf8(explained.stderr).unwrap();
    assert!(String::from_utf8(explained.stdout).unwrap().contains("node-number"), "{log}");
    assert!(!log.contains("interpreted") && !log.contains("--config"), "{log}");
}
