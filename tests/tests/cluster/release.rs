//! The chart's release, which stays installed from one test to the next.

use std::path::PathBuf;
use std::process::Command;
use std::{env, fs};

use berth_tests::{Api, Value, json, run, wait_for, wait_until};

use crate::kubectl;
use crate::replica::{NAMESPACE, Replica};

pub struct Release {
    api: Api,
    /// What is installed; none if nothing is, or if a test has tampered with it.
    values: Option<Value>,
}

fn helm(args: &str) -> Command {
    let mut helm = Command::new("helm");
    helm.args(args.split(' ')).args(["--namespace", NAMESPACE, "--timeout=3m"]);
    helm
}

impl Release {
    /// Makes the release's namespace, which admits only `restricted` pods.
    pub fn new(api: Api) -> Self {
        let metadata = json!({"name": NAMESPACE, "labels": {"pod-security.kubernetes.io/enforce": "restricted"}});
        api.create(&json!({"apiVersion": "v1", "kind": "Namespace", "metadata": metadata}));
        Self { api, values: None }
    }

    /// Installs or upgrades to these values, unless they are in place.
    pub fn require(&mut self, values: &Value) {
        if self.values.is_none() {
            self.uninstall();
        }
        if self.values.as_ref() != Some(values) {
            self.upgrade(values).unwrap_or_else(|error| panic!("{error}"));
        }
        self.wait_guarded();
    }

    /// `helm upgrade --install --wait`, with the test's image. The error is what Helm printed.
    pub fn upgrade(&mut self, values: &Value) -> Result<(), String> {
        let package = PathBuf::from(env::var_os("BERTH_PACKAGE").unwrap());
        let file = tempfile::NamedTempFile::new().unwrap();
        fs::write(&file, values.to_string()).unwrap();

        self.values = None;
        let mut helm = helm("upgrade --install --wait --set image.repository=localhost/berth,image.tag=local berth");
        let output = helm.arg(package.join("deploy/chart")).arg("--values").arg(file.path()).output().unwrap();
        if !output.status.success() {
            return Err(String::from_utf8(output.stderr).unwrap());
        }
        self.values = Some(values.clone());
        // Tests count the room on the nodes, so no pod of an earlier revision may be left.
        self.wait_only_replicas(2);
        Ok(())
    }

    pub fn uninstall(&mut self) {
        self.values = None;
        run(&mut helm("uninstall berth --ignore-not-found"));
        self.wait_only_replicas(0);
    }

    pub fn scale_to_zero(&mut self) {
        self.values = None;
        kubectl(&format!("scale deployment/berth --namespace {NAMESPACE} --replicas=0"));
        self.wait_only_replicas(0);
    }

    /// Stops every replica with a signal, so that its ports stay open and nothing answers.
    pub fn freeze(&mut self) {
        self.values = None;
        self.replicas().iter().for_each(|replica| replica.signal("SIGSTOP"));
    }

    pub fn thaw(&self) {
        self.replicas().iter().for_each(|replica| replica.signal("SIGCONT"));
    }

    /// The replicas' containers. A restart or a new pod changes them.
    pub fn containers(&self) -> Vec<String> {
        self.replicas().iter().map(|replica| replica.container().to_owned()).collect()
    }

    pub fn replicas(&self) -> Vec<Replica> {
        Replica::list(&self.api)
    }

    /// Waits until the guard is in effect, and gives the leader.
    pub fn wait_guarded(&self) -> Replica {
        let is_guarding = |replica: &Replica| replica.metric(&self.api, "berth_guard_in_effect") == Some(1.0);
        let is_leading = |replica: &Replica| replica.metric(&self.api, "leader_election_master_status") == Some(1.0);
        wait_for("a leader whose guard is in effect", || {
            self.replicas().into_iter().find(|replica| is_leading(replica) && is_guarding(replica))
        })
    }

    /// The config that a replica would load if it started now.
    pub fn stored_config(&self) -> Value {
        self.api.call("GET", &format!("/api/v1/namespaces/{NAMESPACE}/configmaps/berth"), None)["data"].take()
    }

    /// A hook's pod may stay, but holds no room once it has ended.
    fn wait_only_replicas(&self, count: usize) {
        let unfinished = "status.phase!%3DSucceeded,status.phase!%3DFailed";
        let path = format!("/api/v1/namespaces/{NAMESPACE}/pods?fieldSelector={unfinished}");
        wait_until(&format!("Berth to have {count} pods"), || self.api.list(&path).len() == count);
    }
}
