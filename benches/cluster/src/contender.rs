//! Starting each of the schedulers that are compared.

use std::fs;
use std::sync::Arc;

use berth_tests::{Api, ControlPlane, Guard, Shim, config, json, wait_until};
use rustix::process::{Pid, Signal, kill_process};
use serde_json::value::RawValue;

use crate::build::Build;
use crate::metrics::Metrics;

#[derive(Clone, Copy, PartialEq, clap::ValueEnum, serde::Serialize)]
#[serde(rename_all = "kebab-case")]
pub enum Contender {
    Berth,
    StockSampling,
    StockDefaultQps,
    StockAllNodes,
    IdleExtender,
    Extender,
}

/// A contender that has loaded the cluster.
pub struct Running<'a> {
    plane: &'a ControlPlane,
    /// The process that takes pods from the queue.
    pub scheduler: u32,
    shim: Option<Shim>,
    guard: Option<Guard>,
    stock_metrics: Option<Api>,
    idle_extender: Option<Arc<tiny_http::Server>>,
}

/// Passes every node, without so much as reading their names, and scores none.
fn start_idle_extender() -> Arc<tiny_http::Server> {
    #[derive(serde::Deserialize, serde::Serialize)]
    struct Names<'a> {
        #[serde(borrow, rename = "NodeNames")]
        names: &'a RawValue,
    }
    let listener = std::net::TcpListener::bind("127.0.0.1:0").unwrap();
    // Connections inherit this. Without it, each reply would wait for a delayed acknowledgement.
    rustix::net::sockopt::set_tcp_nodelay(&listener, true).unwrap();
    let server = Arc::new(tiny_http::Server::from_listener(listener, None).unwrap());
    let requests = server.clone();
    std::thread::spawn(move || {
        for mut request in requests.incoming_requests() {
            let body = std::io::read_to_string(request.as_reader()).unwrap();
            let names = serde_json::from_str::<Names>(&body).ok().filter(|_| request.url() == "/filter");
            let reply = names.map_or("[]".into(), |names| serde_json::to_string(&names).unwrap());
            let _ = request.respond(tiny_http::Response::from_string(reply).with_chunked_threshold(usize::MAX));
        }
    });
    server
}

fn start_shim(plane: &ControlPlane, verb: &str, flags: &[String]) -> Shim {
    let build = Build::current();
    let plugins =
        ["node-number", "image-locality"].map(|name| (name, build.compiled_plugin(&format!("plugins/{name}.wasm"))));
    let mut config = config(&plugins.each_ref().map(|(name, path)| (*name, path.as_path(), json!({}))));
    // It is paused while the backlog is made, and kube-scheduler does not elect here either.
    config["leaderElection"] = json!({"leaderElect": false});
    build.start(verb, plane, &config, flags)
}

impl Contender {
    pub fn title(self) -> &'static str {
        match self {
            Self::Berth => "Berth, two plugins, every node",
            Self::StockSampling => "kube-scheduler, default sampling",
            Self::StockDefaultQps => "the same, at its default qps",
            Self::StockAllNodes => "kube-scheduler, every node",
            Self::IdleExtender => "the same, with an idle extender",
            Self::Extender => "the same, with Berth's extender",
        }
    }

    pub fn scheduler_name(self) -> &'static str {
        if self == Self::Berth { "berth" } else { "default-scheduler" }
    }

    /// Berth has its guard on, as the chart sets it up.
    pub fn start(self, plane: &ControlPlane) -> Running<'_> {
        if self == Self::Berth {
            Running::berth(plane, Some(Guard::new(plane)))
        } else {
            self.start_kube_scheduler(plane)
        }
    }

    pub fn start_without_guard(self, plane: &ControlPlane) -> Running<'_> {
        if self == Self::Berth { Running::berth(plane, None) } else { self.start_kube_scheduler(plane) }
    }

    fn start_kube_scheduler(self, plane: &ControlPlane) -> Running<'_> {
        let shim = (self == Self::Extender).then(|| start_shim(plane, "extender", &[]));
        let idle_extender = (self == Self::IdleExtender).then(start_idle_extender);
        let kubeconfig = plane.file("scheduler.kubeconfig");
        let limits = if self == Self::StockDefaultQps { "" } else { ", qps: 100000, burst: 100000" };
        let mut config = format!("clientConnection: {{kubeconfig: {kubeconfig:?}{limits}}}\n");
        if !matches!(self, Self::StockSampling | Self::StockDefaultQps) {
            config += "percentageOfNodesToScore: 100\n";
        }
        let address = shim.as_ref().map(|shim| shim.address.clone());
        if let Some(address) = address.or(idle_extender.as_ref().map(|server| server.server_addr().to_string())) {
            let verbs = "filterVerb: filter, prioritizeVerb: prioritize, weight: 1, nodeCacheCapable: true";
            config += &format!("extenders: [{{urlPrefix: 'http://{address}', {verbs}}}]\n");
        }
        plane.start_scheduler(&config, &[]);

        let scheduler: u32 = fs::read_to_string(plane.file("kube-scheduler.pid")).unwrap().trim().parse().unwrap();
        let flags = procfs::process::Process::new(scheduler as i32).unwrap().cmdline().unwrap();
        let port = flags.iter().find_map(|flag| flag.strip_prefix("--secure-port=")).unwrap();
        let metrics =
            Api::new(&format!("https://127.0.0.1:{port}"), &plane.api.token, &fs::read(plane.file("tls.crt")).unwrap());
        Running { plane, scheduler, shim, guard: None, stock_metrics: Some(metrics), idle_extender }
    }
}

impl<'a> Running<'a> {
    fn berth(plane: &'a ControlPlane, guard: Option<Guard>) -> Self {
        let shim = start_shim(plane, "run", &guard.as_ref().map(Guard::flags).unwrap_or_default());
        if let Some(guard) = &guard {
            guard.install(plane);
            shim.wait_guarding();
        }
        Self { plane, scheduler: shim.pid(), shim: Some(shim), guard, stock_metrics: None, idle_extender: None }
    }

    /// How many bindings of other schedulers Berth's guard has allowed.
    pub fn allowed_bindings(&self) -> f64 {
        let labels = [r#"kind="binding""#, r#"result="allowed""#];
        self.shim.as_ref().map_or(0.0, |shim| shim.metric("berth_guard_reviews_total", &labels))
    }

    /// The scheduler, and Berth's extender if that is another process.
    pub fn processes(&self) -> Vec<u32> {
        let extender = self.shim.as_ref().map(Shim::pid).filter(|pid| *pid != self.scheduler);
        [self.scheduler].into_iter().chain(extender).collect()
    }

    pub fn signal(&self, signal: Signal) {
        kill_process(Pid::from_raw(self.scheduler as i32).unwrap(), signal).unwrap();
    }

    pub fn metrics(&self) -> Metrics {
        Metrics::new(match &self.stock_metrics {
            Some(api) => String::from_utf8(api.raw("GET", "/metrics", &[], &[]).unwrap().1).unwrap(),
            None => self.shim.as_ref().unwrap().get("/metrics").1,
        })
    }
}

impl Drop for Running<'_> {
    fn drop(&mut self) {
        self.signal(Signal::KILL);
        if let Some(guard) = &self.guard {
            guard.uninstall(self.plane);
        }
        if let Some(server) = &self.idle_extender {
            server.unblock();
        }
        if let Some(api) = &self.stock_metrics {
            wait_until("kube-scheduler to exit", || api.raw("GET", "/livez", &[], &[]).is_err());
        }
    }
}
