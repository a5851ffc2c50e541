//! The chart's default mode, `run`.

use berth_tests::objects::{node, pod, priority_class};
use berth_tests::{ControlPlane, Shim, json, wait_for, wait_until};

use super::flow_control;
use super::helm::{
    account_token, assert_pod_is_admitted, create_module, install, installed, is_allowed, object, start_plane, text,
    values,
};
use super::kubelet::Pod;

/// One claim gets a volume that exists and another is provisioned; this plays their controllers.
fn assert_volumes_are_bound(plane: &ControlPlane) {
    let (api, mut user) = (&plane.api, pod("storing", 0));
    let classes = [("local", "kubernetes.io/no-provisioner"), ("cloud", "example.com/disk")];
    let [local, provisioned] = classes.map(|(name, provisioner)| {
        let mut class = object("storage.k8s.io/v1", "StorageClass", None, name);
        (class["provisioner"], class["volumeBindingMode"]) = (provisioner.into(), "WaitForFirstConsumer".into());
        let mut claim = object("v1", "PersistentVolumeClaim", Some("default"), name);
        claim["spec"] = json!({
            "storageClassName": name,
            "accessModes": ["ReadWriteOnce"],
            "resources": {"requests": {"storage": "1Gi"}},
        });
        api.create(&class);
        api.create(&claim)
    });
    let create_volume = |name: &str| {
        let mut volume = object("v1", "PersistentVolume", None, name);
        volume["spec"] = json!({
            "storageClassName": name,
            "accessModes": ["ReadWriteOnce"],
            "capacity": {"storage": "1Gi"},
            "hostPath": {"path": "/data"},
        });
        api.patch(&api.create(&volume), "/status", &json!({"status": {"phase": "Available"}}))
    };
    let volume = create_volume("local");
    user["spec"]["volumes"] =
        ["local", "cloud"].map(|name| json!({"name": name, "persistentVolumeClaim": {"claimName": name}})).into();
    api.create(&user);
    wait_until("the volume to be claimed", || api.get(&volume)["spec"]["claimRef"]["name"] == "local");
    let selected = wait_for("a node to be selected", || {
        api.get(&provisioned)["metadata"]["annotations"]["volume.kubernetes.io/selected-node"]
            .as_str()
            .map(String::from)
    });
    create_volume("cloud");
    for claim in [local, provisioned] {
        let metadata = json!({"annotations": {"pv.kubernetes.io/bind-completed": "yes"}});
        api.patch(&claim, "", &json!({"metadata": metadata, "spec": {"volumeName": claim["metadata"]["name"]}}));
    }
    assert_eq!(api.wait_bound(&user), selected);
}

fn assert_rights_end_there(plane: &ControlPlane) {
    for request in [
        "list secrets",
        "list configmaps",
        "create pods",
        "patch pods",
        "patch nodes",
        "update leases/other",
        "list validatingwebhookconfigurations",
        "patch mutatingwebhookconfigurations",
    ] {
        assert!(!is_allowed(plane, request), "{request}");
    }
}

fn assert_events_about_nodes_are_accepted(plane: &ControlPlane) {
    let mut account = plane.api.clone();
    account.token = account_token(plane, "berth");
    // A node has no namespace, so its events go into this one.
    account.create(&json!({
        "apiVersion": "events.k8s.io/v1",
        "kind": "Event",
        "metadata": {"name": "node-1.1", "namespace": "default"},
        "regarding": {"apiVersion": "v1", "kind": "Node", "name": "node-1"},
        "eventTime": "2026-01-01T00:00:00.000000Z",
        "type": "Warning",
        "reason": "Test",
        "action": "Scheduling",
        "reportingController": "berth",
        "reportingInstance": "berth-1",
    }));
}

#[test]
fn with_only_the_charts_account_and_config_the_shim_schedules_preempts_reloads_and_hands_over() {
    let plane = start_plane();
    let api = &plane.api;
    plane.install_crds();
    create_module(&plane, "digits", "plugins/node-number.wasm");
    api.create_all(&[node("node-1", 1), node("node-2", 1), priority_class("urgent", 1000)]);

    install(&plane, &values());
    assert_pod_is_admitted(&plane);
    // First, because it waits for the FlowSchemas, and no request of the account may miss them.
    flow_control::assert_requests_have_kube_schedulers_priority(&plane);
    assert_rights_end_there(&plane);
    assert_events_about_nodes_are_accepted(&plane);
    let replica = Pod::new(&plane);
    replica.initialize();
    let mut leader = replica.start();
    assert_eq!(leader.metric("berth_plugin_info", &[r#"tier="compiled""#]), 2.0);
    assert!(!leader.log().contains("interpreted"));
    let lease = || installed(&plane, "coordination.k8s.io/v1", "Lease", "berth")["spec"].take();
    let (first, standby) = (lease(), replica.start_behind_guard_service());

    // The two are placed only once the plugin has read their PodGroup.
    let mut group = object("scheduling.x-k8s.io/v1alpha1", "PodGroup", Some("default"), "pair");
    group["spec"]["minMember"] = 2.into();
    api.create(&group);
    let members = [1, 2].map(|number| {
        let mut member = pod(&format!("member-{number}"), 1000);
        member["metadata"]["labels"] = json!({"scheduling.x-k8s.io/pod-group": "pair"});
        api.create(&member)
    });
    assert_eq!(members.each_ref().map(|member| api.wait_bound(member)), ["node-1", "node-2"]);
    wait_until("an event", || api.events(&members[0]).iter().any(|event| event["reason"] == "Scheduled"));

    let mut urgent = pod("urgent", 1000);
    urgent["spec"]["priorityClassName"] = "urgent".into();
    api.wait_bound(&api.create(&urgent));
    wait_until("the whole gang to be preempted", || api.pods().len() == 1);
    assert_volumes_are_bound(&plane);

    let mut changed = values();
    changed["config"]["profiles"] = json!([{"schedulerName": "berth"}, {"schedulerName": "second"}]);
    install(&plane, &changed);
    assert_eq!(installed(&plane, "apps/v1", "Deployment", "berth")["metadata"]["generation"], 1, "pods would restart");
    replica.sync_volumes();
    wait_until("the reload", || standby.log().contains("the new config and plugins are live"));

    wait_until("the lease to be renewed", || lease()["renewTime"] != first["renewTime"]);
    assert_eq!(lease()["holderIdentity"], first["holderIdentity"]);
    flow_control::assert_no_request_had_low_priority(&plane);
    let is_never_forbidden = |shim: &Shim| shim.metric("rest_client_requests_total", &[r#"code="403""#]) == 0.0;
    assert!(leader.metric("rest_client_requests_total", &[r#"code="201""#]) > 0.0 && is_never_forbidden(&leader));
    assert!(leader.stop().success());
    let mut late = pod("late-2", 0);
    late["spec"]["schedulerName"] = "second".into();
    assert_eq!(api.wait_bound(&api.create(&late)), "node-2");
    assert!(is_never_forbidden(&standby));
    assert!(!(leader.log() + &standby.log()).contains("forbidden"));

    changed["plugins"][1] = json!({"name": "remote", "url": "oci://localhost/remote:1", "profiles": ["second"]});
    (changed["registrySecret"], changed["env"]) = ("login".into(), json!([{"name": "TZ", "value": "UTC"}]));
    (changed["tolerations"], changed["extraArgs"]) = (json!([{"operator": "Exists"}]), json!(["--node-selector=a=b"]));
    install(&plane, &changed);
    assert_pod_is_admitted(&plane);
    let config = installed(&plane, "v1", "ConfigMap", "berth");
    assert_eq!(text(&config["data"]["config.yaml"]).matches("guestURL: oci://localhost/remote:1").count(), 1);
}
