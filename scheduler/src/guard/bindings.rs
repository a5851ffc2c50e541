//! Whether another scheduler's pod collides with Berth's work on a node.
//!
//! It does if it breaks a rule that it would keep without Berth's pods and held room.

use berth_abi::{Node, NodeId, PodId};
use itertools::Itertools;

use super::filters::{NodeView, Objections, objections};
use crate::framework::Environment;

/// Of a node's admitted pods, only so many may have failed. A binding that succeeds soon stops being among them.
const MAX_ADMITTED: usize = 6;

/// Our pods that are preempting for room on one node, and their victims.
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
        let nominees = env.holds.nominees_on(node.name()).filter(is_defended).collect();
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

pub(super) fn judge(
    pod: PodId,
    node: NodeId,
    uncertainty: &Uncertainty,
    is_defended: bool,
    env: &mut Environment,
) -> Finding {
    without(&uncertainty.gone, env, |env| {
        let finding = judge_as_cached(pod, node, is_defended, env);
        if !matches!(finding, Finding::Misfit) {
            return finding;
        }
        // A pod that never arrives would hide a collision, so each outcome of the admitted bindings is tried.
        let admitted = uncertainty.admitted.iter().copied().take(MAX_ADMITTED);
        let mut findings = admitted
            .powerset()
            .skip(1)
            .map(|failed| without(&failed, env, |env| judge_as_cached(pod, node, is_defended, env)));
        findings.find(|finding| matches!(finding, Finding::Collision(_))).unwrap_or(Finding::Misfit)
    })
}

fn judge_as_cached(pod: PodId, node: NodeId, is_defended: bool, env: &mut Environment) -> Finding {
    let with_ours = objections(pod, NodeView { node, added: &[], removed: &[] }, env);
    if let Some(reason) = collision_with_pods(pod, node, &with_ours, env) {
        return Finding::Collision(format!("the pod collides with a pod that Berth has placed: {reason}"));
    }
    if is_defended && let Some(reason) = collision_with_held_room(pod, node, env) {
        return Finding::Collision(format!("the pod needs room that Berth is preempting for: {reason}"));
    }
    if with_ours.reasons.is_empty() { Finding::Fits } else { Finding::Misfit }
}

/// A node that was deleted may be back before the watch says so, with Berth's pods still on it and its size unknown.
pub(super) fn collision_on_unseen_node(node: &str, env: &Environment) -> Option<String> {
    let has_our_pods =
        env.cache.snapshot().pods_on(node).any(|pod| env.profiles.serving(pod.scheduler_name()).is_some());
    has_our_pods.then(|| "Berth has placed pods, and has yet to see that the node is back".into())
}

fn collision_with_pods(pod: PodId, node: NodeId, with_ours: &Objections, env: &mut Environment) -> Option<String> {
    if with_ours.reasons.is_empty() {
        return None;
    }
    let view = NodeView { node, added: &[], removed: &[] };
    let neighbours = our_pods_on([env.cluster().node_at(node)], env);
    let reason = without(&neighbours, env, |env| first_added(with_ours, &objections(pod, view, env)));
    if reason.is_some() || !with_ours.may_span_nodes {
        return reason;
    }
    let all = our_pods_on(env.cluster().nodes(), env);
    without(&all, env, |env| first_added(with_ours, &objections(pod, view, env)))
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
    with.reasons.difference(&without.reasons).next().cloned()
}

fn our_pods_on<'a>(nodes: impl IntoIterator<Item = Node<'a>>, env: &Environment) -> Vec<PodId> {
    let pods = nodes.into_iter().flat_map(|node| node.pods());
    pods.filter(|pod| env.profiles.serving(pod.scheduler_name()).is_some()).map(|pod| pod.id()).collect()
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
