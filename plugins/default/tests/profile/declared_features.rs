//! The features are those that k8s.io/component-helpers/nodedeclaredfeatures infers in Kubernetes 1.38.

use berth_default_plugins::NodeDeclaredFeatures;

use crate::*;

fn declaring(name: &str, features: &[&str]) -> Json {
    with(node(name, json!({})), &["status", "declaredFeatures"], features)
}

fn in_container(container: Json) -> Json {
    json!({"containers": [{}, container]})
}

fn certificate(key_type: &str) -> Json {
    json!({"volumes": [{"projected": {"sources": [{"secret": {}}, {"podCertificate": {"keyType": key_type}}]}}]})
}

#[test]
fn a_pod_fits_only_the_nodes_that_declare_what_it_uses() {
    let restarting = json!({"restartPolicyRules": [{"action": "Restart"}, {"action": "RestartAllContainers"}]});
    let oci = json!({"securityContext": {"seccompProfile": {"type": "OCI"}}});
    let mounting = json!({"volumeMounts": [{}, {"bindMountOptions": ["noexec"]}]});
    for (feature, spec) in [
        ("CgroupNamespacesSupport", in_container(json!({"hostCgroupNamespace": false}))),
        ("CgroupOptions", in_container(json!({"securityContext": {"cgroupOptions": {"mountMode": "ReadWrite"}}}))),
        ("NetworkIsolatedPods", json!({"podNetwork": "Isolated"})),
        ("PerPodPIDLimit", json!({"resources": {"limits": {"pids": 200}}})),
        ("PodCertificateMLDSA", certificate("MLDSA65")),
        ("RestartAllContainersOnContainerExits", json!({"initContainers": [restarting]})),
        ("RestartAllContainersOnContainerExits", in_container(restarting)),
        ("SecurityProfileOCI", oci.clone()),
        ("SecurityProfileOCI", in_container(oci)),
        ("UserNamespacesHostNetworkSupport", json!({"hostNetwork": true, "hostUsers": false})),
        ("VolumeBindMountOptions", json!({"ephemeralContainers": [mounting]})),
        ("VolumeBindMountOptions", in_container(mounting)),
    ] {
        let nodes = [node("old", json!({})), declaring("other", &["Other"]), declaring("new", &["Other", feature])];
        let attempt = harness::<NodeDeclaredFeatures>(json!({}), nodes).attempt(&pod("web", "web", spec.clone()));
        assert_eq!(attempt.feasible(), ["new"], "{spec}");
        let expected = (Code::UnschedulableAndUnresolvable, "node(s) didn't match Pod's required features");
        assert_eq!(verdict(attempt.status("old")), expected);
    }
}

#[test]
fn older_uses_of_the_same_fields_need_no_feature() {
    let context = json!({"seccompProfile": {"type": "RuntimeDefault"}, "cgroupOptions": {}});
    for spec in [
        in_container(json!({"restartPolicyRules": [{"action": "Restart"}], "securityContext": context})),
        in_container(json!({"volumeMounts": [{"bindMountOptions": []}]})),
        in_container(json!({"volumeMounts": null, "securityContext": null})),
        certificate("ED25519"),
        json!({"podNetwork": "Default", "hostUsers": false}),
        json!({"hostNetwork": true, "hostUsers": true}),
    ] {
        let mut harness = harness::<NodeDeclaredFeatures>(json!({}), [node("old", json!({}))]);
        assert_eq!(harness.attempt(&pod("web", "web", spec.clone())).feasible(), ["old"], "{spec}");
    }
}

#[test]
fn a_node_fits_once_it_declares_every_feature_needed() {
    let web = pod("web", "web", json!({"podNetwork": "Isolated", "resources": {"limits": {"pids": 200}}}));
    let mut harness = harness::<NodeDeclaredFeatures>(json!({}), [declaring("a", &["PerPodPIDLimit"])]);
    assert!(harness.attempt(&web).feasible().is_empty());
    harness.apply(&declaring("a", &["NetworkIsolatedPods", "PerPodPIDLimit"]));
    assert_eq!(harness.attempt(&web).feasible(), ["a"]);
}
