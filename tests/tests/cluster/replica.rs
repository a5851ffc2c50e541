//! One of Berth's own pods.

use std::process::{Command, Output};

use berth_tests::{Api, Value, run};

use crate::{kubectl, pods};

pub const NAMESPACE: &str = "berth-system";

/// A pod as it was when listed.
pub struct Replica {
    pod: Value,
}

impl Replica {
    /// The Deployment's pods that are not being deleted, by name.
    pub fn list(api: &Api) -> Vec<Self> {
        let pods = api.list(&format!("/api/v1/namespaces/{NAMESPACE}/pods"));
        let is_replica = |pod: &Value| pod["metadata"]["ownerReferences"][0]["kind"] == "ReplicaSet";
        pods.into_iter().filter(|pod| is_replica(pod) && !pods::is_leaving(pod)).map(|pod| Self { pod }).collect()
    }

    pub fn name(&self) -> &str {
        pods::name(&self.pod)
    }

    /// The scheduler's container, which a restart replaces.
    pub fn container(&self) -> &str {
        let id = self.pod["status"]["containerStatuses"][0]["containerID"].as_str();
        id.and_then(|id| id.strip_prefix("containerd://")).expect("the replica has a container")
    }

    /// The value of a metric with one series; none if the pod is not serving it.
    pub fn metric(&self, api: &Api, name: &str) -> Option<f64> {
        let metrics = self.metrics(api)?;
        let line = metrics.lines().find(|line| line.split(['{', ' ']).next() == Some(name))?;
        Some(line.rsplit(' ').next().unwrap().parse().unwrap())
    }

    pub fn metrics(&self, api: &Api) -> Option<String> {
        let path = format!("/api/v1/namespaces/{NAMESPACE}/pods/{}:10270/proxy/metrics", self.name());
        let (status, body) = api.raw("GET", &path, &[], b"").unwrap();
        (status == 200).then(|| String::from_utf8(body).unwrap())
    }

    pub fn log(&self) -> String {
        kubectl(&format!("logs --namespace {NAMESPACE} {} --container scheduler", self.name()))
    }

    /// Runs a command that must succeed in the scheduler's container.
    #[track_caller]
    pub fn exec(&self, command: &str) -> Printed {
        let mut kubectl = Command::new("kubectl");
        kubectl.args(["exec", "--namespace", NAMESPACE, self.name(), "--container", "scheduler", "--"]);
        let Output { status, stdout, stderr } = kubectl.args(command.split(' ')).output().unwrap();
        let printed = Printed { output: String::from_utf8(stdout).unwrap(), log: String::from_utf8(stderr).unwrap() };
        assert!(status.success(), "{command}: {}", printed.log);
        printed
    }

    /// Goes through the node's containerd, because a container's first process ignores `KILL` and `STOP` from within.
    pub fn signal(&self, signal: &str) {
        let socket = format!("/run/{}/containerd/containerd.sock", self.pod["spec"]["nodeName"].as_str().unwrap());
        let mut ctr = Command::new("ctr");
        ctr.args(["--address", &socket, "--namespace", "k8s.io"]);
        run(ctr.args(["tasks", "kill", "--signal", signal, self.container()]));
    }
}

pub struct Printed {
    pub output: String,
    pub log: String,
}
