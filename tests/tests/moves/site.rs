//! A cluster whose pods start, and Berth on it.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::thread::{self, JoinHandle};
use std::time::Duration;

use berth_tests::objects::{self, set};
use berth_tests::{Api, ControlPlane, Shim, Value, config, json, wait_for, wait_until, with_rebalancing};

/// A pod on a node with this in its name starts only when a test says so.
pub const SLOW: &str = "slow";
/// How long to go on watching for something that must not happen. It outlasts the pause before a new plan.
pub const QUIET: Duration = Duration::from_secs(5);

/// Makes each bound pod Ready.
struct Kubelets {
    is_running: Arc<AtomicBool>,
    thread: Option<JoinHandle<()>>,
}

/// The pod may be gone by now.
pub fn make_ready(api: &Api, pod: &Value) {
    let path = format!("/api/v1/namespaces/default/pods/{}/status", name(pod));
    let ready = json!({"status": {"phase": "Running", "conditions": [{"type": "Ready", "status": "True"}]}});
    api.raw("PATCH", &path, &[("Content-Type", "application/merge-patch+json")], ready.to_string().as_bytes()).unwrap();
}

impl Kubelets {
    fn start(api: Api) -> Self {
        let is_running = Arc::new(AtomicBool::new(true));
        let goes_on = Arc::clone(&is_running);
        let thread = thread::spawn(move || {
            while goes_on.load(Ordering::Relaxed) {
                let starting =
                    api.list("/api/v1/pods?resourceVersion=0&fieldSelector=status.phase%3DPending,spec.nodeName!%3D");
                for pod in starting.iter().filter(|pod| !node_of(pod).contains(SLOW)) {
                    make_ready(&api, pod);
                }
                thread::sleep(Duration::from_millis(100));
            }
        });
        Self { is_running, thread: Some(thread) }
    }
}

impl Drop for Kubelets {
    fn drop(&mut self) {
        self.is_running.store(false, Ordering::Relaxed);
        // If the thread has failed, so has the test.
        let _ = self.thread.take().map(JoinHandle::join);
    }
}

pub fn name(object: &Value) -> &str {
    object["metadata"]["name"].as_str().unwrap()
}

/// Empty for a pending pod.
pub fn node_of(pod: &Value) -> &str {
    pod["spec"]["nodeName"].as_str().unwrap_or_default()
}

/// A config that moves pods at once and fast, unless these args say otherwise.
pub fn rebalancing(args: &Value) -> Value {
    let mut all = json!({"settleSeconds": 0, "intervalSeconds": 1, "maxMovesPerMinute": 6000});
    all.as_object_mut().unwrap().extend(args.as_object().unwrap().clone());
    with_rebalancing(config(&[]), all)
}

pub struct Site {
    /// It is dropped before the control plane.
    _kubelets: Kubelets,
    pub plane: ControlPlane,
    pub api: Api,
}

impl Site {
    pub fn start() -> Self {
        let site = Self::without_controllers();
        site.start_controllers();
        site
    }

    pub fn without_controllers() -> Self {
        let plane = ControlPlane::start();
        let api = plane.api.clone();
        Self { _kubelets: Kubelets::start(api.clone()), plane, api }
    }

    pub fn start_controllers(&self) {
        self.plane.start_controllers("deployment,replicaset,statefulset,disruption");
    }

    /// A replica that needs no Lease, so that it takes over as soon as another is killed.
    pub fn berth(&self, args: &Value) -> Shim {
        let config = set(rebalancing(args), "leaderElection.leaderElect", false);
        Shim::start("run", &self.plane.file("kubeconfig"), &config)
    }

    /// The API server leaves a deletion half done if its client dies meanwhile, and a kubelet then finishes it.
    pub fn remove_terminating_pods(&self) {
        for pod in self.api.pods().iter().filter(|pod| pod["metadata"]["deletionTimestamp"].is_string()) {
            let path = format!("/api/v1/namespaces/default/pods/{}?gracePeriodSeconds=0", name(pod));
            self.api.raw("DELETE", &path, &[], b"").unwrap();
        }
    }

    /// A node of four CPUs, of which a pod with no controller takes so much for good.
    pub fn add_anchored_node(&self, node: &str, millicores: u32) {
        self.api.create(&objects::node(node, 4));
        self.api.create(&set(objects::pod(&format!("anchor-{node}"), millicores), "spec.nodeName", node));
    }

    /// Creates a workload, puts its pods on the node, and waits until they are Ready. No Berth runs yet.
    pub fn run_on(&self, node: &str, workload: &Value) -> Vec<Value> {
        let size = self.api.create(workload)["spec"]["replicas"].as_u64().unwrap() as usize;
        wait_for("the workload to run", || {
            let pods = self.pods_of(name(workload));
            for pod in pods.iter().filter(|pod| node_of(pod).is_empty()) {
                assert!(self.bind(pod, node));
            }
            (pods.iter().filter(|pod| pod["status"]["phase"] == "Running").count() == size).then_some(pods)
        })
    }

    /// Binds as another scheduler would, and tells whether the API server took that.
    pub fn bind(&self, pod: &Value, node: &str) -> bool {
        let binding = json!({"metadata": {"name": name(pod), "uid": pod["metadata"]["uid"]}, "target": {"name": node}});
        let path = format!("/api/v1/namespaces/default/pods/{}/binding", name(pod));
        self.api.raw("POST", &path, &[("Content-Type", "application/json")], binding.to_string().as_bytes()).unwrap().0
            == 201
    }

    pub fn pods_of(&self, app: &str) -> Vec<Value> {
        let pods = self.api.list(&format!("/api/v1/namespaces/default/pods?labelSelector=app%3D{app}"));
        pods.into_iter().map(|pod| set(set(pod, "apiVersion", "v1"), "kind", "Pod")).collect()
    }

    /// The nodes of the app's pods, sorted.
    pub fn nodes_of(&self, app: &str) -> Vec<String> {
        let mut nodes = Vec::from_iter(self.pods_of(app).iter().map(|pod| node_of(pod).to_owned()));
        nodes.sort();
        nodes
    }

    #[track_caller]
    pub fn wait_nodes(&self, app: &str, nodes: &[&str]) {
        wait_until(&format!("{app} to be on {nodes:?}"), || self.nodes_of(app) == nodes);
    }

    #[track_caller]
    pub fn wait_pod_on(&self, app: &str, node: &str) -> Value {
        wait_for(&format!("a pod of {app} on {node}"), || {
            self.pods_of(app).into_iter().find(|pod| node_of(pod) == node)
        })
    }

    /// How many pods the Eviction API has evicted, by the API server's own count.
    pub fn evictions(&self) -> usize {
        let metrics = String::from_utf8(self.api.raw("GET", "/metrics", &[], b"").unwrap().1).unwrap();
        let is_counted =
            |line: &&str| line.starts_with("apiserver_request_total{code=\"201\"") && line.contains("\"eviction\"");
        metrics.lines().filter(is_counted).map(|line| line.rsplit(' ').next().unwrap().parse::<usize>().unwrap()).sum()
    }
}
