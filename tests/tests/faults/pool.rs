//! Checks that run side by side on one control plane, each with a scheduler and nodes of its own.

use std::path::Path;
use std::process::Command;

use berth_tests::objects::{node, pod};
use berth_tests::{ControlPlane, Shim, Value, dist};

use crate::spawn_as;

/// Its name is its scheduler's, and the prefix of its objects' names.
pub struct Pool<'a> {
    pub plane: &'a ControlPlane,
    pub name: &'static str,
}

pub type Check = fn(&Pool);

pub fn side_by_side(checks: &[(&'static str, Check)]) {
    let plane = &ControlPlane::start();
    std::thread::scope(|scope| {
        for &(name, check) in checks {
            let thread = std::thread::Builder::new().name(name.into());
            thread.spawn_scoped(scope, move || check(&Pool { plane, name })).unwrap();
        }
    });
}

impl Pool<'_> {
    pub fn node(&self, cpus: u32) -> Value {
        let mut node = node(self.name, cpus);
        node["metadata"]["labels"]["pool"] = self.name.into();
        node
    }

    pub fn pod(&self, name: &str, millicores: u32) -> Value {
        let mut pod = pod(&format!("{}-{name}", self.name), millicores);
        pod["spec"]["schedulerName"] = self.name.into();
        pod
    }

    /// Starts its scheduler, and waits until that is ready.
    pub fn start(&self, kubeconfig: &Path, config: Value) -> Shim {
        self.start_as(Command::new(dist("bin/scheduler-shim")), kubeconfig, config)
    }

    pub fn start_as(&self, command: Command, kubeconfig: &Path, mut config: Value) -> Shim {
        config["profiles"][0]["schedulerName"] = self.name.into();
        let shim = spawn_as(command, kubeconfig, &config, &[&format!("--node-selector=pool={}", self.name)]);
        shim.wait_ready();
        shim
    }
}
