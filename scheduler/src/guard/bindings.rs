//! Whether another scheduler's pod collides with Berth's work on a node.
//!
//! It does if it breaks a rule that it would keep without Berth's pods and held room.

use berth_abi::{Node, NodeId, Pod, PodId};
use itertools::Itertools;

use super::filters::{NodeView, Objections, objections};
use crate::clashes::{anti_affinities, may_select, share_volume};
use crate::framework::Environment;

/// Of a node's admitted pods, only so many may have failed. A binding that succeeds soon stops being among them.
const MAX_ADMITTED: usize = 6;

/// Our pods that are preempting for room on one node or moving there, and their victims.
#[derive(Default)]
pub(super) struct Preemptors {
    pub nominees: Vec<PodId>,
    /// The victims that have yet to leave.
    pub victims: Vec<PodId>,
}

impl Preemptors {
    /// A pod of this priority must leave their room free.
    pub fn against(priority: i32, node: Node, env: &Environment) -> Self {
        let is_defended = |nominee: &PodId| {
            env.profile_of(*nominee).is_some() && env.cluster().pod_at(*nominee).priority() >= priority
        };
        let movers = env.holds.destinations().occupants_of(node.name(), env.cluster());
        let nominees = env.holds.nominees_on(node.name()).chain(movers).filter(is_defended).unique().collect();
        let victims = node.pods().map(|pod| pod.id()).filter(|pod| env.cache.is_preempted(*pod)).collect();
        Self { nominees, victims }
    }
}

pub(super) enum Finding {
    Fits,
    /// The pod would not fit without Berth's work either.
    Misfit,
    Collision(String),
}

/// What the cache cannot tell of a node's pods.
pub(super) struct Uncertainty {
    /// They have left the node.
    pub gone: Vec<PodId>,
    /// The guard has admitted them, and their bindings may yet fail.
    pub admitted: Vec<PodId>,
}

/// One binding that is being judged.
pub(super) struct Case {
    pod: PodId,
    node: NodeId,
    uncertainty: Uncertainty,
    is_defended: bool,
    /// Our pods on the node.
    neighbours: Vec<PodId>,
    /// Our pods on other nodes that may be in the way. They are looked for only if the neighbours explain nothing.
    distant_opponents: Vec<PodId>,
}

impl Case {
    pub fn new(pod: PodId, node: NodeId, uncertainty: Uncertainty, is_defended: bool, env: &Environment) -> Self {
        let neighbours = our_pods_on(env.cluster().node_at(node), env).map(|pod| pod.id()).collect();
        Self { pod, node, uncertainty, is_defended, neighbours, distant_opponents: Vec::new() }
    }

    pub fn judge(&mut self, env: &mut Environment) -> Finding {
        let finding = without(&self.uncertainty.gone, env, |env| self.judge_as_cached(env));
        if !matches!(finding, Finding::Misfit) {
            return finding;
        }
        self.distant_opponents = distant_opponents(self.pod, self.node, env);
        // A pod that never arrives would hide a collision, so each outcome of the admitted bindings is tried.
        for failed in self.uncertainty.admitted.iter().copied().take(MAX_ADMITTED).powerset() {
            let absent = [&self.uncertainty.gone[..], &failed].concat();
            if let collision @ Finding::Collision(_) = without(&absent, env, |env| self.judge_as_cached(env)) {
                return collision;
            }
        }
        Finding::Misfit
    }

    pub fn distant_opponents(&self) -> &[PodId] {
        &self.distant_opponents
    }

    pub fn involves_our_pods(&self) -> bool {
        !self.neighbours.is_empty() || !self.distant_opponents.is_empty()
    }

    fn judge_as_cached(&self, env: &mut Environment) -> Finding {
        let view = NodeView { node: self.node, added: &[], removed: &[] };
        let with_ours = objections(self.pod, view, env);
        if !with_ours.is_empty() {
            let ours = [&self.neighbours[..], &self.distant_opponents].concat();
            let without_ours = without(&ours, env, |env| objections(self.pod, view, env));
            if let Some(reason) = first_added(&with_ours, &without_ours) {
                return Finding::Collision(format!("the pod collides with a pod that Berth has placed: {reason}"));
            }
        }
        if self.is_defended
            && let Some(reason) = collision_with_held_room(self.pod, self.node, env)
        {
            return Finding::Collision(format!("the pod needs room that Berth has cleared for another pod: {reason}"));
        }
        if with_ours.is_empty() { Finding::Fits } else { Finding::Misfit }
    }
}

/// A node that was deleted may be back before the watch says so, with Berth's pods still on it and its size unknown.
pub(super) fn collision_on_unseen_node(node: &str, env: &Environment) -> Option<String> {
    let has_our_pods =
        env.cache.snapshot().pods_on(node).any(|pod| env.profiles.serving(pod.scheduler_name()).is_some());
    has_our_pods.then(|| "Berth has placed pods, and has yet to see that the node is back".into())
}

/// Our pods on other nodes that share a volume with the pod, or repel it across a topology domain.
fn distant_opponents(pod: PodId, node: NodeId, env: &Environment) -> Vec<PodId> {
    let pod = env.cluster().pod_at(pod);
    let target = env.cluster().node_at(node);
    let mut opponents = Vec::new();
    for other_node in env.cluster().nodes().filter(|other| other.id() != node) {
        let repels = |one: Pod, other: Pod| {
            anti_affinities(one).any(|term| {
                let domain = target.label(term.topology_key());
                domain.is_some() && domain == other_node.label(term.topology_key()) && may_select(term, other)
            })
        };
        let is_opponent = |ours: &Pod| share_volume(pod, *ours) || repels(pod, *ours) || repels(*ours, pod);
        opponents.extend(our_pods_on(other_node, env).filter(is_opponent).map(|ours| ours.id()));
    }
    opponents
}

/// Judges the node as it will be once the victims have gone.
fn collision_with_held_room(pod: PodId, node: NodeId, env: &mut Environment) -> Option<String> {
    let cluster = env.cluster();
    let Preemptors { nominees, victims } =
        Preemptors::against(cluster.pod_at(pod).priority(), cluster.node_at(node), env);
    if nominees.is_empty() {
        return None;
    }
    let with_nominees = objections(pod, NodeView { node, added: &nominees, removed: &victims }, env);
    first_added(&with_nominees, &objections(pod, NodeView { node, added: &[], removed: &victims }, env))
}

fn first_added(with: &Objections, without: &Objections) -> Option<String> {
    with.difference(without).next().cloned()
}

fn our_pods_on<'a>(node: Node<'a>, env: &Environment) -> impl Iterator<Item = Pod<'a>> {
    node.pods().filter(|pod| env.profiles.serving(pod.scheduler_name()).is_some())
}

/// Runs `body` with these pods off their nodes.
fn without<T>(pods: &[PodId], env: &mut Environment, body: impl FnOnce(&mut Environment) -> T) -> T {
    let aside = Vec::from_iter(pods.iter().filter_map(|pod| env.cache.set_aside(*pod)));
    let value = body(env);
    for pod in aside.into_iter().rev() {
        env.cache.put_back(pod);
    }
    value
}
