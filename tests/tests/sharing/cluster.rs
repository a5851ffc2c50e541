//! A control plane, and the parts of a test that share it.

use std::thread::{self, Scope, ScopedJoinHandle};

use berth_tests::devices::gpu_class;
use berth_tests::objects::priority_class;
use berth_tests::{ControlPlane, Value, config, json};

use crate::site::Site;

/// A config whose Lease expires soon after its holder dies.
pub fn short_lease_config() -> Value {
    let mut config = config(&[]);
    config["leaderElection"] = json!({"leaseDuration": "5s", "renewDeadline": "4s", "retryPeriod": "250ms"});
    config
}

pub struct Part<'a> {
    /// Also starts the name of each of the part's objects.
    name: String,
    check: Box<dyn FnOnce(&Site) + Send + 'a>,
}

impl<'a> Part<'a> {
    pub fn new(name: impl Into<String>, check: impl FnOnce(&Site) + Send + 'a) -> Self {
        Self { name: name.into(), check: Box::new(check) }
    }

    /// The thread has the part's name, which a panic prints.
    fn spawn<'s>(self, scope: &'s Scope<'s, '_>, plane: &'s ControlPlane) -> ScopedJoinHandle<'s, ()>
    where
        'a: 's,
    {
        let builder = thread::Builder::new().name(self.name.clone());
        builder.spawn_scoped(scope, move || (self.check)(&Site::new(plane, self.name))).unwrap()
    }
}

/// Has the device class `gpu`, and the priority classes `middle`, `high` and `highest`.
pub struct Cluster {
    pub plane: ControlPlane,
}

impl Cluster {
    pub fn start() -> Self {
        let plane = ControlPlane::start();
        let classes = [priority_class("middle", 5), priority_class("high", 10), priority_class("highest", 20)];
        plane.api.create_all(&classes);
        plane.api.create(&gpu_class());
        Self { plane }
    }

    /// A part that fails does not stop the others.
    pub fn run_together<'a>(&self, parts: impl IntoIterator<Item = Vec<Part<'a>>>) {
        thread::scope(|scope| {
            let threads = Vec::from_iter(parts.into_iter().flatten().map(|part| part.spawn(scope, &self.plane)));
            assert_all_pass(threads);
        });
    }

    pub fn run_in_turn(&self, parts: Vec<Part>) {
        thread::scope(|scope| assert_all_pass(parts.into_iter().map(|part| part.spawn(scope, &self.plane))));
    }
}

fn assert_all_pass<'s>(threads: impl IntoIterator<Item = ScopedJoinHandle<'s, ()>>) {
    let name_if_failed = |thread: ScopedJoinHandle<()>| {
        let name = thread.thread().name().unwrap().to_owned();
        thread.join().is_err().then_some(name)
    };
    let failed = Vec::from_iter(threads.into_iter().filter_map(name_if_failed));
    assert!(failed.is_empty(), "these parts failed: {failed:?}");
}
