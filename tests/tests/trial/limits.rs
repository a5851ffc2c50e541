//! What keeps pods from being made or evicted, against the API server and kube-controller-manager.

use berth_tests::objects::{set, workload};
use berth_tests::wait_for;

use crate::controllers::{assert_settles_on, foretell};
use crate::*;

fn object(api_version: &str, kind: &str, name: &str, spec: Value) -> Value {
    json!({"apiVersion": api_version, "kind": kind, "metadata": {"name": name, "namespace": "default"}, "spec": spec})
}

fn start(controllers: &str) -> ControlPlane {
    let plane = ControlPlane::start();
    plane.api.create_all(&nodes(3, 4));
    plane.start_scheduler("profiles: [{schedulerName: berth}]", &[]);
    plane.start_controllers(controllers);
    plane
}

#[test]
fn quotas_limit_ranges_and_autoscalers_let_as_many_pods_be_made_as_on_a_cluster() {
    let plane = start("deployment,replicaset,resourcequota,horizontalpodautoscaling");
    let of_class = |name: &str, hard: Value| {
        let scope = json!({"scopeName": "PriorityClass", "operator": "In", "values": [name]});
        object("v1", "ResourceQuota", name, json!({"hard": hard, "scopeSelector": {"matchExpressions": [scope]}}))
    };
    let quotas = [
        of_class("capped", json!({"requests.cpu": "1100m"})),
        of_class("counted", json!({"pods": "1"})),
        of_class("vague", json!({"requests.memory": "1Gi"})),
    ];
    let mut objects = Vec::from(quotas.clone());
    let bounds = json!({"type": "Container", "min": {"cpu": "100m"}, "max": {"cpu": "2"}});
    objects.push(object("v1", "LimitRange", "range", json!({"limits": [bounds]})));
    objects.extend(["capped", "counted", "vague"].map(|name| berth_tests::objects::priority_class(name, 0)));
    plane.api.create_all(&objects);
    for quota in &quotas {
        wait_until("the quota to be counted", || plane.api.get(quota)["status"]["used"].is_object());
    }

    let deployment = |name, millicores| workload("Deployment", name, millicores, json!({"replicas": 4}));
    let in_class = |name| set(deployment(name, 500), "spec.template.spec.priorityClassName", name);
    let autoscaler = |name, least, most| {
        let target = json!({"apiVersion": "apps/v1", "kind": "Deployment", "name": name});
        let spec = json!({"scaleTargetRef": target, "minReplicas": least, "maxReplicas": most});
        object("autoscaling/v2", "HorizontalPodAutoscaler", name, spec)
    };
    let new = [
        in_class("capped"),
        in_class("counted"),
        in_class("vague"),
        deployment("small", 50),
        deployment("large", 2500),
        workload("Deployment", "raised", 100, json!({})),
        deployment("lowered", 100),
        autoscaler("raised", 3, 9),
        autoscaler("lowered", 1, 2),
    ];
    write_objects(&plane, "new.json", &new);
    let foretold = foretell(&plane);
    assert_eq!(foretold.len(), 2 + 1 + 3 + 2, "{foretold:?}");
    run(plane.kubectl().args(["apply", "-f"]).arg(plane.file("new.json")));
    assert_settles_on(&plane, &foretold);
}

#[test]
fn the_budgets_that_are_said_to_block_a_drain_are_those_that_refuse_an_eviction() {
    let plane = start("replicaset,disruption");
    let budget = |name: &str, app: &str, least: u32| {
        let spec = json!({"minAvailable": least, "selector": {"matchLabels": {"app": app}}});
        object("policy/v1", "PodDisruptionBudget", name, spec)
    };
    let budgets = [
        budget("loose", "loose", 2),
        budget("tight", "tight", 3),
        budget("one", "twice", 1),
        budget("two", "twice", 1),
    ];
    let on_each_node = |app| {
        let mut spread = spread_over_zones(app);
        spread[0]["nodeTaintsPolicy"] = "Honor".into();
        set(
            workload("ReplicaSet", app, 100, json!({"replicas": 3})),
            "spec.template.spec.topologySpreadConstraints",
            spread,
        )
    };
    write_objects(&plane, "new.json", &["loose", "tight", "twice"].map(on_each_node));
    let foretold = foretell(&plane);
    run(plane.kubectl().args(["apply", "-f"]).arg(plane.file("new.json")));
    assert_settles_on(&plane, &foretold);
    plane.api.create_all(&budgets);
    for budget in &budgets {
        wait_for("the budget to be counted", || (plane.api.get(budget)["status"]["currentHealthy"] == 3).then_some(()));
    }

    let answer = shim_json(&plane, "simulate --kubeconfig kubeconfig --remove-nodes kubernetes.io/hostname=node-0");
    let named = Vec::from_iter(answer["summary"]["blockingBudgets"].as_array().unwrap().iter().map(|it| &it["name"]));
    assert_eq!(named, ["default/one", "default/tight", "default/two"]);

    let mut refused = Vec::new();
    for pod in plane.api.pods().iter().filter(|pod| pod["spec"]["nodeName"] == "node-0") {
        let eviction =
            json!({"apiVersion": "policy/v1", "kind": "Eviction", "metadata": {"name": pod["metadata"]["name"]}});
        let path = format!("/api/v1/namespaces/default/pods/{}/eviction", pod["metadata"]["name"].as_str().unwrap());
        let headers = [("Content-Type", "application/json")];
        let (status, _) = plane.api.raw("POST", &path, &headers, eviction.to_string().as_bytes()).unwrap();
        refused.push((pod["metadata"]["labels"]["app"].clone(), status != 201));
    }
    assert_eq!(refused, [(json!("loose"), false), (json!("tight"), true), (json!("twice"), true)]);
}
