//! The status of groups and quotas: who may write it, and how kubectl shows it.

use berth_tests::{json, run, wait_until};

use super::helm::{install, is_allowed, object, start_plane};

#[test]
fn status_is_written_only_by_a_scheduler_that_runs_the_plugin() {
    let plane = start_plane();
    // kubectl asks about a kind by its group only if the cluster serves it.
    let kinds = json!({"podGroups": true, "elasticQuotas": true, "volcanoPodGroups": true, "queues": true});
    let requests = [
        "patch podgroups.scheduling.x-k8s.io --subresource=status",
        "patch podgroups.scheduling.volcano.sh",
        "patch elasticquotas.scheduling.x-k8s.io --subresource=status",
        "patch queues.scheduling.volcano.sh --subresource=status",
        "patch deployments.apps --subresource=status",
    ];
    let own = json!({"name": "own", "writes": ["deployments.apps"]});
    let quota = json!({"name": "quota", "args": {"guestURL": "file:///opt/berth/plugins/quota.wasm"}});
    let profile = json!({"schedulerName": "berth", "pluginConfig": [quota]});
    for (mut values, rights) in [
        (json!({"plugins": [{"name": "gang"}]}), [true, true, false, false, false]),
        (json!({"plugins": [own], "config": {"profiles": [profile]}}), [false, false, true, true, true]),
        (json!({"plugins": [{"name": "gang"}, {"name": "quota"}, own], "mode": "shadow"}), [false; 5]),
    ] {
        values["customResources"] = kinds.clone();
        install(&plane, &values);
        wait_until(&format!("{rights:?}"), || requests.map(|request| is_allowed(&plane, request)) == rights);
        assert!(!is_allowed(&plane, "patch queues.scheduling.volcano.sh"));
    }
}

#[test]
fn kubectl_shows_the_status_of_groups_and_queues() {
    let plane = start_plane();
    let api = &plane.api;
    install(&plane, &json!({"customResources": {"volcanoPodGroups": true, "queues": true}}));
    api.wait_served("/apis/scheduling.volcano.sh/v1beta1/podgroups");
    api.wait_served("/apis/scheduling.volcano.sh/v1beta1/queues");

    let mut group = object("scheduling.volcano.sh/v1beta1", "PodGroup", Some("default"), "training");
    group["spec"]["minMember"] = 8.into();
    api.patch(&api.create(&group), "", &json!({"status": {"phase": "Pending", "pending": 7, "place": 2}}));
    let mut queue = object("scheduling.volcano.sh/v1beta1", "Queue", None, "ml");
    queue["spec"]["parent"] = "root".into();
    api.patch(&api.create(&queue), "/status", &json!({"status": {"usedSummary": "cpu=4", "pendingPods": 7}}));

    for (kind, start) in [
        ("pg", "NAME PHASE MIN RUNNING PENDING SUCCEEDED PLACE AGE training Pending 8 7 2 "),
        ("q", "NAME PARENT STATE USED BORROWED PENDING PROBLEM AGE ml root cpu=4 7 "),
    ] {
        wait_until("the short name", || plane.kubectl().args(["get", kind]).output().unwrap().status.success());
        let table = Vec::from_iter(run(plane.kubectl().args(["get", kind])).split_whitespace().map(String::from));
        assert!(table.join(" ").starts_with(start), "{table:?}");
    }
}
