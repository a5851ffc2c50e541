//! The one cluster, which the tests take in turn.

use std::ops::{Deref, DerefMut};
use std::path::Path;
use std::process::Command;
use std::sync::{LazyLock, Mutex, MutexGuard, PoisonError};
use std::{env, fs, thread};

use berth_tests::objects::{millicores, priority_class};
use berth_tests::{Api, Value, json, wait_for, wait_until};

use crate::kubectl;
use crate::pods::{self, HIGH_PRIORITY, KUBE_SCHEDULER};
use crate::release::Release;
use crate::replica::NAMESPACE;

static CLUSTER: LazyLock<Mutex<Cluster>> = LazyLock::new(|| Mutex::new(Cluster::connect()));

pub struct Cluster {
    pub api: Api,
    pub release: Release,
}

impl Cluster {
    /// Waits for its turn, and gives a cluster that holds only the chart with its defaults.
    pub fn take() -> Turn {
        Self::take_with(&json!({}))
    }

    /// As [`take`](Self::take), with these values for the chart.
    pub fn take_with(values: &Value) -> Turn {
        // What a failed test left behind is cleared like anything else.
        let mut cluster = Turn(CLUSTER.lock().unwrap_or_else(PoisonError::into_inner));
        cluster.clear();
        cluster.release.require(values);
        cluster
    }

    fn connect() -> Self {
        assert!(env::var_os("BERTH_PACKAGE").is_some(), "these tests change a whole cluster; run `make test-cluster`");
        kubectl("create serviceaccount tests");
        kubectl("create clusterrolebinding tests --clusterrole=cluster-admin --serviceaccount=default:tests");
        let token = kubectl("create token tests --duration=24h");
        let server = kubectl("config view --output=jsonpath={.clusters[0].cluster.server}");
        let kubeconfig = env::var_os("KUBECONFIG").unwrap();
        let authority = fs::read(Path::new(&kubeconfig).with_file_name("pki/ca.crt")).unwrap();

        let api = Api::new(&server, token.trim(), &authority);
        api.wait_served("/api/v1/nodes");
        api.create(&priority_class(HIGH_PRIORITY, 1_000_000_000));
        Self { release: Release::new(api.clone()), api }
    }

    fn clear(&self) {
        kubectl("delete deployments --all --cascade=foreground");
        kubectl("delete namespaces --selector=berth/scheduler-name");
        self.remove_pods("");
    }

    /// Deletes the pods of `default` that match a label selector, and waits until their kubelets have stopped them.
    pub fn remove_pods(&self, selector: &str) {
        let path = format!("/api/v1/namespaces/default/pods?labelSelector={selector}");
        // Pending pods go first, or they would take the room of the others.
        self.api.call("DELETE", &format!("{path}&fieldSelector=spec.nodeName%3D"), None);
        self.api.call("DELETE", &path, None);
        wait_until("the pods to be gone", || self.api.list(&path).is_empty());
    }

    /// The pods of `default` that match a label selector. Fails if a kubelet has rejected any pod of the cluster.
    #[track_caller]
    pub fn admitted_pods(&self, selector: &str) -> Vec<Value> {
        let pods = self.api.list(&format!("/api/v1/namespaces/default/pods?labelSelector={selector}"));
        let rejections = Vec::from_iter(self.api.pods().iter().filter_map(pods::rejection));
        assert!(rejections.is_empty(), "kubelets rejected pods:\n{}", rejections.join("\n"));
        pods
    }

    /// Waits until so many of the matching pods run, and every binding among them has its kubelet's verdict.
    #[track_caller]
    pub fn wait_settled(&self, selector: &str, running: usize) -> Vec<Value> {
        wait_for(&format!("{running} pods with {selector} to run"), || {
            let bound = Vec::from_iter(self.admitted_pods(selector).into_iter().filter(pods::is_bound));
            (bound.len() == running && bound.iter().all(pods::is_running)).then_some(bound)
        })
    }

    /// Gives the pod once it runs.
    #[track_caller]
    pub fn wait_running(&self, pod: &Value) -> Value {
        wait_for(&format!("{} to run", pods::name(pod)), || {
            let pod = self.api.get(pod);
            assert_eq!(pods::rejection(&pod), None);
            pods::is_running(&pod).then_some(pod)
        })
    }

    /// Leaves just so much CPU free on each node, whatever the machine's size. Nothing can preempt the filler.
    pub fn leave_free(&self, nodes: &[&str], millicores: u32) {
        let fillers = Vec::from_iter(nodes.iter().map(|node| {
            let spare = self.free_millicores(node).checked_sub(millicores).expect("the tests need two cores");
            let mut filler = pods::pod(&format!("filler-{node}"), KUBE_SCHEDULER, spare);
            filler["spec"]["nodeName"] = (*node).into();
            filler["spec"]["priorityClassName"] = "system-node-critical".into();
            self.api.create(&filler)
        }));
        for filler in &fillers {
            self.wait_running(filler);
        }
    }

    fn free_millicores(&self, node: &str) -> u32 {
        let allocatable = &self.api.call("GET", &format!("/api/v1/nodes/{node}"), None)["status"]["allocatable"];
        let selector = format!("spec.nodeName%3D{node},status.phase!%3DSucceeded,status.phase!%3DFailed");
        let pods = self.api.list(&format!("/api/v1/pods?fieldSelector={selector}"));
        let requests = pods.iter().map(|pod| millicores(&pod["spec"]["containers"][0]["resources"]["requests"]["cpu"]));
        u32::try_from(millicores(&allocatable["cpu"]) - requests.sum::<u64>()).unwrap()
    }
}

/// A test's hold on the cluster. A failed test prints what it saw, before the next test clears that away.
pub struct Turn(MutexGuard<'static, Cluster>);

impl Deref for Turn {
    type Target = Cluster;

    fn deref(&self) -> &Cluster {
        &self.0
    }
}

impl DerefMut for Turn {
    fn deref_mut(&mut self) -> &mut Cluster {
        &mut self.0
    }
}

impl Drop for Turn {
    fn drop(&mut self) {
        if !thread::panicking() {
            return;
        }
        let logs = format!("logs --namespace {NAMESPACE} --selector app.kubernetes.io/name --prefix --tail=40");
        for args in ["get pods --all-namespaces --output=wide", &logs] {
            // A second panic would abort the other tests.
            if let Ok(output) = Command::new("kubectl").args(args.split(' ')).output() {
                println!("kubectl {args}\n{}", String::from_utf8_lossy(&output.stdout));
            }
        }
    }
}
