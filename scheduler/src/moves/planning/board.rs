//! The cluster, with some pods tried on other nodes.
//!
//! A running pod is *lifted*, which makes it pending again, and then placed as a group's member is in a trial. So every
//! plugin judges a move as it would judge the pod's replacement, with no code for moves.

use std::sync::Arc;

use berth_abi::{Cluster, Hook, Kind, NodeId, Pod, PodId};
use berth_devices::RenewedClaims;
use berth_objects::PodRecord;
use rustc_hash::FxHashMap;

use super::manifests::Manifests;
use super::mobility::Mobility;
use super::sizes::{Room, Scale};
use crate::cache::PendingManifest;
use crate::framework::binding as hooks;
use crate::framework::filter::{FirstFit, find_first_feasible};
use crate::framework::{self, Cycle, Environment, Framework, NewCycle, Status};
use crate::ingest::Change;
use crate::moves::lone_replica::surging_deployment;
use crate::moves::marks::{self, MOVED_FROM};
use crate::moves::stand_in::StandIn;
use crate::plan::{Limits, Move, Purpose};

/// A running pod that has been looked at.
struct Runner {
    home: NodeId,
    at_home: PodRecord,
    lifted: PodRecord,
    json: Arc<str>,
    surges: bool,
}

/// A pod that is assumed and reserved on a node.
struct Trial {
    node: NodeId,
    cycle: Cycle,
    /// The devices that a running pod has given up.
    freed: RenewedClaims,
}

pub(super) struct Board<'a> {
    env: &'a mut Environment,
    manifests: &'a Manifests,
    mobility: &'a Mobility,
    limits: &'a Limits,
    scale: Scale,
    runners: FxHashMap<PodId, Runner>,
    trials: FxHashMap<PodId, Trial>,
}

/// Reading.
impl<'a> Board<'a> {
    pub fn new(env: &'a mut Environment, manifests: &'a Manifests, mobility: &'a Mobility, limits: &'a Limits) -> Self {
        let scale = Scale::of(env.cluster());
        Self { env, manifests, mobility, limits, scale, runners: FxHashMap::default(), trials: FxHashMap::default() }
    }

    pub fn env(&self) -> &Environment {
        self.env
    }

    pub fn cluster(&self) -> Cluster<'_> {
        self.env.cluster()
    }

    pub fn pod(&self, pod: PodId) -> Pod<'_> {
        self.cluster().pod_at(pod)
    }

    pub fn mobility(&self) -> &'a Mobility {
        self.mobility
    }

    pub fn limits(&self) -> &'a Limits {
        self.limits
    }

    pub fn scale(&self) -> &Scale {
        &self.scale
    }

    pub fn size_of(&self, pod: PodId) -> i64 {
        self.scale.size_of(self.pod(pod))
    }

    /// What moved pods may take of the node.
    #[inline]
    pub fn room_on(&self, node: NodeId) -> Room<'_> {
        Room::on(self.cluster().node_at(node), self.limits.headroom_percent)
    }

    /// Where the pod has been put, if anywhere.
    pub fn trial_node_of(&self, pod: PodId) -> Option<NodeId> {
        Some(self.trials.get(&pod)?.node)
    }

    /// Whether the pod may move, and has not yet.
    pub fn is_movable(&self, pod: PodId) -> bool {
        self.mobility.cost_of(pod).is_some() && !self.trials.contains_key(&pod)
    }

    /// `None` unless the pod is a running pod that has been put on another node.
    pub fn describe_move(&self, pod: PodId, purpose: &Purpose) -> Option<Move> {
        let runner = self.runners.get(&pod)?;
        let view = self.pod(pod);
        let name_of = |node: NodeId| self.cluster().node_at(node).name().to_owned();
        Some(Move {
            namespace: view.namespace().into(),
            name: view.name().into(),
            uid: view.uid().into(),
            from: name_of(runner.home),
            to: name_of(self.trial_node_of(pod)?),
            purpose: purpose.clone(),
            gang: marks::gang_of(view),
            surges: runner.surges,
            manifest: Arc::clone(&runner.json),
        })
    }
}

/// Trying.
impl Board<'_> {
    /// Puts a running or pending pod on the first of these nodes that every plugin allows. An error says why none does.
    pub fn put(&mut self, pod: PodId, mut nodes: Vec<NodeId>) -> Result<NodeId, String> {
        if self.is_running(pod) {
            self.rule_out_for_runner(pod, &mut nodes)?;
        }
        let freed = self.lift(pod)?;
        match self.assume_on_first(pod, nodes) {
            Ok((node, cycle)) => {
                self.trials.insert(pod, Trial { node, cycle, freed });
                Ok(node)
            }
            Err(reason) => {
                self.set_down(pod, freed);
                Err(reason)
            }
        }
    }

    /// Undoes [`put`](Self::put), if that was done.
    pub fn take_back(&mut self, pod: PodId) {
        let Some(Trial { cycle, freed, .. }) = self.trials.remove(&pod) else { return };
        self.unreserve(cycle);
        self.set_down(pod, freed);
    }

    /// Runs hooks for the pod as if it were pending. Pods that a dry run removes give up their devices.
    pub fn ask<T>(&mut self, pod: PodId, hooks: impl FnOnce(&mut Framework) -> Result<T, Status>) -> Result<T, String> {
        let freed = self.lift(pod)?;
        let answer = self.begin_cycle(pod).and_then(|mut cycle| {
            cycle.let_leavers_free_devices();
            let answer = framework::run(&mut cycle, self.env, hooks);
            framework::end_cycle(cycle, self.env);
            answer.map_err(|status| status.message())
        });
        self.set_down(pod, freed);
        answer
    }

    /// Takes back every trial, and drops what plugins have asked for in them.
    pub fn clear(mut self) {
        for pod in Vec::from_iter(self.trials.keys().copied()) {
            self.take_back(pod);
        }
        self.env.cache.publish_devices();
        self.env.cache.inventory_mut().take_news();
        self.env.effects = Default::default();
    }

    fn is_running(&self, pod: PodId) -> bool {
        self.pod(pod).spec_node_name().is_some()
    }

    /// A pod never goes back, and a lone replica goes only where its replacement can start while it runs.
    fn rule_out_for_runner(&mut self, pod: PodId, nodes: &mut Vec<NodeId>) -> Result<(), String> {
        self.look_at(pod)?;
        let runner = &self.runners[&pod];
        let view = self.env.cluster().pod_at(pod);
        let former = view.annotations().get(MOVED_FROM).and_then(|name| self.env.cluster().node(name));
        nodes.retain(|node| *node != runner.home && former.is_none_or(|former| former.id() != *node));
        if !runner.surges || nodes.is_empty() {
            return Ok(());
        }
        let stand_in = StandIn::from_json(pod, &runner.json, self.env).map_err(|error| error.to_string())?;
        let outcome = stand_in.narrow(nodes, self.env);
        stand_in.release(self.env);
        outcome
    }

    fn look_at(&mut self, pod: PodId) -> Result<(), String> {
        if self.runners.contains_key(&pod) {
            return Ok(());
        }
        let view = self.pod(pod);
        let form = self.env.profiles.watched_kinds().form(Kind::POD);
        let json = self.manifests.of_pod(view).ok_or("the pod cannot be read")?;
        let (Ok(Change::Pod(record, _)), Some(home)) =
            (Change::parse(&Arc::new(Kind::POD.into()), form, json), view.node())
        else {
            return Err("the pod cannot be read".into());
        };
        let [mut at_home, mut lifted] = [(*record).clone(), *record];
        at_home.set_node(Some(home.name()));
        lifted.set_node(None);
        let surges = !self.limits.unstarted.contains(view.uid()) && surging_deployment(view, self.cluster()).is_some();
        let runner = Runner { home: home.id(), at_home, lifted, json: Arc::clone(json), surges };
        self.runners.insert(pod, runner);
        Ok(())
    }

    /// Makes a running pod pending, and frees its devices.
    fn lift(&mut self, pod: PodId) -> Result<RenewedClaims, String> {
        if !self.is_running(pod) {
            return Ok(RenewedClaims::default());
        }
        self.look_at(pod)?;
        let Runner { lifted, json, .. } = &self.runners[&pod];
        self.env.cache.set_pod(lifted, self.env.clock.now()).map_err(|full| full.to_string())?;
        self.env.cache.set_pending(pod, PendingManifest::new(json, lifted));
        Ok(self.env.cache.renew_claims(pod, RenewedClaims::in_place))
    }

    /// Undoes [`lift`](Self::lift).
    fn set_down(&mut self, pod: PodId, freed: RenewedClaims) {
        freed.undo(self.env.cache.inventory_mut());
        if let Some(runner) = self.runners.get(&pod) {
            self.env.cache.remove_pending(pod);
            // If the snapshot is full, no further cycle begins.
            let _ = self.env.cache.set_pod(&runner.at_home, self.env.clock.now());
        }
    }

    fn begin_cycle(&mut self, pod: PodId) -> Result<Cycle, String> {
        if let Some(reason) = self.env.cache.pending(pod).and_then(PendingManifest::unsupported) {
            return Err(reason.into());
        }
        let begun = self.env.begin_cycle(pod, self.env.now(), Hook::ALL);
        let NewCycle { cycle, readiness } = begun.ok_or("no profile serves the pod")?;
        readiness.map_err(|status| status.message())?;
        Ok(cycle)
    }

    fn assume_on_first(&mut self, pod: PodId, nodes: Vec<NodeId>) -> Result<(NodeId, Cycle), String> {
        let asked = nodes.len();
        let mut cycle = self.begin_cycle(pod)?;
        let found = match framework::run(&mut cycle, self.env, |framework| find_first_feasible(framework, nodes)) {
            Ok(FirstFit::Node(node)) => Ok(node),
            Ok(FirstFit::None(diagnosis)) => Err(diagnosis.message(asked)),
            Err(status) => Err(status.message()),
        };
        let node = match found {
            Ok(node) => node,
            Err(reason) => {
                framework::end_cycle(cycle, self.env);
                return Err(reason);
            }
        };
        let name = self.cluster().node_at(node).name().to_owned();
        self.env.cache.assume(pod, &name, self.env.clock.now());
        match framework::run(&mut cycle, self.env, |framework| hooks::reserve(framework, &name)) {
            Ok(()) => Ok((node, cycle)),
            Err(status) => {
                self.unreserve(cycle);
                Err(status.message())
            }
        }
    }

    fn unreserve(&mut self, mut cycle: Cycle) {
        framework::run(&mut cycle, self.env, hooks::unreserve);
        // No other pod has seen the room taken, so none need hear that it is free.
        let _ = self.env.cache.forget(cycle.pod());
        framework::end_cycle(cycle, self.env);
    }
}
