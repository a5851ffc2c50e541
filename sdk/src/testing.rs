//! Test a plugin with plain `cargo test`, against a real snapshot built from manifests.
//!
//! ```
//! # use berth_sdk::*;
//! # #[derive(Default)] struct NotCordoned;
//! # #[plugin] impl Plugin for NotCordoned {
//! #     fn filter(&self, _: &Cycle, _: &(), node: Node) -> Status {
//! #         if node.is_unschedulable() { Status::unresolvable("cordoned") } else { Status::SUCCESS }
//! #     }
//! # }
//! use berth_sdk::testing::{Harness, json};
//!
//! let mut harness = Harness::<NotCordoned>::new(&json!({})).unwrap();
//! harness.apply(&json!({"kind": "Node", "metadata": {"name": "a"}}));
//! harness.apply(&json!({"kind": "Node", "metadata": {"name": "b"}, "spec": {"unschedulable": true}}));
//! let attempt = harness.attempt(&json!({"kind": "Pod", "metadata": {"name": "web"}}));
//! assert_eq!(attempt.feasible(), ["a"]);
//! assert_eq!(attempt.status("b").reason(), "cordoned");
//! ```
//!
//! A manifest that cannot be read panics, as a failed assertion would.

use std::collections::{BTreeMap, HashMap};

use berth_abi::frame::{self, Call, Reply, Tag};
use berth_abi::host::{Document, NodeRecord, PodRecord, Snapshot};
use berth_abi::{NodeId, PodId, StoreId};
pub use serde_json::{Value as Json, json};

use crate::runner::{Dispatch, Runner};
use crate::{Cluster, Code, Hook, Kind, Plugin, Status};

/// One plugin and a cluster.
pub struct Harness<P: Plugin> {
    runner: Runner<P>,
    snapshot: Snapshot,
    store: StoreId,
    pods: HashMap<String, PodId>,
    cycles: u64,
    now: i64,
    requests: Vec<Vec<String>>,
}

/// What the plugin made of one pod, from PreFilter to Score.
#[derive(Debug)]
pub struct Attempt {
    cycle: u64,
    pod: PodId,
    skipped: bool,
    statuses: BTreeMap<String, Status>,
    scores: BTreeMap<String, i64>,
}

impl Attempt {
    /// The nodes that passed, by name.
    pub fn feasible(&self) -> Vec<&str> {
        self.statuses.iter().filter(|(_, status)| status.is_success()).map(|(name, _)| name.as_str()).collect()
    }

    /// The verdict on a node, from PreFilter or Filter.
    pub fn status(&self, node: &str) -> &Status {
        &self.statuses[node]
    }

    /// A node's normalised score; `None` if it was not scored.
    pub fn score(&self, node: &str) -> Option<i64> {
        self.scores.get(node).copied()
    }
}

fn key(manifest: &Json) -> (&str, &str) {
    let field = |name| manifest["metadata"][name].as_str().unwrap_or_default();
    (field("namespace"), field("name"))
}

fn pod_key(manifest: &Json) -> String {
    let (namespace, name) = key(manifest);
    format!("{}/{name}", if namespace.is_empty() { "default" } else { namespace })
}

fn status(reply: &Reply, verdict: i32) -> Status {
    let (code, number) = frame::split_verdict(verdict);
    let mut reasons = frame::records(&reply.output).flatten().filter(|record| record.tag == Some(Tag::Reason));
    let reason = number.checked_sub(1).and_then(|index| reasons.nth(index as usize));
    let reason = String::from_utf8_lossy(reason.map_or(&[], |record| record.fields[0]));
    let mut status = Status::new(Code::from_number(code).unwrap(), reason.into_owned());
    if status.code() == Code::Wait {
        status.wait_millis = reply.values[0] as u32;
    }
    status
}

impl<P: Plugin> Harness<P> {
    /// An empty cluster, and the plugin with this `guestConfig`, or its reason for refusing it.
    pub fn new(config: &Json) -> Result<Self, String> {
        let config = config.as_str().map_or_else(|| config.to_string(), str::to_owned);
        let mut snapshot = Snapshot::new().map_err(|error| error.to_string())?;
        let (store, runner) = (snapshot.store("test"), Runner::new(config.as_bytes())?);
        Ok(Self { runner, snapshot, store, pods: HashMap::new(), cycles: 0, now: 0, requests: Vec::new() })
    }

    /// The cluster.
    pub fn cluster(&self) -> Cluster<'_> {
        self.snapshot.cluster()
    }

    /// Sets what [`Cycle::now`](crate::Cycle::now) gives. It starts at 0.
    pub fn set_time(&mut self, now: i64) {
        self.now = now;
    }

    fn declared(manifest: &Json) -> Option<Kind<'static>> {
        P::READS.iter().copied().find(|kind| manifest["kind"] == kind.kind())
    }

    /// Adds or replaces an object. As in a scheduler, kinds that are not declared are left out.
    pub fn apply(&mut self, manifest: &Json) {
        let json = manifest.to_string();
        let document = Self::declared(manifest).map(|_| Document::parse(&json).unwrap());
        if manifest["kind"] == "Node" {
            let mut node = NodeRecord::parse(&json).unwrap();
            node.document = document;
            self.snapshot.set_node(&node).unwrap();
        } else if manifest["kind"] == "Pod" {
            let mut pod = PodRecord::parse(&json).unwrap();
            pod.document = document;
            match self.pods.get(&pod_key(manifest)) {
                Some(id) => drop(self.snapshot.update_pod(*id, &pod).unwrap()),
                None => drop(self.pods.insert(pod_key(manifest), self.snapshot.add_pod(&pod).unwrap())),
            }
        } else if let Some((kind, document)) = Self::declared(manifest).zip(document) {
            let (namespace, name) = key(manifest);
            self.snapshot.set_object(kind, namespace, name, &document).unwrap();
        }
    }

    /// Deletes the object with this manifest's kind and name.
    pub fn delete(&mut self, manifest: &Json) {
        let (namespace, name) = key(manifest);
        if manifest["kind"] == "Node" {
            self.snapshot.remove_node(name);
        } else if manifest["kind"] == "Pod" {
            self.snapshot.remove_pod(self.pods.remove(&pod_key(manifest)).expect("the pod was applied"));
        } else if let Some(kind) = Self::declared(manifest) {
            self.snapshot.remove_object(kind, namespace, name);
        }
    }

    /// Applies a pod and starts a cycle for it: PreFilter, Filter, PreScore and Score.
    pub fn attempt(&mut self, pod: &Json) -> Attempt {
        self.apply(pod);
        self.cycles += 1;
        let (statuses, scores) = Default::default();
        let mut attempt =
            Attempt { cycle: self.cycles, pod: self.pods[&pod_key(pod)], skipped: false, statuses, scores };
        self.snapshot.set_cycle_document(attempt.pod, Some(&Document::parse(&pod.to_string()).unwrap()));

        let reply = self.call(attempt.call(Hook::PreFilter, &[]));
        let pre_filter = status(&reply, reply.status);
        attempt.skipped = pre_filter.code() == Code::Skip;
        let limit = frame::records(&reply.output).flatten().filter(|record| record.tag == Some(Tag::NodeName));
        let limit: Vec<_> = limit.map(|record| record.fields[0]).collect();
        let mut feasible = Vec::new();
        for (id, name) in Vec::from_iter(self.cluster().nodes().map(|node| (node.id(), node.name().to_owned()))) {
            let status = match pre_filter.code() {
                Code::Success if limit.is_empty() || limit.contains(&name.as_bytes()) => {
                    self.filter(attempt.call(Hook::Filter, &[id]))
                }
                Code::Success => Status::unresolvable("node(s) didn't satisfy plugin(s)"),
                Code::Skip => Status::SUCCESS,
                _ => pre_filter.clone(),
            };
            feasible.extend(status.is_success().then_some(id));
            attempt.statuses.insert(name, status);
        }
        if P::HOOKS.contains(Hook::Score) && !feasible.is_empty() {
            let mut reply = self.call(attempt.call(Hook::PreScore, &feasible));
            if reply.status != Code::Skip as i32 {
                assert_eq!(status(&reply, reply.status), Status::SUCCESS, "PreScore failed");
                reply = self.call(attempt.call(Hook::Score, &feasible));
                assert_eq!(status(&reply, reply.status), Status::SUCCESS, "Score failed");
                for (id, score) in feasible.iter().zip(reply.results) {
                    assert!((0..=100).contains(&score), "the score {score} is outside 0..=100");
                    attempt.scores.insert(self.cluster().node_at(*id).name().into(), score.into());
                }
            }
        }
        attempt
    }

    /// Filter's verdict on `node` with some applied pods added and others removed, as preemption
    /// asks for it.
    pub fn dry_run(&mut self, attempt: &Attempt, node: &str, added: &[&Json], removed: &[&Json]) -> Status {
        if attempt.skipped {
            return Status::SUCCESS;
        }
        let [added, removed] =
            [added, removed].map(|pods| Vec::from_iter(pods.iter().map(|pod| self.pods[&pod_key(pod)])));
        let node = self.cluster().node(node).expect("the node was applied").id();
        let view = [self.snapshot.view(node, &added, &removed)];
        self.cycles += 1;
        let fork = Call { cycle: self.cycles, source_cycle: attempt.cycle, ..attempt.call(Hook::Fork, &view) };
        self.call(fork);
        for (hook, pods) in [(Hook::RemovePod, removed), (Hook::AddPod, added)] {
            for other_pod in pods {
                self.call(Call { hook, other_pod, ..fork });
            }
        }
        self.filter(Call { hook: Hook::Filter, ..fork })
    }

    /// Runs one more hook of the attempt. Reserve assumes the pod on `node`, a Permit that waits
    /// makes it a waiting pod, PreBind ends the wait, and Unreserve forgets the pod.
    pub fn run(&mut self, attempt: &Attempt, hook: Hook, node: &str) -> Status {
        match hook {
            Hook::Reserve => self.snapshot.assume(attempt.pod, node, self.now),
            Hook::PreBind | Hook::Unreserve => self.snapshot.set_waiting(attempt.pod, false),
            _ => {}
        }
        let mut input = Vec::new();
        frame::put_record(&mut input, Tag::NodeName, &[node.as_bytes()]);
        let nodes: Vec<_> = self.cluster().nodes().map(|node| node.id()).collect();
        let reply = self.call(Call { input: &input, ..attempt.call(hook, &nodes) });
        let status = status(&reply, reply.status);
        self.snapshot.set_waiting(attempt.pod, status.code() == Code::Wait);
        if hook == Hook::Unreserve {
            self.snapshot.forget(attempt.pod);
        }
        status
    }

    /// The attempt's pod's place in the queue.
    pub fn sort_key(&mut self, attempt: &Attempt) -> [i64; 4] {
        self.call(attempt.call(Hook::QueueSort, &[])).values
    }

    /// What the plugin has asked of the host since the last time, each as a record's name and its
    /// fields, such as `["Allow", "default/web"]`. Store writes have been applied.
    pub fn take_requests(&mut self) -> Vec<Vec<String>> {
        std::mem::take(&mut self.requests)
    }

    fn filter(&mut self, call: Call) -> Status {
        let reply = self.call(call);
        status(&reply, if reply.status == 0 { reply.results[0] } else { reply.status })
    }

    fn call(&mut self, call: Call) -> Reply {
        let call = Call { now: self.now, queued_at: self.now, store: self.store, ..call };
        let mut reply = Reply { results: vec![Code::Unschedulable as i32; call.nodes.len()], ..Reply::default() };
        (reply.status, reply.values) =
            self.runner.call(self.snapshot.cluster(), &call, &mut reply.results, &mut reply.output);
        for record in frame::records(&reply.output).flatten() {
            let fields = record.fields.map(|field| String::from_utf8_lossy(field).into_owned());
            match record.tag {
                Some(Tag::StoreSet) => {
                    self.snapshot.write_store(self.store, &fields[0], Some(record.fields[1])).unwrap()
                }
                Some(Tag::StoreRemove) => self.snapshot.write_store(self.store, &fields[0], None).unwrap(),
                Some(Tag::Reason) | None => {}
                Some(tag) => {
                    let used = fields.iter().rposition(|field| !field.is_empty()).map_or(0, |last| last + 1);
                    self.requests.push([tag.to_string()].into_iter().chain(fields.into_iter().take(used)).collect());
                }
            }
        }
        reply
    }
}

impl Attempt {
    fn call<'a>(&self, hook: Hook, nodes: &'a [NodeId]) -> Call<'a> {
        Call { pod: self.pod, nodes, ..Call::new(hook, self.cycle) }
    }
}
