//! A small scheduler around the harness, with one node and virtual time.

use std::collections::BTreeMap;

use berth_sdk::testing::{Attempt, Harness, Json, json};
use berth_sdk::{Code, Hook};
use gang::Gang;

/// The host's backoff, at its shortest.
const BACKOFF: i64 = 1000;

#[derive(Default)]
struct Queued {
    manifest: Json,
    /// When it is next tried; `None` if it awaits an event, or is not in the queue.
    due: Option<i64>,
    tried_at: i64,
    retry_after: Option<i64>,
    waiting: Option<Attempt>,
}

pub struct Scheduler {
    pub harness: Harness<Gang>,
    pub now: i64,
    pub bound: Vec<String>,
    pub reserves: usize,
    pub requests: usize,
    /// Unbound pods by UID, which is also the order in which they are tried.
    queue: BTreeMap<String, Queued>,
}

impl Scheduler {
    pub fn new(cpus: i64) -> Self {
        let (harness, bound, queue) = (Harness::new(&json!({})).unwrap(), Vec::new(), BTreeMap::new());
        let mut scheduler = Self { harness, now: 0, bound, reserves: 0, requests: 0, queue };
        scheduler.resize(cpus);
        scheduler
    }

    pub fn resize(&mut self, cpus: i64) {
        self.harness.apply(&super::node(cpus));
        self.wake();
    }

    pub fn add(&mut self, manifest: Json) {
        self.harness.apply(&manifest);
        let uid = format!("default/{}", manifest["metadata"]["name"].as_str().unwrap());
        self.queue.insert(uid, Queued { manifest, due: Some(self.now), ..Queued::default() });
    }

    pub fn delete_waiting(&mut self, uid: &str) {
        let pod = self.queue.remove(uid).unwrap();
        self.harness.delete(&pod.manifest);
        self.run(uid, &pod.waiting.unwrap(), Hook::Unreserve);
    }

    pub fn waiting(&self) -> usize {
        self.harness.cluster().waiting_pods().len()
    }

    /// Tries the next pod that is due, if there is one.
    pub fn step(&mut self) -> bool {
        let Some((uid, pod)) = self.queue.iter_mut().find(|(_, pod)| pod.due.is_some_and(|due| due <= self.now)) else {
            return false;
        };
        (pod.due, pod.tried_at, pod.retry_after) = (None, self.now, None);
        let (uid, attempt) = (uid.clone(), self.harness.attempt(&pod.manifest));
        self.serve_requests(&uid);
        let cluster = self.harness.cluster();
        let (node, pod) = (cluster.node("node").unwrap(), cluster.pod("default", &uid["default/".len()..]).unwrap());
        let fits = node.requested().cpu_millis + pod.requests().cpu_millis <= node.allocatable().cpu_millis;
        if attempt.feasible().is_empty() || !fits {
            self.run(&uid, &attempt, Hook::PostFilter);
            self.requeue(&uid);
            return true;
        }
        self.reserves += 1;
        self.run(&uid, &attempt, Hook::Reserve);
        match self.run(&uid, &attempt, Hook::Permit) {
            Code::Wait => self.queue.get_mut(&uid).unwrap().waiting = Some(attempt),
            code => {
                assert_eq!(code, Code::Success);
                self.bind(&uid);
            }
        }
        true
    }

    /// Runs for a while, and checks that no gang holds room once there is nothing left to try.
    pub fn run_for(&mut self, seconds: i64) {
        for _ in 0..=seconds {
            let limit = 4 * self.queue.len() + 1;
            assert!((0..limit).any(|_| !self.step()), "the queue is spinning");
            assert_eq!(self.waiting(), 0);
            self.now += 1000;
            self.harness.set_time(self.now);
        }
    }

    fn run(&mut self, uid: &str, attempt: &Attempt, hook: Hook) -> Code {
        let code = self.harness.run(attempt, hook, "node").code();
        self.serve_requests(uid);
        code
    }

    /// Unreserves each rejected pod before looking at the next request, the worst order for the plugin.
    fn serve_requests(&mut self, uid: &str) {
        let mut has_freed = false;
        for request in self.harness.take_requests() {
            self.requests += 1;
            match (request[0].as_str(), &request[1]) {
                ("RetryAfter", millis) => {
                    self.queue.get_mut(uid).into_iter().for_each(|pod| pod.retry_after = millis.parse().ok())
                }
                ("Activate", other) => self.queue.get_mut(other).unwrap().due = Some(self.now),
                ("Allow", other) => self.bind(other),
                ("Reject", other) => {
                    let attempt = self.queue.get_mut(other).unwrap().waiting.take().unwrap();
                    self.run(other, &attempt, Hook::Unreserve);
                    self.requeue(other);
                    has_freed = true;
                }
                _ => panic!("unexpected {request:?}"),
            }
        }
        if has_freed {
            self.wake();
        }
    }

    fn requeue(&mut self, uid: &str) {
        let pod = self.queue.get_mut(uid).unwrap();
        pod.due = pod.retry_after.map(|delay| self.now + delay.max(BACKOFF));
    }

    fn wake(&mut self) {
        for pod in self.queue.values_mut().filter(|pod| pod.waiting.is_none()) {
            pod.due = Some(pod.due.unwrap_or(i64::MAX).min(pod.tried_at + BACKOFF));
        }
    }

    fn bind(&mut self, uid: &str) {
        let mut manifest = self.queue.remove(uid).unwrap().manifest;
        manifest["spec"]["nodeName"] = "node".into();
        self.harness.apply(&manifest);
        self.bound.push(manifest["metadata"]["labels"][super::LABEL].as_str().unwrap().into());
    }
}
