//! Metrics, logs and `explain`.

use std::collections::{BTreeMap, BTreeSet};
use std::process::Command;

use berth_tests::objects::{node, pod, priority_class};
use berth_tests::{ControlPlane, Shim, Value, config, dist, json, repository, run, wait_until};

use crate::{gatekeeper, gatekeeper_config, labelled_pod};

/// Each series that a dashboard may ask for, with its labels in alphabetical order.
const SERIES: &str = "
    scheduler_scheduling_attempt_duration_seconds_bucket le profile result
    scheduler_pod_scheduling_sli_duration_seconds_bucket attempts le
    scheduler_scheduling_algorithm_duration_seconds_bucket le
    scheduler_schedule_attempts_total profile result
    scheduler_pending_pods queue
    scheduler_queue_incoming_pods_total event queue
    scheduler_pod_scheduling_attempts_bucket le
    scheduler_framework_extension_point_duration_seconds_bucket extension_point le profile status
    scheduler_preemption_attempts_total
    scheduler_preemption_victims_bucket le
    scheduler_plugin_execution_duration_seconds_bucket extension_point le plugin status
    scheduler_plugin_evaluation_total extension_point plugin profile
    scheduler_unschedulable_pods plugin profile
    scheduler_permit_wait_duration_seconds_bucket le result
    scheduler_cache_size type
    leader_election_master_status name
    rest_client_requests_total code host method
    rest_client_request_duration_seconds_bucket host le verb
    process_resident_memory_bytes
    process_cpu_seconds_total
    berth_plugin_failures_total cause plugin profile
    berth_plugin_info plugin profile sha256 tier
    berth_plugin_instances plugin profile state
    berth_plugin_backed_off plugin profile
    berth_reloads_total result
    berth_last_reload_successful
    berth_snapshot_bytes type
    berth_snapshot_age_seconds";

/// A sample's name and labels. OpenMetrics' escapes are among JSON's.
fn parse(line: &str) -> (&str, BTreeMap<&str, String>) {
    let (series, value) = line.rsplit_once(' ').expect(line);
    value.parse::<f64>().expect(line);
    let ((name, mut rest), mut labels) = (series.split_once('{').unwrap_or((series, "}")), BTreeMap::new());
    while rest != "}" {
        let (key, tail) = rest.trim_start_matches(',').split_once('=').expect(line);
        let mut strings = serde_json::Deserializer::from_str(tail).into_iter();
        labels.insert(key, strings.next().expect(line).expect(line));
        rest = &tail[strings.byte_offset()..];
    }
    (name, labels)
}

#[test]
fn metrics_and_logs_parse_whatever_the_names() {
    let (plane, name, profile) = (ControlPlane::start(), r#"a"} 1 \n,b="ü\"#, r#"x",y="\"#);
    let mut config = gatekeeper_config(name, &gatekeeper(), json!({}));
    let mut second = config["profiles"][0].clone();
    second["schedulerName"] = profile.into();
    config["profiles"].as_array_mut().unwrap().push(second);
    let api = &plane.api;
    api.create_all(&[node("a", 4), node("b", 4), priority_class("high", 1000)]);
    let shim = Shim::start("run", &plane.file("kubeconfig"), &config);

    let held = api.create(&labelled_pod("held", "hold"));
    wait_until("the pod to wait", || shim.metric("scheduler_cache_size", &["assumed_pods"]) == 1.0);
    api.create(&labelled_pod("release", "release"));
    api.wait_bound(&held);
    // One cycle in ten is timed by plugin.
    for number in 0..10 {
        api.wait_bound(&api.create(&pod(&format!("web-{number}"), 0)));
    }
    api.wait_unschedulable(&api.create(&labelled_pod("failing", "fail")), "100% broken");
    api.wait_unschedulable(&api.create(&pod("huge", 9000)), "Insufficient cpu");

    let text = shim.get("/metrics").1;
    assert!(text.ends_with("# EOF\n"));
    let samples: Vec<_> = text.lines().filter(|line| !line.starts_with('#')).map(parse).collect();
    assert_eq!(BTreeSet::from_iter(&samples).len(), samples.len(), "a series is given twice");
    let shape =
        |(name, labels): &(&str, BTreeMap<&str, _>)| labels.keys().fold(name.to_string(), |all, key| all + " " + key);
    let shapes: BTreeSet<_> = samples.iter().map(shape).collect();
    let missing: Vec<_> = SERIES.trim().lines().map(str::trim).filter(|series| !shapes.contains(*series)).collect();
    assert!(missing.is_empty(), "{missing:?} are not among {shapes:#?}");
    let info = samples.iter().filter(|(series, _)| *series == "berth_plugin_info");
    let names = info.map(|(_, labels)| (labels["plugin"].as_str(), labels["profile"].as_str()));
    assert_eq!(BTreeSet::from_iter(names), [(name, "berth"), (name, profile)].into());

    let log = shim.log();
    let whole_lines = log.split_inclusive('\n').filter(|line| line.ends_with('\n'));
    let lines: Vec<Value> = whole_lines.map(|line| serde_json::from_str(line).expect(line)).collect();
    assert!(lines.iter().all(|line| ["timestamp", "level", "message"].iter().all(|field| line[field].is_string())));
    let said = lines.iter().find(|line| line["target"] == "plugin").unwrap();
    assert_eq!([&said["level"], &said["plugin"], &said["pod"]], ["WARN", name, "default/failing"]);
}

#[test]
fn a_scrape_shows_that_the_scheduling_thread_is_held_up() {
    let plane = ControlPlane::start();
    plane.api.create(&node("a", 4));
    let config = config(&[("gatekeeper", &gatekeeper(), json!({"timeout": "1h"}))]);
    let shim = Shim::start("run", &plane.file("kubeconfig"), &config);
    let responsive = || shim.metric("berth_scheduler_responsive", &[]);
    wait_until("the scheduling thread to answer", || responsive() == 1.0);
    plane.api.create(&labelled_pod("endless", "spin"));
    wait_until("the scheduling thread to be held up", || responsive() == 0.0);
    assert_eq!(shim.get("/livez").0, 200);
}

#[test]
fn explain_says_why_pending_and_why_there_and_changes_nothing() {
    let plane = ControlPlane::start();
    let (api, [mut best, mut plain, mut solo]) = (&plane.api, ["best", "plain", "solo"].map(|name| node(name, 4)));
    best["metadata"]["labels"]["score"] = "80".into();
    plain["status"]["allocatable"]["cpu"] = "1".into();
    solo["metadata"]["labels"]["solo"] = "".into();
    let (mut placed, mut squatter) = (pod("placed", 3000), pod("squatter", 0));
    (placed["spec"]["nodeName"], squatter["spec"]["nodeName"]) = ("best".into(), "solo".into());
    api.create_all(&[best, plain, solo, placed, squatter, pod("stuck", 2000), pod("free", 0)]);
    let state = || {
        (
            api.pods(),
            api.list("/api/v1/namespaces/default/events"),
            api.list("/apis/coordination.k8s.io/v1/leases").len(),
        )
    };
    let (before, plugin) = (state(), gatekeeper());
    let explain = |args: &str| {
        let mut command = Command::new(dist("bin/scheduler-shim"));
        command.arg("explain").args(args.split(' ')).arg("--plugin").arg(&plugin);
        command.arg("--cache-dir").arg(repository("dist/test-cache")).arg("--kubeconfig").arg(plane.file("kubeconfig"));
        command
    };
    let json = |pod: &str| serde_json::from_str::<Value>(&run(&mut explain(&format!("{pod} -o json")))).unwrap();
    let row = |report: &Value, name: &str| {
        report["nodes"].as_array().unwrap().iter().find(|it| it["name"] == name).cloned().unwrap()
    };

    let stuck = json("default/stuck");
    assert!(stuck["boundTo"].is_null() && stuck["node"].is_null());
    let message = "0/3 nodes are available: 1 node(s) had a pod already, 2 Insufficient cpu. preemption: 0/3 nodes are \
                   available: 1 Preemption is not helpful for scheduling, 2 No preemption victims found for incoming pod.";
    assert_eq!(stuck["message"], message);
    assert_eq!([&row(&stuck, "best")["plugin"], &row(&stuck, "solo")["plugin"]], ["NodeResourcesFit", "gatekeeper"]);

    // The placed pod fits only because its own request is not counted against it.
    let placed = json("default/placed");
    assert_eq!([&placed["boundTo"], &placed["node"]], ["best", "best"]);
    assert_eq!(row(&placed, "best")["scores"]["gatekeeper"], 80);

    for (pod, texts) in [
        ("default/stuck", ["default/stuck is Pending.", "it would fail", "node(s) had a pod already"]),
        ("placed", ["default/placed is bound to best.", "it would go to best.", "Insufficient cpu"]),
        ("free --node-selector=a=b", ["is Pending.", "it would fail", "no nodes available to schedule pods"]),
        ("free", ["default/free is Pending.", "it would go to best.", "gatekeeper"]),
    ] {
        let table = run(&mut explain(pod));
        assert!(texts.iter().all(|text| table.contains(text)), "{table}");
    }
    for (pod, error) in [("default/nobody", "there is no pod default/nobody"), ("a/../b", "is not NAMESPACE/POD")] {
        let output = explain(pod).output().unwrap();
        assert_eq!(output.status.code(), Some(2));
        assert!(String::from_utf8(output.stderr).unwrap().contains(error));
    }

    let config_file = plane.file("config.json");
    std::fs::write(&config_file, config(&[]).to_string()).unwrap();
    let warns = |command: &mut Command| {
        let output = command.output().unwrap();
        assert!(output.status.success());
        String::from_utf8(output.stderr).unwrap().contains("with the default plugins")
    };
    assert!(warns(&mut explain("free")));
    assert!(!warns(explain("free").arg("--config").arg(&config_file)));
    assert_eq!(state(), before);
}
