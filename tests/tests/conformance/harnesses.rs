//! The SDKs' test harnesses must drive the plugin as the scheduler does, and so give the same transcripts.

use std::collections::BTreeMap;
use std::fs;
use std::process::Command;

use berth_sdk::testing::Harness;
use berth_tests::{Value, json, repository};
use conformance::Conformance;
use serde::{Deserialize, Serialize};
use tempfile::TempDir;

use crate::{CASES, case_file, text};

/// A case, in the terms that both harnesses take.
#[derive(Default, Serialize)]
struct Job {
    config: Value,
    objects: Vec<Value>,
    /// The pods that have no node yet.
    pods: Vec<Value>,
    /// By node.
    devices: BTreeMap<String, Value>,
    requests: Vec<Value>,
}

/// What a harness made of one pod.
#[derive(Default, Deserialize)]
#[serde(default)]
struct Ending {
    node: Option<String>,
    reason: String,
    devices: Vec<String>,
    requests: Vec<Vec<String>>,
}

fn documents(file: &str) -> Vec<Value> {
    let text = case_file(file);
    text.split("\n---\n").map(|document| serde_saphyr::from_str(document).unwrap()).collect()
}

fn items(list: &Value) -> impl Iterator<Item = &Value> {
    list.as_array().unwrap().iter()
}

/// Takes each value of a mapping out of its wrapper, as in `{model: {string: a100}}`.
fn unwrapped(mapping: &Value, wrapper: &str) -> Value {
    mapping.as_object().unwrap().iter().map(|(key, value)| (key.clone(), value[wrapper].clone())).collect()
}

fn device(written: &Value, driver: &Value) -> Value {
    let attributes = unwrapped(&written["attributes"], "string");
    let capacity = unwrapped(&written["capacity"], "value");
    json!({"name": written["name"], "class": "gpu", "driver": driver, "attributes": attributes, "capacity": capacity})
}

fn request(written: &Value, claim: &Value) -> Value {
    let exactly = &written["exactly"];
    json!({"claim": claim, "name": written["name"], "class": exactly["deviceClassName"], "count": exactly["count"]})
}

fn job(case: &str) -> Job {
    let config = documents("config.yaml")[0]["profiles"][0]["pluginConfig"][0]["args"]["guestConfig"].clone();
    let mut job = Job { config, ..Job::default() };
    for object in documents(&format!("{case}.yaml")) {
        let spec = &object["spec"];
        match text(&object["kind"]) {
            "Pod" if spec["nodeName"].is_null() => job.pods.push(object),
            "ResourceSlice" => {
                let devices = items(&spec["devices"]).map(|written| device(written, &spec["driver"]));
                job.devices.insert(text(&spec["nodeName"]).into(), devices.collect());
            }
            "ResourceClaim" => {
                let claim = &object["metadata"]["name"];
                job.requests.extend(items(&spec["devices"]["requests"]).map(|written| request(written, claim)));
            }
            _ => job.objects.push(object),
        }
    }
    job
}

/// The line that the scheduler would log for a request, if any.
fn log_line(request: &[String]) -> Option<String> {
    match request {
        [tag, _level, line] if tag == "Log" => Some(line.clone()),
        [tag, _type, reason, note] if tag == "Event" => Some(format!("event {reason}: {note}")),
        _ => None,
    }
}

/// A harness gives only the plugin's reasons, so an unplaced pod's recorded message must hold each of them.
fn assert_matches_transcript(case: &str, job: &Job, endings: &[Ending]) {
    let recorded = case_file(&format!("{case}.txt"));
    let names = job.pods.iter().map(|pod| text(&pod["metadata"]["name"]));
    let mut logs = BTreeMap::new();
    let mut outcomes = String::new();
    for (name, ending) in names.zip(endings) {
        // The scheduler logs a plugin's lines at once, and its events later.
        let (events, others): (Vec<_>, Vec<_>) = ending.requests.iter().partition(|request| request[0] == "Event");
        let lines = others.into_iter().chain(events).filter_map(|request| log_line(request));
        logs.insert(name, String::from_iter(lines.map(|line| format!("{name}: {line}\n"))));
        let result = match &ending.node {
            Some(node) => [std::slice::from_ref(node), &ending.devices].concat().join(" "),
            None => {
                let message = recorded.lines().find_map(|line| line.strip_prefix(&format!("{name} => "))).unwrap();
                let reason = &ending.reason;
                let agrees = !reason.is_empty() && reason.lines().all(|line| message.contains(line));
                assert!(agrees, "{case}: {name} was stopped by {reason:?}, and in the scheduler by {message:?}");
                message.into()
            }
        };
        outcomes += &format!("{name} => {result}\n");
    }
    assert_eq!(String::from_iter(logs.into_values()) + &outcomes, recorded, "{case}");
}

#[test]
fn rust_conforms_under_its_harness() {
    for case in CASES {
        let job = job(case);
        let mut harness = Harness::<Conformance>::new(&job.config).unwrap();
        harness.set_name("conformance");
        job.objects.iter().for_each(|object| harness.apply(object));
        job.devices.iter().for_each(|(node, devices)| harness.set_devices(node, devices));
        harness.set_device_requests(&json!(job.requests));
        let endings = harness.schedule(&job.pods).into_iter().map(|outcome| Ending {
            node: outcome.node,
            reason: outcome.status.reason().into(),
            devices: outcome.devices,
            requests: outcome.requests,
        });
        assert_matches_transcript(case, &job, &Vec::from_iter(endings));
    }
}

#[test]
fn go_conforms_under_its_harness() {
    let directory = TempDir::new().unwrap();
    let jobs_file = directory.path().join("jobs.json");
    let endings_file = directory.path().join("endings.json");
    let jobs = CASES.map(job);
    fs::write(&jobs_file, json!(jobs).to_string()).unwrap();

    let mut go = Command::new("go");
    go.current_dir(repository("tests/go-plugins/conformance")).args(["test", "-count=1"]);
    let output = go.env("BERTH_JOBS", jobs_file).env("BERTH_ENDINGS", &endings_file).output().unwrap();
    let report = [output.stdout, output.stderr].concat();
    assert!(output.status.success(), "{}", String::from_utf8_lossy(&report));

    let endings: Vec<Vec<Ending>> = serde_json::from_slice(&fs::read(endings_file).unwrap()).unwrap();
    for (position, case) in CASES.iter().enumerate() {
        assert_matches_transcript(case, &jobs[position], &endings[position]);
    }
}
