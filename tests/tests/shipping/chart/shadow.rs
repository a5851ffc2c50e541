//! The chart's `mode: shadow`, and its custom resources.

use berth_tests::objects::{node, pod};
use berth_tests::{Api, json, wait_until};

use super::helm::{assert_pod_is_admitted, install, installed, is_allowed, items, start_plane, text};
use super::kubelet::Pod;

#[test]
fn a_shadow_runs_with_read_only_rights_on_the_kinds_that_the_chart_installs() {
    let plane = start_plane();
    let api = &plane.api;
    let kinds = json!({"podGroups": true, "elasticQuotas": true, "nodeResourceTopologies": true});
    install(&plane, &json!({"mode": "shadow", "customResources": kinds, "plugins": [{"name": "gang"}]}));
    plane.wait_crds_served();
    assert_pod_is_admitted(&plane);
    assert_eq!(installed(&plane, "apps/v1", "Deployment", "berth")["spec"]["replicas"], 1);
    for kind in ["clusterroles", "roles"] {
        let roles = api.list(&format!("/apis/rbac.authorization.k8s.io/v1/{kind}"));
        let ours = roles.iter().filter(|role| role["metadata"]["annotations"]["meta.helm.sh/release-name"] == "berth");
        for verb in ours.flat_map(|role| items(&role["rules"])).flat_map(|rule| items(&rule["verbs"])) {
            assert!(["get", "list", "watch"].contains(&text(verb)), "{verb}");
        }
    }
    assert!(is_allowed(&plane, "watch pods") && !is_allowed(&plane, "create pods --subresource=binding"));

    api.create(&node("node-1", 1));
    let replica = Pod::new(&plane);
    replica.initialize();
    let shadow = replica.start();
    let pod = api.create(&pod("theirs", 100));
    let binding = json!({"metadata": {"name": "theirs"}, "target": {"name": "node-1"}});
    api.call("POST", &format!("{}/binding", Api::path(&pod)), Some(&binding));
    wait_until("the verdict", || shadow.metric("berth_shadow_pods_total", &[r#"verdict="agreed""#]) == 1.0);
    assert_eq!(shadow.metric("rest_client_requests_total", &[r#"code="403""#]), 0.0);
}
