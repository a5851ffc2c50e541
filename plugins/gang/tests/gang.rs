use berth_sdk::testing::{FormedGroup, Harness, Json, json};
use gang::Gang;

const LABEL: &str = "scheduling.x-k8s.io/pod-group";
const REQUIRED: &str = "kueue.x-k8s.io/podset-required-topology";
const PREFERRED: &str = "kueue.x-k8s.io/podset-preferred-topology";

fn node(name: &str, cpus: i64, labels: Json) -> Json {
    json!({"kind": "Node", "metadata": {"name": name, "labels": labels}, "status": {"allocatable": {"cpu": cpus, "pods": 110}}})
}

fn group(name: &str, spec: Json) -> Json {
    json!({"kind": "PodGroup", "metadata": {"namespace": "default", "name": name}, "spec": spec})
}

fn member(group: &str, index: usize, cpu: i64) -> Json {
    json!({
        "kind": "Pod",
        "metadata": {"namespace": "default", "name": format!("{group}-{index}"), "labels": {LABEL: group}},
        "spec": {"containers": [{"name": "app", "resources": {"requests": {"cpu": cpu}}}]}
    })
}

/// A node of 4 CPUs, and the gang `a` with three members.
fn cluster(config: Json, spec: Json) -> Harness<Gang> {
    let mut harness = Harness::new(&config).unwrap();
    harness.apply(&node("node", 4, json!({})));
    harness.apply(&group("a", spec));
    for index in 0..3 {
        harness.apply(&member("a", index, 1));
    }
    harness
}

fn formed(harness: &mut Harness<Gang>) -> FormedGroup {
    harness.form_group(&member("a", 0, 1)).unwrap().unwrap()
}

fn refusal(harness: &mut Harness<Gang>) -> String {
    harness.form_group(&member("a", 0, 1)).err().map(|status| status.reason().into()).unwrap_or_default()
}

#[test]
fn the_group_timeout_overrides_the_configured_one() {
    for (config, timeout, seconds) in
        [(json!({}), 0, 60), (json!({"permitWaitingTimeSeconds": 5}), 0, 5), (json!({}), 9, 9)]
    {
        let mut harness = cluster(config, json!({"minMember": 3, "scheduleTimeoutSeconds": timeout}));
        assert_eq!(formed(&mut harness).timeout_millis, seconds * 1000);
    }
}

#[test]
fn a_gang_whose_group_is_deleted_waits() {
    let mut harness = cluster(json!({}), json!({"minMember": 3}));
    assert_eq!(formed(&mut harness).members, ["default/a-0", "default/a-1", "default/a-2"]);
    harness.delete(&group("a", Json::Null));
    assert_eq!(refusal(&mut harness), "PodGroup default/a not found in scheduling.x-k8s.io/v1alpha1");
}

#[test]
fn bound_and_succeeded_members_count_but_not_terminating_failed_gated_or_foreign_ones() {
    for (path, value, counts) in [
        (["status", "phase"], json!("Running"), true),
        (["status", "phase"], json!("Succeeded"), true),
        (["status", "phase"], json!("Failed"), false),
        (["metadata", "deletionTimestamp"], json!("2024-01-01T00:00:00Z"), false),
        (["metadata", "namespace"], json!("other"), false),
        (["spec"; 2], json!({"schedulingGates": [{"name": "later"}]}), false),
    ] {
        let mut harness = cluster(json!({}), json!({"minMember": 4}));
        let mut other = member("a", 3, 1);
        other["spec"]["nodeName"] = "node".into();
        match path {
            ["spec", _] => other["spec"] = value,
            [outer, inner] => other[outer][inner] = value,
        }
        harness.apply(&other);
        if counts {
            assert_eq!(formed(&mut harness).needed, 3);
        } else {
            assert!(refusal(&mut harness).contains("fewer than minMember (4)"), "{other}");
        }
    }
}

#[test]
fn min_resources_are_the_groups_totals() {
    let with = |resources| cluster(json!({}), json!({"minMember": 3, "minResources": resources}));
    let totals = formed(&mut with(json!({"cpu": "3001m", "example.com/gpu": 1}))).totals;
    assert_eq!(totals, [("cpu".into(), 3001), ("example.com/gpu".into(), 1)]);
    assert!(refusal(&mut with(json!({"cpu": "lots"}))).contains("spec.minResources.cpu is not a quantity"));
    let many = Json::from_iter((0..65).map(|number| (format!("example.com/r{number}"), 1)));
    assert!(refusal(&mut with(many)).contains("more than 64 resources"));
}

#[test]
fn a_gang_that_is_partly_placed_has_a_time_limit_and_goes_first() {
    let mut harness = cluster(json!({"releaseAfterSeconds": 7}), json!({"minMember": 3}));
    let first_number = |harness: &mut Harness<Gang>, pod: &Json| {
        let attempt = harness.attempt(pod);
        harness.sort_key(&attempt)[0]
    };
    let usual = first_number(&mut harness, &member("a", 0, 1));
    assert_eq!(formed(&mut harness).completion_limit_millis, None);

    let mut bound = member("a", 2, 1);
    bound["spec"]["nodeName"] = "node".into();
    harness.apply(&bound);
    assert_eq!(formed(&mut harness).completion_limit_millis, Some(7000));
    let mut higher = member("", 0, 1);
    higher["spec"]["priority"] = 1.into();
    let partial = first_number(&mut harness, &member("a", 0, 1));
    assert!(first_number(&mut harness, &higher) < partial && partial < usual);
}

#[test]
fn domains_come_tightest_first_and_a_rack_is_one_of_its_block() {
    let mut harness = cluster(json!({"topologyLevels": ["block", "rack"]}), json!({"minMember": 3}));
    for (name, cpus, block, rack) in [("wide", 8, "x", "1"), ("tight", 3, "y", "1"), ("small", 2, "y", "2")] {
        harness.apply(&node(name, cpus, json!({"block": block, "rack": rack})));
    }
    let mut domains = |key: &str, level: &str| {
        let mut members = [0, 1, 2].map(|index| member("a", index, 1));
        for pod in &mut members {
            pod["metadata"]["annotations"] = json!({key: level});
            harness.apply(pod);
        }
        harness.form_group(&members[0]).map(|group| group.unwrap().domains.join(" "))
    };
    assert_eq!(domains(REQUIRED, "rack").unwrap(), "block=y,rack=1 block=x,rack=1");
    assert_eq!(domains(PREFERRED, "rack").unwrap(), "block=y,rack=1 block=x,rack=1 block=y block=x the cluster");
    assert!(domains(REQUIRED, "rakc").unwrap_err().reason().contains("\"rakc\", which is not among"));
}

#[test]
fn the_queue_goes_by_priority_then_by_the_age_of_the_group() {
    let mut harness = cluster(json!({}), json!({}));
    for (name, second) in [("a", 2), ("b", 1), ("c", 2), ("urgent", 3)] {
        let mut group = group(name, json!({}));
        group["metadata"]["creationTimestamp"] = format!("1970-01-01T00:00:0{second}Z").into();
        harness.apply(&group);
    }
    let mut keys = Vec::from_iter(["c", "a", "", "b", "c", "a", "urgent"].iter().enumerate().map(|(index, name)| {
        let mut pod = member(name, index, 1);
        pod["spec"]["priority"] = i32::from(*name == "urgent").into();
        harness.set_time(1500 + index as i64);
        let attempt = harness.attempt(&pod);
        (harness.sort_key(&attempt), *name)
    }));
    keys.sort_by_key(|(key, _)| *key);
    assert_eq!(Vec::from_iter(keys.iter().map(|(_, name)| *name)), ["urgent", "b", "", "a", "a", "c", "c"]);
}

#[test]
fn bad_settings_are_refused_by_name() {
    let error = |config| Harness::<Gang>::new(&config).err().unwrap();
    assert!(error(json!({"permitWaitingTimeSeconds": 0})).contains("permitWaitingTimeSeconds"));
    assert!(error(json!({"podGroupRejectPercentage": 10})).contains("podGroupRejectPercentage"));
    assert!(error(json!({"topologyLevels": ["rack", "rack"]})).contains("topologyLevels[1]"));
    for least in [json!(-1), json!("two"), json!(8001)] {
        assert!(refusal(&mut cluster(json!({}), json!({"minMember": least}))).contains("spec.minMember"));
    }
}
