//! Pods that really run, and what the API server says of them.

use std::process::Command;

use berth_tests::{Value, json, objects, run};

pub const BERTH: &str = "berth";
pub const KUBE_SCHEDULER: &str = "default-scheduler";
pub const NODES: [&str; 2] = ["node-1", "node-2"];
/// The highest class that an ordinary user can make.
pub const HIGH_PRIORITY: &str = "high";

/// The file that says how many seconds a pod takes to stop.
const DELAY_FILE: &str = "/tmp/delay";

/// A pod in `default` that runs until it is deleted, and then stops at once.
pub fn pod(name: &str, scheduler: &str, millicores: u32) -> Value {
    let script =
        format!("echo 0 >{DELAY_FILE}; trap 'sleep $(cat {DELAY_FILE}); exit 0' TERM; sleep 2147483647 & wait");
    let mut pod = objects::pod(name, millicores);
    pod["spec"]["schedulerName"] = scheduler.into();
    pod["spec"]["automountServiceAccountToken"] = false.into();
    pod["spec"]["containers"][0]["image"] = "localhost/busybox:local".into();
    pod["spec"]["containers"][0]["command"] = json!(["sh", "-c", script]);
    pod
}

/// As [`pod`], for one node alone.
pub fn pod_for(node: &str, name: &str, scheduler: &str, millicores: u32) -> Value {
    let mut pod = pod(name, scheduler, millicores);
    pod["spec"]["nodeSelector"] = json!({"kubernetes.io/hostname": node});
    pod
}

/// Makes a running pod take so long to stop.
pub fn delay_stop(pod: &Value, seconds: u32) {
    let script = format!("until [ -s {DELAY_FILE} ]; do sleep 0.1; done; echo {seconds} >{DELAY_FILE}");
    run(Command::new("kubectl").args(["exec", name(pod), "--", "sh", "-c", &script]));
}

pub fn name(object: &Value) -> &str {
    object["metadata"]["name"].as_str().unwrap()
}

pub fn is_bound(pod: &Value) -> bool {
    pod["spec"]["nodeName"].is_string()
}

pub fn is_running(pod: &Value) -> bool {
    pod["status"]["phase"] == "Running"
}

pub fn is_leaving(pod: &Value) -> bool {
    pod["metadata"]["deletionTimestamp"].is_string()
}

/// Why the pod's kubelet refused to run it, if it did.
pub fn rejection(pod: &Value) -> Option<String> {
    let status = &pod["status"];
    let reason = status["reason"].as_str().filter(|_| status["phase"] == "Failed")?;
    Some(format!("{} on {}: {reason}: {}", name(pod), pod["spec"]["nodeName"], status["message"]))
}
