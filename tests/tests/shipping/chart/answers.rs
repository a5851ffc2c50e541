//! What lets any user ask the leader.

use berth_tests::{ControlPlane, json, wait_until};

use super::helm::{NAMESPACE, install, installed, start_plane};

const ASK: &str = "create services/berth-answers:http --subresource=proxy";

/// For a user with no rights of their own.
fn may_anyone(plane: &ControlPlane, namespace: &str, request: &str) -> bool {
    let mut command = plane.kubectl();
    command.args(["auth", "can-i", "--as=anyone", "--namespace", namespace]).args(request.split(' '));
    command.output().unwrap().stdout == b"yes\n"
}

#[test]
fn any_user_can_find_the_answers_and_post_to_them_and_no_more() {
    let plane = start_plane();
    let published = || plane.api.list("/api/v1/namespaces/kube-public/configmaps?labelSelector=berth/answers%3Dtrue");
    let rights = || [may_anyone(&plane, "kube-public", "list configmaps"), may_anyone(&plane, NAMESPACE, ASK)];
    install(&plane, &json!({"config": {"profiles": [{"schedulerName": "berth"}, {"schedulerName": "second"}]}}));
    let data = json!({"namespace": NAMESPACE, "service": "berth-answers", "schedulerNames": "berth,second"});
    assert_eq!(published()[0]["data"], data);
    assert_eq!(installed(&plane, "v1", "Service", "berth-answers")["spec"]["ports"][0]["name"], "http");

    wait_until("the rights", || rights() == [true, true]);
    for request in [
        "get services/berth-answers:http --subresource=proxy",
        "create services/berth-guard:guard --subresource=proxy",
        "list configmaps",
    ] {
        assert!(!may_anyone(&plane, NAMESPACE, request), "{request}");
    }

    for values in [json!({"answers": {"enabled": false}}), json!({"mode": "shadow"})] {
        install(&plane, &values);
        assert!(published().is_empty());
        wait_until("the rights to go", || rights() == [false, false]);
    }
}
