use serde::de::DeserializeOwned;

use crate::{Code, Cycle, Events, Hooks, Kind, Node, Nodes, Pod, Status};

/// The highest score that a node may end up with.
pub const MAX_NODE_SCORE: i64 = 100;

/// A scheduler plugin. Implement the hooks that you need under [`#[plugin]`](macro@crate::plugin);
/// the others are never called. `docs/hooks.md` has each hook's contract.
///
/// Several instances may serve one plugin, and any may be replaced, so `self` is at most a cache.
/// What must outlive a cycle goes in [`Cycle::store`].
#[allow(unused_variables)]
pub trait Plugin: Sized + 'static {
    /// `guestConfig`.
    type Config: DeserializeOwned;
    /// What one attempt to place one pod remembers between hooks. A dry run works on a clone.
    type State: Default + Clone + 'static;

    /// The kinds that it reads, beyond the typed fields of nodes and pods. A change to any such
    /// object retries the pods that it rejected.
    const READS: &'static [Kind<'static>] = &[];
    /// The changes to nodes and pods that retry the pods that it rejected.
    const EVENTS: Events = Events::all();
    #[doc(hidden)]
    const HOOKS: Hooks;

    /// Makes an instance. An error refuses the config, with that text.
    fn new(config: Self::Config) -> Result<Self, String>;

    /// Whether the pod may enter the queue.
    fn pre_enqueue(&self, cycle: &Cycle) -> Status {
        Status::SUCCESS
    }

    /// The pod's place in the queue: the smallest key goes first. The default order is
    /// `[-priority, queued_at, 0, 0]`.
    fn sort_key(&self, cycle: &Cycle) -> [i64; 4] {
        [-i64::from(cycle.pod().priority()), cycle.queued_at(), 0, 0]
    }

    /// Work done once per pod. [`Status::SKIP`] skips Filter.
    fn pre_filter(&self, cycle: &Cycle, state: &mut Self::State) -> Status {
        Status::SUCCESS
    }

    /// Whether the pod fits the node.
    fn filter(&self, cycle: &Cycle, state: &Self::State, node: Node) -> Status {
        Status::SUCCESS
    }

    /// In a dry run, update the state as if `pod` were on `node`.
    fn add_pod(&self, cycle: &Cycle, state: &mut Self::State, pod: Pod, node: Node) -> Status {
        Status::SUCCESS
    }

    /// In a dry run, update the state as if `pod` had left `node`.
    fn remove_pod(&self, cycle: &Cycle, state: &mut Self::State, pod: Pod, node: Node) -> Status {
        Status::SUCCESS
    }

    /// No node fits; `codes` has each one's verdict. Success, usually after [`Cycle::nominate`],
    /// ends the phase, and `Unschedulable` passes to the next plugin.
    fn post_filter(&self, cycle: &Cycle, state: &mut Self::State, nodes: Nodes, codes: &[Code]) -> Status {
        Status::unschedulable("")
    }

    /// Work done once before scoring the feasible nodes. [`Status::SKIP`] skips Score.
    fn pre_score(&self, cycle: &Cycle, state: &mut Self::State, nodes: Nodes) -> Status {
        Status::SUCCESS
    }

    /// How good the node is. After normalising it must lie in `0..=100`.
    fn score(&self, cycle: &Cycle, state: &Self::State, node: Node) -> Result<i64, Status> {
        Ok(0)
    }

    /// Rescales the scores, which are in the order of `nodes`. See [`normalize`].
    fn normalize_score(&self, cycle: &Cycle, state: &Self::State, nodes: Nodes, scores: &mut [i64]) -> Status {
        Status::SUCCESS
    }

    /// The pod has been assumed on `node`.
    fn reserve(&self, cycle: &Cycle, state: &mut Self::State, node: &str) -> Status {
        Status::SUCCESS
    }

    /// The pod will not be bound after all. Reserve may not have run, and after a trap the state
    /// is the default one.
    fn unreserve(&self, cycle: &Cycle, state: &mut Self::State, node: &str) {}

    /// Lets the pod go on to binding, rejects it, or holds it with [`Status::wait`].
    fn permit(&self, cycle: &Cycle, state: &mut Self::State, node: &str) -> Status {
        Status::SUCCESS
    }

    /// The last chance to refuse, or to label the pod.
    fn pre_bind(&self, cycle: &Cycle, state: &mut Self::State, node: &str) -> Status {
        Status::SUCCESS
    }

    /// Success has the host bind the pod, and [`Status::SKIP`] asks the next plugin.
    fn bind(&self, cycle: &Cycle, state: &mut Self::State, node: &str) -> Status {
        Status::SKIP
    }

    /// The pod is bound.
    fn post_bind(&self, cycle: &Cycle, state: &mut Self::State, node: &str) {}
}

/// kube-scheduler's default normalisation: the highest score becomes 100, or with `reverse` 0.
pub fn normalize(scores: &mut [i64], reverse: bool) {
    let highest = scores.iter().copied().max().unwrap_or(0);
    // Scores repeat, and division is slow.
    let mut last = (0, 0);
    for score in scores {
        if highest > 0 && *score != last.0 {
            last = (*score, score.saturating_mul(MAX_NODE_SCORE) / highest);
        }
        *score = if reverse { MAX_NODE_SCORE - last.1 } else { last.1 };
    }
}
