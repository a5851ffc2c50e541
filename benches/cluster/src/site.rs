//! A generated load on a control plane of its own, and Berth on that.

use std::ops::Range;

use berth_benches::load::{Feature, Load, Objects, REPLICAS};
use berth_tests::{Api, ControlPlane, Guard, Shim, Value, json, wait_until, with_rebalancing};

use crate::arrivals::at_rate;
use crate::build::Build;
use crate::usage::settle;

pub struct Site {
    // It stops before its control plane does.
    pub berth: Shim,
    pub plane: ControlPlane,
    /// One pod of each node that has any.
    residents: Vec<Value>,
}

fn create_in_order(api: &Api, objects: &[Value]) {
    let stage_of = |object: &Value| match object["kind"].as_str() {
        Some("Namespace") => 0,
        Some("Pod") => 2,
        _ => 1,
    };
    for stage in 0..=2 {
        api.create_all(&Vec::from_iter(objects.iter().filter(|object| stage_of(object) == stage).cloned()));
    }
}

fn config_for(load: &Load, build: &Build) -> Value {
    let mut config = load.config(|file| build.compiled_plugin(file));
    config["leaderElection"] = json!({"leaderElect": false});
    if !load.has(Feature::Moves) {
        return config;
    }
    // No kubelet would start a replacement, so it only plans.
    with_rebalancing(config, json!({"consolidate": true, "makeRoom": true, "dryRun": true, "settleSeconds": 0}))
}

fn start_berth(plane: &ControlPlane, load: &Load, build: &Build) -> Shim {
    let guard = load.has(Feature::Guard).then(|| Guard::new(plane));
    let flags = guard.as_ref().map(Guard::flags).unwrap_or_default();
    let berth = build.start("run", plane, &config_for(load, build), &flags);
    if let Some(guard) = guard {
        guard.install(plane);
        berth.wait_guarding();
    }
    berth
}

impl Site {
    /// Returns once Berth has bound the arrivals, and is quiet.
    pub fn start(load: &Load, build: &Build) -> Self {
        let Objects { cluster, backlog, arrivals } = load.objects();
        let plane = ControlPlane::start();
        plane.install_crds();
        let api = &plane.api;
        api.wait_served("/apis/scheduling.volcano.sh/v1beta1/queues");
        if load.has(Feature::Volumes) {
            plane.start_controllers("persistentvolume-binder");
        }
        create_in_order(api, &cluster);
        create_in_order(api, &backlog);
        wait_until("the volumes to be available", || {
            api.list("/api/v1/persistentvolumes?resourceVersion=0")
                .iter()
                .all(|it| it["status"]["phase"] == "Available")
        });

        let berth = start_berth(&plane, load, build);
        create_in_order(api, &arrivals);
        wait_until("the arrivals to be bound", || {
            let pending = api.list("/api/v1/pods?resourceVersion=0&fieldSelector=spec.nodeName%3D");
            pending.len() <= load.backlog / REPLICAS * REPLICAS
        });
        settle(&[berth.pid()]);
        let is_first_on_its_node =
            |it: &Value| it["kind"] == "Pod" && it["metadata"]["name"].as_str().unwrap().ends_with("-0");
        Self { berth, plane, residents: cluster.into_iter().filter(is_first_on_its_node).collect() }
    }

    /// Deletes a pod on each of these nodes. None leaves room enough for a pod of the backlog.
    pub fn let_pods_leave(&self, nodes: Range<usize>, per_second: u32) {
        at_rate(per_second, &self.residents[nodes], |pod| self.plane.api.delete(pod));
    }
}
