use std::collections::HashSet;

use berth_objects::PodRecord;
use serde_json::{Value, json};

use super::support::*;
use crate::read::json;

fn workload(kind: &str, metadata: &str, spec: &str) -> String {
    let api_version = if kind.ends_with("Job") { "batch/v1" } else { "apps/v1" };
    let template = "{metadata: {labels: {app: a}}, spec: {containers: [{name: app}]}}";
    object(
        api_version,
        kind,
        metadata,
        &format!("spec: {{selector: {{matchLabels: {{app: a}}}}, template: {template}, {spec}}}"),
    )
}

fn priority_class(name: &str, rest: &str) -> String {
    object("scheduling.k8s.io/v1", "PriorityClass", &format!("name: {name}"), rest)
}

fn storage_class(metadata: &str) -> String {
    let default = "annotations: {storageclass.kubernetes.io/is-default-class: 'true'}";
    object("storage.k8s.io/v1", "StorageClass", &format!("{metadata}, {default}"), "provisioner: p")
}

#[test]
fn priority_comes_from_classes_anywhere_in_the_files() {
    let input = load(&[
        &pod("name: named", "priorityClassName: high"),
        &pod("name: plain", ""),
        &pod("name: system", "priorityClassName: system-node-critical"),
        &pod("name: explicit", "priorityClassName: gone, priority: 3"),
        &pod("name: applied, uid: u", ""),
        &priority_class("high", "value: 1000, preemptionPolicy: Never"),
        &priority_class("usual", "value: 10, globalDefault: true"),
    ]);
    let priorities =
        ["named", "plain", "system", "explicit", "applied"].map(|it| input.get(it)["spec"]["priority"].as_i64());
    assert_eq!(priorities, [Some(1000), Some(10), Some(2_000_001_000), Some(3), None]);
    assert_eq!(input.get("named")["spec"]["preemptionPolicy"], "Never");
    let unknown = try_load(&[&pod("name: a", "priorityClassName: gone")]);
    assert_refused(unknown, "a.yaml: Pod default/a: spec.priorityClassName: no PriorityClass \"gone\"");
}

#[test]
fn a_containers_own_limit_is_its_request_before_limit_ranges_fill_the_rest() {
    let limits = "[{type: Container, max: {cpu: 4}, defaultRequest: {cpu: 100m}, default: {memory: 1Gi}}]";
    let spec = "spec: {containers: [{name: a, resources: {limits: {cpu: 2}}}], initContainers: [{name: b}]}";
    let input = load(&[
        &object("v1", "Pod", "name: a", spec),
        &pod("name: b, namespace: other", ""),
        &object("v1", "LimitRange", "name: range", &format!("spec: {{limits: {limits}}}")),
    ]);
    let spec = &input.get("a")["spec"];
    assert_eq!(spec["containers"][0]["resources"]["requests"], json!({"cpu": "2", "memory": "1Gi"}));
    let expected = json!({"limits": {"cpu": "4", "memory": "1Gi"}, "requests": {"cpu": "100m", "memory": "1Gi"}});
    assert_eq!(spec["initContainers"][0]["resources"], expected);
    assert_eq!(input.get("b")["spec"]["containers"], json!([{"name": "app"}]));
}

#[test]
fn a_runtime_class_adds_overhead_and_placement_after_the_default_tolerations() {
    let rest = "overhead: {podFixed: {cpu: 250m}}, scheduling: {nodeSelector: {vm: a}, tolerations: [{key: vm}]}";
    let class = object("node.k8s.io/v1", "RuntimeClass", "name: kata", rest);
    let own = "runtimeClassName: kata, tolerations: [{key: node.kubernetes.io/not-ready}]";
    let input = load(&[&class, &pod("name: a", own), &pod("name: b", "runtimeClassName: gone")]);
    let spec = &input.get("a")["spec"];
    assert_eq!((&spec["overhead"], &spec["nodeSelector"]), (&json!({"cpu": "250m"}), &json!({"vm": "a"})));
    let keys = Vec::from_iter(json::items(&spec["tolerations"]).iter().map(|it| &it["key"]));
    assert_eq!(keys, ["node.kubernetes.io/not-ready", "node.kubernetes.io/unreachable", "vm"]);
    input.assert_warns(&["no RuntimeClass \"gone\""]);
    let conflict = pod("name: a", "runtimeClassName: kata, nodeSelector: {vm: b}");
    assert_refused(try_load(&[&class, &conflict]), "spec.nodeSelector.vm: RuntimeClass kata requires \"a\"");
}

#[test]
fn likely_slips_in_new_objects_are_warned_about() {
    load(&[
        &object("v1", "Pod", "name: a", "spec: {nodeselector: {}, containers: [{name: a, resources: {request: {}}}]}"),
        &pod("name: b, uid: u", "fromTheFuture: 1"),
        &object("v1", "Node", "name: n1", "status: {capacity: {cpu: 1}}"),
        &object("v1", "Node", "name: n2", "status: {capacity: {pods: 1}}"),
    ])
    .assert_warns(&["spec.containers.0.resources.request", "spec.nodeselector", "Node n1: no pod fits"]);
}

#[test]
fn slips_in_any_kind_are_named_and_none_hides_another() {
    let spec = "spec: {containers: [{name: a, command: x, env: [{name: A, value: 1}], resources: {limits: {CPU: 1}}}], \
                nodeselector: {}}";
    load(&[
        &object("v1", "Pod", "name: a", spec),
        &workload("Deployment", "name: b", "replica: 3, nodeSelector: {}").replace("name: app", "name: app, imagge: x"),
        &priority_class("c", "spec: {value: 1}"),
        "{apiVersion: v1, kind: PodList, item: []}",
        "{apiVersion: kubescheduler.config.k8s.io/v1, kind: KubeSchedulerConfiguration}",
    ])
    .assert_warns(&[
        "it has \"item\" but no \"items\"",
        "give it to --config",
        "Pod default/a: the API server would refuse it: spec.containers[0].command: invalid type",
        "spec.containers[0].env[0].value: invalid type",
        "unknown field spec.nodeselector",
        "the resource \"CPU\"",
        "Deployment default/b: unknown field spec.nodeSelector",
        "unknown field spec.replica",
        "unknown field spec.template.spec.containers.0.imagge",
        "PriorityClass c: unknown field spec",
    ]);
    for (api_version, kind, rest, error) in [
        ("v1", "LimitRange", "spec: {limits: {type: Container}}", "spec.limits: invalid type"),
        ("v1", "PersistentVolume", "spec: {accessModes: ReadWriteOnce}", "spec.accessModes: invalid type"),
        ("node.k8s.io/v1", "RuntimeClass", "scheduling: {nodeSelector: [{a: b}]}", "scheduling.nodeSelector: invalid"),
        ("storage.k8s.io/v1", "StorageClass", "volumeBindingMode: WaitForFirstconsumer", "volumeBindingMode: "),
    ] {
        let result = try_load(&[&object(api_version, kind, "name: a, namespace: ns", rest)]);
        assert_refused(result, &format!("a: {error}"));
    }
}

#[test]
fn generated_names_avoid_those_in_use() {
    let generated = pod("generateName: web-", "");
    let input = load(&[&generated, &generated, &pod("name: web-1", ""), &workload("Deployment", "name: web", "")]);
    assert_eq!(input.names("Pod"), ["web-0", "web-2", "web-1", "web-3"]);
    let clash = try_load(&[&pod("name: db-0", ""), &workload("StatefulSet", "name: db", "")]);
    assert_refused(clash, "it would create Pod default/db-0");
}

#[test]
fn a_deployment_becomes_a_replica_set_and_its_admitted_pods() {
    let documents =
        [&*workload("Deployment", "name: web", "replicas: 2"), &priority_class("p", "value: 5, globalDefault: true")];
    let input = load(&documents);
    assert_eq!(input.contents(), load(&documents).contents());
    assert_eq!(input.names("Pod"), ["web-0", "web-1"]);
    assert_eq!(input.manifests[1].origin, "a.yaml: Deployment default/web (pod template)");
    PodRecord::parse(&input.manifests[1].json).unwrap();

    let (pod, replica_set) = (input.get("web-1"), input.get(input.names("ReplicaSet")[0]));
    let owner = &pod["metadata"]["ownerReferences"][0];
    assert_eq!((&owner["kind"], &owner["controller"]), (&json!("ReplicaSet"), &json!(true)));
    assert_eq!((&owner["name"], &owner["uid"]), (&replica_set["metadata"]["name"], &replica_set["metadata"]["uid"]));
    assert_eq!(replica_set["spec"]["selector"]["matchLabels"], pod["metadata"]["labels"]);
    assert!(pod["metadata"]["labels"]["pod-template-hash"].is_string());
    assert_eq!(pod["spec"]["priority"], 5);
}

#[test]
fn a_stateful_sets_pods_get_claims_unless_they_exist() {
    let spec = "replicas: 2, ordinals: {start: 3}, volumeClaimTemplates: [{metadata: {name: data}, spec: {}}]";
    let input = load(&[
        &workload("StatefulSet", "name: db", spec),
        &object("v1", "PersistentVolumeClaim", "name: data-db-3", "spec: {storageClassName: ''}"),
        &storage_class("name: old, uid: a, creationTimestamp: 2020-01-01T00:00:00Z"),
        &storage_class("name: recent, uid: b, creationTimestamp: 2021-01-01T00:00:00Z"),
    ]);
    assert_eq!(input.names("Pod"), ["db-3", "db-4"]);
    assert_eq!(input.names("PersistentVolumeClaim"), ["data-db-4", "data-db-3"]);
    let pod = input.get("db-4");
    assert_eq!(pod["spec"]["volumes"], json!([{"name": "data", "persistentVolumeClaim": {"claimName": "data-db-4"}}]));
    assert_eq!(pod["metadata"]["labels"]["apps.kubernetes.io/pod-index"], "4");
    assert_eq!(input.get("data-db-4")["spec"], json!({"storageClassName": "recent", "volumeMode": "Filesystem"}));
    assert_eq!(input.get("data-db-3")["spec"]["storageClassName"], "");
    assert_eq!(input.get("recent")["volumeBindingMode"], "Immediate");
}

#[test]
fn an_ephemeral_volume_gets_a_claim_that_its_pod_owns() {
    let input = load(&[&pod("name: a", "volumes: [{name: tmp, ephemeral: {volumeClaimTemplate: {spec: {}}}}]")]);
    let record = PodRecord::parse(&input.get("a").to_string()).unwrap();
    assert_eq!(input.get("a-tmp")["metadata"]["ownerReferences"][0]["uid"], record.uid());
}

#[test]
fn a_new_claim_is_bound_to_the_volume_that_it_names() {
    let volume = |name: &str| object("v1", "PersistentVolume", &format!("name: {name}"), "spec: {}");
    let claim = |name: &str| object("v1", "PersistentVolumeClaim", &format!("name: {name}"), "spec: {volumeName: v1}");
    let input = load(&[&volume("v1"), &volume("v2"), &claim("first"), &claim("second")]);
    let phases = ["v1", "v2", "first", "second"].map(|name| input.get(name)["status"]["phase"].clone());
    assert_eq!(phases, ["Bound", "Available", "Bound", "Pending"]);
    assert_eq!(input.get("v1")["spec"]["claimRef"]["name"], "first");
    assert_eq!(input.get("first")["metadata"]["annotations"]["pv.kubernetes.io/bind-completed"], "yes");
}

#[test]
fn a_job_has_as_many_pods_as_run_at_once() {
    for (spec, count) in [
        ("", 1),
        ("completions: 5", 1),
        ("parallelism: 3", 3),
        ("parallelism: 3, completions: 2", 2),
        ("parallelism: 3, suspend: true", 0),
    ] {
        assert_eq!(load(&[&workload("Job", "name: j", spec)]).names("Pod").len(), count, "{spec}");
    }
    let pod = load(&[&workload("Job", "name: j", "parallelism: 2, completionMode: Indexed")]).get("j-1");
    assert_eq!(pod["metadata"]["labels"]["batch.kubernetes.io/job-completion-index"], "1");
    assert_eq!(pod["metadata"]["labels"]["job-name"], "j");
}

#[test]
fn a_workload_makes_the_pods_that_it_lacks_and_a_dump_without_its_pods_is_warned_about() {
    let owned = |deployment: &str| {
        let owner = format!("ownerReferences: [{{kind: ReplicaSet, name: {deployment}-abc}}]");
        pod(&format!("name: {deployment}-abc-x, uid: {deployment}, labels: {{pod-template-hash: abc}}, {owner}"), "")
    };
    let template = "template: {spec: {containers: [{name: app}]}}";
    let applied = |name: &str| {
        let rest = format!("spec: {{{template}}}, status: {{replicas: 1}}");
        object("apps/v1", "Deployment", &format!("name: {name}, uid: u"), &rest)
    };
    let input = load(&[
        &object("apps/v1", "Deployment", "name: running", &format!("spec: {{replicas: 2, {template}}}")),
        &owned("running"),
        &applied("dumped"),
        &owned("dumped"),
        &applied("alone"),
        &object("v1", "Node", "name: node", "status: {allocatable: {pods: '9'}}"),
        &workload("DaemonSet", "name: agent", ""),
        &object("batch/v1", "CronJob", "name: nightly", &format!("spec: {{jobTemplate: {{spec: {{{template}}}}}}}")),
        &workload("ReplicaSet", "name: bare", ""),
    ]);
    assert_eq!(input.names("Pod"), ["running-0", "running-abc-x", "dumped-abc-x", "agent-0", "nightly-0", "bare-0"]);
    input.assert_warns(&["alone: its running pods are left out"]);
}

#[test]
fn a_bad_or_huge_workload_is_refused() {
    assert_refused(
        try_load(&[&workload("Deployment", "name: a", "replicas: -1")]),
        "default/a: spec.replicas: invalid",
    );
    assert_refused(try_load(&[&object("apps/v1", "Deployment", "name: a", "")]), "spec.template.spec: it is missing");
    assert_refused(
        try_load(&[&object("batch/v1", "CronJob", "name: a", "")]),
        "a: spec.jobTemplate.spec.template.spec",
    );
    assert_refused(try_load(&[&workload("Job", "name: a", "parallelism: 200001")]), "past 200000 pods");
}

#[test]
fn no_field_of_the_wrong_type_causes_a_panic() {
    fn pointers(value: &Value, at: String) -> Vec<String> {
        let mut found = match value {
            Value::Object(fields) => fields.iter().flat_map(|(key, it)| pointers(it, format!("{at}/{key}"))).collect(),
            Value::Array(items) => (0..).zip(items).flat_map(|(key, it)| pointers(it, format!("{at}/{key}"))).collect(),
            _ => Vec::new(),
        };
        found.push(at);
        found
    }
    let spec = json!({"hostNetwork": true, "tolerations": [{}], "nodeSelector": {}, "priorityClassName": "",
        "containers": [{"ports": [{"containerPort": 1}], "resources": {"limits": {"cpu": 1}, "requests": {}}}],
        "volumes": [{"name": "v", "ephemeral": {"volumeClaimTemplate": {"metadata": {}, "spec": {}}}}]});
    let mut outcomes = HashSet::new();
    for kind in ["Deployment", "StatefulSet"] {
        let sample = json!({"apiVersion": "apps/v1", "kind": kind, "metadata": {"name": "a"}, "spec": {
            "selector": {"matchLabels": {}}, "volumeClaimTemplates": [{"metadata": {"name": "d"}}],
            "template": {"metadata": {"labels": {"a": "b"}}, "spec": spec}}});
        for pointer in pointers(&sample, String::new()) {
            for wrong in [json!(null), json!("x"), json!([]), json!({"x": 1})] {
                let mut changed = sample.clone();
                *changed.pointer_mut(&pointer).unwrap() = wrong;
                let result = try_load(&[&changed.to_string()]);
                assert!(result.iter().flat_map(|it| &it.manifests).all(|it| !it.json.contains("null")), "{changed}");
                outcomes.insert(result.is_ok());
            }
        }
    }
    assert_eq!(outcomes.len(), 2);
}

#[test]
fn a_list_in_place_of_a_mapping_is_refused_rather_than_read_by_position() {
    for (rest, field) in [
        ("spec: []", "spec"),
        ("spec: {affinity: [{podAntiAffinity: {}}]}", "spec.affinity"),
        ("spec: {containers: [{name: a, resources: [{}]}]}", "spec.containers[0].resources"),
    ] {
        let pod = load(&[&object("v1", "Pod", "name: a", rest)]).get("a");
        let error = berth_objects::PodRecord::parse(&pod.to_string()).err().unwrap();
        assert_eq!(error.to_string(), format!("{field}: it must be a mapping, not a list"));
    }
}

#[test]
fn daemon_sets_and_cron_jobs_are_checked_against_their_schemas() {
    // `schedulingGroup` is newer than the schemas, but Berth reads it.
    let template =
        "template: {spec: {containers: [{name: app}], nodeselector: {}, schedulingGroup: {podGroupName: g}}}";
    let input = load(&[
        &object("apps/v1", "DaemonSet", "name: a", &format!("spec: {{{template}}}")),
        &object("batch/v1", "CronJob", "name: b", &format!("spec: {{jobTemplate: {{spec: {{{template}}}}}}}")),
    ]);
    input.assert_warns(&[
        "DaemonSet default/a: unknown field spec.template.spec.nodeselector",
        "CronJob default/b: unknown field spec.jobTemplate.spec.template.spec.nodeselector",
    ]);
}
