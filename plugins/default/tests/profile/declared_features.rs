//! The features are those that k8s.io/component-helpers/nodedeclaredfeatures infers in Kubernetes 1.37, and one
//! from the first alpha of 1.38.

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
    let mounting = json!({"volumeMounts": [{}, {"bindMountOptions": ["noexec"]}]});
    for (feature, spec) in [
        ("PodCertificateMLDSA", certificate("MLDSA65")),
        ("RestartAllContainersOnContainerExits", json!({"initContainers": [restarting]})),
        ("RestartAllContainersOnContainerExits", in_container(restarting)),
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
    for spec in [
        in_container(json!({"restartPolicyRules": [{"action": "Restart"}]})),
        in_container(json!({"volumeMounts": [{"bindMountOptions": []}]})),
        in_container(json!({"volumeMounts": null})),
        certificate("ED25519"),
        json!({"hostUsers": false}),
        json!({"hostNetwork": true, "hostUsers": true}),
    ] {
        let mut harness = harness::<NodeDeclaredFeatures>(json!({}), [node("old", json!({}))]);
        assert_eq!(harness.attempt(&pod("web", "web", spec.clone())).feasible(), ["old"], "{spec}");
    }
}

#[test]
fn a_node_fits_once_it_declares_every_feature_needed() {
    let spec = with(with(certificate("MLDSA44"), &["hostNetwork"], true), &["hostUsers"], false);
    let web = pod("web", "web", spec);
    let mut harness = harness::<NodeDeclaredFeatures>(json!({}), [declaring("a", &["PodCertificateMLDSA"])]);
    assert!(harness.attempt(&web).feasible().is_empty());
    harness.apply(&declaring("a", &["UserNamespacesHostNetworkSupport", "PodCertificateMLDSA"]));
    assert_eq!(harness.attempt(&web).feasible(), ["a"]);
}
