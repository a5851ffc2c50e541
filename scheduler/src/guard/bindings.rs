//! Whether another scheduler's pod collides with Berth's work on a node.
//!
//! It does if it breaks a rule that it would keep without Berth's pods and held room.

use berth_abi::{Node, NodeId, PodId};

use super::filters::{NodeView, Objections, objections};
use crate::framework::Environment;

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

/// The reason to refuse the binding, if there is one. The pods in `gone` have left the node.
pub(super) fn collision(
    pod: PodId,
    node: NodeId,
    gone: &[PodId],
    is_defended: bool,
    env: &mut Environment,
) -> Option<String> {
    without(gone, env, |env| {
        if let Some(reason) = collision_with_pods(pod, node, env) {
            return Some(format!("the pod collides with a pod that Berth has placed: {reason}"));
        }
        let reason = is_defended.then(|| collision_with_held_room(pod, node, env))??;
        Some(format!("the pod needs room that Berth is preempting for: {reason}"))
    })
}

fn collision_with_pods(pod: PodId, node: NodeId, env: &mut Environment) -> Option<String> {
    let view = NodeView { node, added: &[], removed: &[] };
    let with_ours = objections(pod, view, env);
    if with_ours.reasons.is_empty() {
        return None;
    }
    let neighbours = our_pods_on([env.cluster().node_at(node)], env);
    let reason = without(&neighbours, env, |env| first_added(&with_ours, &objections(pod, view, env)));
    if reason.is_some() || !with_ours.may_span_nodes {
        return reason;
    }
    let all = our_pods_on(env.cluster().nodes(), env);
    without(&all, env, |env| first_added(&with_ours, &objections(pod, view, env)))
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
