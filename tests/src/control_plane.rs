use std::fs;
use std::path::PathBuf;
use std::process::Command;

use rustix::process::{Pid, Signal, kill_process};
use tempfile::TempDir;

use crate::{Api, repository, run, wait_until};

/// A real etcd and API server on loopback, from `scripts/control-plane`, stopped when dropped.
pub struct ControlPlane {
    pub api: Api,
    directory: TempDir,
}

fn script() -> Command {
    Command::new(repository("scripts/control-plane"))
}

impl ControlPlane {
    pub fn start() -> Self {
        Self::start_with(&[])
    }

    /// With further flags for the API server.
    pub fn start_with(flags: &[&str]) -> Self {
        let directory = TempDir::new().unwrap();
        run(script().arg("up").arg(directory.path()).args(flags));
        let read = |name| fs::read_to_string(directory.path().join(name)).unwrap();
        let header = read("admin.header");
        let api =
            Api::new(read("server").trim(), header.split_whitespace().last().unwrap(), read("tls.crt").as_bytes());
        Self { api, directory }
    }

    /// A file in the control plane's directory, such as `kubeconfig` or `kube-scheduler.log`. Tests may add their own.
    pub fn file(&self, name: &str) -> PathBuf {
        self.directory.path().join(name)
    }

    /// Starts or replaces the stock kube-scheduler. `config` is what follows `apiVersion` and `kind`.
    pub fn start_scheduler(&self, config: &str, flags: &[&str]) {
        let (path, head) = (
            self.file("scheduler-config.yaml"),
            "apiVersion: kubescheduler.config.k8s.io/v1\nkind: KubeSchedulerConfiguration",
        );
        fs::write(&path, format!("{head}\n{config}")).unwrap();
        run(script().arg("scheduler").arg(self.directory.path()).arg(path).args(flags));
    }

    /// A client with kube-scheduler's name and rights.
    pub fn scheduler_api(&self) -> Api {
        let tokens = fs::read_to_string(self.file("tokens.csv")).unwrap();
        let line = tokens.lines().find(|line| line.contains("system:kube-scheduler")).unwrap();
        let mut api = self.api.clone();
        api.token = line.split(',').next().unwrap().into();
        api
    }

    pub fn with_scheduler_paused(&self, work: impl FnOnce()) {
        let pid = fs::read_to_string(self.file("kube-scheduler.pid")).unwrap();
        let pid = Pid::from_raw(pid.trim().parse().unwrap()).unwrap();
        kill_process(pid, Signal::STOP).unwrap();
        // On a busy machine, its other threads run on until one of them gets to take the signal.
        let status = format!("/proc/{}/status", pid.as_raw_nonzero());
        wait_until("kube-scheduler to stop", || fs::read_to_string(&status).unwrap().contains("T (stopped)"));
        work();
        kill_process(pid, Signal::CONT).unwrap();
    }

    /// Installs PodGroups, ElasticQuotas, Queues and NodeResourceTopologies, and waits until they are served.
    pub fn install_crds(&self) {
        run(self.kubectl().args(["create", "-f"]).arg(repository("tests/fixtures/crds.yaml")));
        self.wait_crds_served();
    }

    pub fn wait_crds_served(&self) {
        self.api.wait_served("/apis/scheduling.x-k8s.io/v1alpha1/podgroups");
        self.api.wait_served("/apis/scheduling.x-k8s.io/v1alpha1/elasticquotas");
        self.api.wait_served("/apis/topology.node.k8s.io/v1alpha2/noderesourcetopologies");
    }

    /// Starts kube-controller-manager with these controllers, such as `job,deployment`.
    pub fn start_controllers(&self, names: &str) {
        run(script().arg("controllers").arg(self.directory.path()).arg(names));
    }

    /// Kills the API server, and waits until a new one is ready on the same port and etcd.
    pub fn restart_api_server(&self) {
        run(script().arg("restart").arg(self.directory.path()));
    }

    /// `kubectl`, as the administrator.
    pub fn kubectl(&self) -> Command {
        let mut command = Command::new("kubectl");
        command.arg("--kubeconfig").arg(self.file("kubeconfig")).arg("--cache-dir").arg(self.file("kubectl-cache"));
        command
    }
}

impl Drop for ControlPlane {
    fn drop(&mut self) {
        let _ = script().arg("down").arg(self.directory.path()).status();
    }
}
