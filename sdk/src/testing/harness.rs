//! What a test calls.

use std::collections::BTreeMap;
use std::marker::PhantomData;

use berth_abi::frame::{self, Tag};
use berth_abi::{Cluster, Code, Hook};
use serde_json::Value as Json;

use super::attempt::Attempt;
use super::group::{self, FormedGroup};
use super::host::{Host, Question, Request};
use super::pod_cycle::PodCycle;
use super::preemption::{self, DryRun};
use super::report::Round;
use super::reuse::Promise;
use super::schedule::{self, Outcome};
use super::{phases, queue};
use crate::plugin::Plugin;
use crate::share::Share;
use crate::status::Status;

/// One plugin and a cluster.
///
/// [`schedule`](Self::schedule) takes pods through every hook, as a scheduler does. The other methods run a few
/// hooks each, so that a test can look in between.
///
/// A reply that a scheduler would refuse, such as a status that the hook may not give, becomes
/// [`Status::error`]. A method that returns no status panics instead.
pub struct Harness<P: Plugin> {
    host: Host,
    plugin: PhantomData<P>,
}

#[track_caller]
fn unless_failed<T>(hook: Hook, result: Result<T, Status>) -> T {
    match result {
        Ok(value) => value,
        Err(failure) => panic!("{hook} failed: {}", failure.reason()),
    }
}

impl<P: Plugin> Harness<P> {
    /// An empty cluster, and the plugin with this `guestConfig`, or its reason for refusing the config.
    pub fn new(config: &Json) -> Result<Self, String> {
        let config = config.as_str().map_or_else(|| config.to_string(), str::to_owned);
        Ok(Self { host: Host::new::<P>(&config)?, plugin: PhantomData })
    }

    /// The cluster.
    pub fn cluster(&self) -> Cluster<'_> {
        self.host.world().cluster()
    }

    /// Sets what [`Cycle::now`](crate::Cycle::now) gives. The time starts at 0.
    pub fn set_time(&mut self, now: i64) {
        self.host.set_time(now);
    }

    /// Sets what [`Cluster::kubernetes_minor`] gives. The version starts unknown.
    pub fn set_kubernetes_minor(&mut self, minor: u32) {
        self.host.world_mut().set_kubernetes_minor(minor);
    }

    /// Sets the plugin's name in its profile, under which it [finds](crate::Cycle::note) its own notes.
    pub fn set_name(&mut self, name: &str) {
        self.host.set_name(name);
    }

    /// Adds or replaces an object. As in a scheduler, kinds that are not declared are left out.
    pub fn apply(&mut self, manifest: &Json) {
        self.host.world_mut().apply(manifest);
    }

    /// Deletes the object with this manifest's kind and name.
    pub fn delete(&mut self, manifest: &Json) {
        self.host.world_mut().delete(manifest);
    }

    /// Replaces a node's devices. Each is a mapping with a `name` and a `class`, and optionally a `driver`,
    /// `attributes`, a `capacity`, `allowMultipleAllocations`, and `allocated: true` or the capacity `consumed`:
    /// `{"name": "gpu-0", "class": "gpu", "capacity": {"memory": "80Gi"}, "consumed": {"memory": "20Gi"}}`.
    pub fn set_devices(&mut self, node: &str, devices: &Json) {
        self.host.world_mut().set_devices(node, devices);
    }

    /// Sets the [requests](crate::Cycle::device_requests) of the pods that are attempted from now on. Each is a
    /// mapping with a `name` and a `class`, and optionally a `claim`, a `count`, a `capacity`, and the
    /// `attributes` that a device must have. Set the devices first.
    pub fn set_device_requests(&mut self, requests: &Json) {
        self.host.world_mut().set_device_requests(requests);
    }

    /// Applies pods and schedules them, with every hook in a scheduler's order. The outcomes are in the order of
    /// `pods`. Bound pods stay on their nodes, and victims are deleted.
    ///
    /// The profile is this plugin, `DefaultPreemption` and `DefaultBinder`, so nothing else checks that a pod
    /// fits. When the queue is empty, time passes until each waiting pod has been allowed or has timed out.
    ///
    /// Unlike a scheduler, the harness tries a pod again only after evicting for it, knows no disruption budgets,
    /// neither backtracks nor preempts for a group, and does not mark devices as allocated.
    pub fn schedule(&mut self, pods: &[Json]) -> Vec<Outcome> {
        schedule::schedule(&mut self.host, pods)
    }

    /// Applies a pod, and runs PreEnqueue, PreFilter, Filter, PreScore and Score for it. Even a lone feasible node
    /// is scored, as for `explain`.
    ///
    /// # Panics
    /// If PreScore or Score fails.
    pub fn attempt(&mut self, pod: &Json) -> Attempt {
        let pod = self.host.add_pending(pod);
        Attempt::run(&mut self.host, pod)
    }

    /// Filter's verdict on `node` with some applied pods added and others removed, as preemption
    /// asks for it.
    pub fn dry_run(&mut self, attempt: &Attempt, node: &str, added: &[&Json], removed: &[&Json]) -> Status {
        let added = Vec::from_iter(added.iter().map(|pod| self.host.world().pod_id(pod)));
        let removed = Vec::from_iter(removed.iter().map(|pod| self.host.world().pod_id(pod)));
        let verdict = DryRun::run(&mut self.host, &mut attempt.cycle(), node, |run| {
            removed.into_iter().try_for_each(|pod| run.remove(pod))?;
            added.into_iter().try_for_each(|pod| run.add(pod))?;
            run.verdict()
        });
        verdict.unwrap_or_else(|failure| failure)
    }

    /// Runs one more hook of the attempt, and no other: after a rejection, the test runs Unreserve itself.
    ///
    /// Reserve assumes the pod on `node`, a Permit that waits makes it a waiting pod, PreBind ends the wait, and
    /// Unreserve forgets the pod. PostFilter gets every node with its rejection, or as `Unschedulable` if the node
    /// passed. Hooks before Reserve ignore `node`.
    pub fn run(&mut self, attempt: &Attempt, hook: Hook, node: &str) -> Status {
        let cycle = &mut *attempt.cycle();
        let pod = cycle.pod();
        let now = self.host.now();
        match hook {
            Hook::PostFilter => return preemption::post_filter(&mut self.host, cycle, attempt.statuses()).status,
            Hook::Reserve => self.host.world_mut().assume(pod, node, now),
            Hook::PreBind | Hook::Unreserve => self.host.world_mut().set_waiting(pod, false),
            _ if !hook.spec().keeps_state => {
                let mut own_cycle = self.host.begin_cycle(pod);
                return self.host.ask_plainly(&mut own_cycle, hook).status;
            }
            _ => {}
        }
        let mut input = Vec::new();
        frame::put_record(&mut input, Tag::NodeName, &[node.as_bytes()]);
        let nodes = Vec::from_iter(self.cluster().nodes().map(|node| node.id()));
        let status = self.host.ask(cycle, Question { input: &input, ..Question::new(hook, &nodes) }).status;
        match hook {
            Hook::Permit => self.host.world_mut().set_waiting(pod, status.code() == Code::Wait),
            Hook::Unreserve => self.host.world_mut().forget(pod),
            _ => {}
        }
        status
    }

    /// For each request, the names that the plugin [chooses](Plugin::choose_devices) among the node's
    /// available devices that the request accepts.
    pub fn choose_devices(&mut self, attempt: &Attempt, node: &str) -> Vec<Vec<String>> {
        let choices = phases::choose_devices(&mut self.host, &mut attempt.cycle(), node);
        unless_failed(Hook::ChooseDevices, choices).into_iter().map(|choice| choice.names).collect()
    }

    /// The names of the node's pods that the plugin [lets](Plugin::choose_victims) the attempt's pod evict, each
    /// with its reluctance.
    pub fn choose_victims(&mut self, attempt: &Attempt, node: &str) -> BTreeMap<String, u32> {
        let victims = preemption::choose_victims(&mut self.host, &mut attempt.cycle(), node);
        let victims = unless_failed(Hook::ChooseVictims, victims);
        victims.iter().map(|victim| (self.host.world().pod(victim.pod).name().into(), victim.reluctance)).collect()
    }

    /// Applies a pod, and gives its [signature](Plugin::sign); `None` if the plugin promises nothing.
    pub fn signature(&mut self, pod: &Json) -> Option<Vec<u8>> {
        let mut cycle = self.begin(pod);
        self.sign(&mut cycle).into_signature()
    }

    /// Applies a pod, and gives the names of the nodes in each [group](Plugin::node_group).
    pub fn node_groups(&mut self, pod: &Json) -> Vec<Vec<String>> {
        let mut cycle = self.begin(pod);
        self.sign(&mut cycle);
        let nodes = self.host.world().node_names();
        let numbers = unless_failed(Hook::NodeGroup, phases::node_groups(&mut self.host, &mut cycle, &nodes));
        let mut groups = BTreeMap::<i32, Vec<String>>::new();
        for (node, number) in nodes.into_iter().zip(numbers) {
            groups.entry(number).or_default().push(node);
        }
        groups.into_values().collect()
    }

    /// The attempt's pod's place in the queue.
    pub fn sort_key(&mut self, attempt: &Attempt) -> [i64; 4] {
        let mut admission = self.host.begin_cycle(attempt.cycle().pod());
        unless_failed(Hook::QueueSort, self.host.ask_plainly(&mut admission, Hook::QueueSort).accepted()).reply.values
    }

    /// Applies a pod, and gives the group that the plugin [forms](Plugin::form_group) for it, or its objection.
    pub fn form_group(&mut self, pod: &Json) -> Result<Option<FormedGroup>, Status> {
        let mut cycle = self.begin(pod);
        group::form_group(&mut self.host, &mut cycle)
    }

    /// Applies a pod, and gives its [share](Plugin::queue_share).
    pub fn queue_share(&mut self, pod: &Json) -> Option<Share> {
        let mut cycle = self.begin(pod);
        let standing = unless_failed(Hook::QueueShare, queue::standing(&mut self.host, &mut cycle))?;
        Some(Share::new(standing.share, standing.standing))
    }

    /// Applies a pod, and gives what [moving it costs](Plugin::move_cost), or the status that forbids that.
    pub fn move_cost(&mut self, pod: &Json) -> Result<u32, Status> {
        let mut cycle = self.begin(pod);
        let reply = self.host.ask_plainly(&mut cycle, Hook::MoveCost).accepted()?.reply;
        Ok(reply.values[0].try_into().unwrap_or_default())
    }

    /// Runs one round of [`Plugin::report`], for profiles with these names, and with no job waiting.
    pub fn report(&mut self, scheduler_names: &[&str]) -> Round {
        unless_failed(Hook::Report, Round::run(&mut self.host, P::WRITES, scheduler_names))
    }

    /// What the plugin has asked of the host since the last time, each as a record's name and its fields, such as
    /// `["Allow", "default/web"]`. Store writes have been applied, and what a scheduler ignores is left out.
    pub fn take_requests(&mut self) -> Vec<Vec<String>> {
        self.host.take_requests().iter().map(Request::words).collect()
    }

    fn begin(&mut self, pod: &Json) -> PodCycle {
        let pod = self.host.add_pending(pod);
        self.host.begin_cycle(pod)
    }

    fn sign(&mut self, cycle: &mut PodCycle) -> Promise {
        self.host.ask_plainly(cycle, Hook::PreFilter);
        unless_failed(Hook::Sign, Promise::ask(&mut self.host, cycle))
    }
}
