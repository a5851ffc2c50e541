//! The hooks, each with its contract. Their examples are in `hook_examples/`.

use berth_abi::declaration::Ability;
use berth_abi::{Code, Device, DeviceRequest, Events, Hooks, Interests, Kind, Node, Pod, Reuse};
use serde::de::DeserializeOwned;

use crate::cycle::{Cycle, Nodes};
use crate::group::Group;
use crate::report::Report;
use crate::share::Share;
use crate::signature::Signature;
use crate::status::Status;
use crate::victim::Victim;

/// A scheduler plugin. Implement the hooks that you need under [`#[plugin]`](macro@crate::plugin);
/// the others are never called. They are kube-scheduler's extension points, with its statuses.
///
/// One attempt to place one pod is a *cycle*, and it starts with a fresh [`State`](Self::State).
///
/// ```text
/// PreEnqueue ─ QueueSort ─ queue ─ PreFilter ─ Filter ─┬─ PreScore ─ Score ─ Reserve ─ Permit ─ PreBind ─ Bind ─ PostBind
///                                            no node fits                       └────────┴────────┴───────┴─ Unreserve
///                                                      └─ PostFilter
/// ```
///
/// At each hook, plugins run one at a time, in the order of the profile. The cluster does not change
/// while a node is being chosen. From Permit on, other pods' cycles come in between.
///
/// Several instances may serve one plugin, and any may be replaced, so `self` is at most a cache.
/// What must outlive a cycle goes in [`Cycle::store`].
///
/// # Statuses
///
/// Every hook that returns a status may return [`Status::SUCCESS`] or [`Status::error`], and each
/// lists what else. To *reject* is to return [`Status::unschedulable`], where evicting pods might
/// help, or [`Status::unresolvable`], where it would not. Any other status is a [failure](#failure).
///
/// # Retries
///
/// A rejected pod is retried when one of these happens, though it may first wait out its backoff:
///
/// - a change listed in [`EVENTS`](Self::EVENTS) of a plugin that rejected it, or a change to an
///   object of a kind in that plugin's [`READS`](Self::READS);
/// - a node is added, unless PreEnqueue rejected the pod;
/// - five minutes pass, or the delay given to [`Cycle::retry_after`].
///
/// An edit to the pod, [`Cycle::activate`] and a reload retry it without backoff.
///
/// # Dry runs
///
/// To ask about a node with other pods on it, Berth clones the state, calls
/// [`remove_pod`](Self::remove_pod) or [`add_pod`](Self::add_pod) on the clone for each difference, and
/// calls [`filter`](Self::filter) with the node as it would be. [`Cycle::cluster`] stays as it really
/// is. Of a dry run's requests, only [`Cycle::log`] is honoured. Dry runs serve two purposes:
///
/// - **Nominated pods.** A node must fit both without and with the pods of equal or higher priority
///   that are nominated to it.
/// - **Preemption.** On each node rejected as `unschedulable`, `DefaultPreemption` removes all pods of
///   lower priority and gives back as many as it can.
///
/// # Failure
///
/// A hook fails if it returns an error or an illegal status or score, panics, traps, or passes a limit
/// of [`Cycle`], its `memoryLimit` or its `timeout`. The timeout covers all nodes. The dry runs of one
/// phase share it too: no further call starts once it is used up, and preemption chooses among the
/// nodes found so far.
///
/// | `onFailure` | The pod |
/// | --- | --- |
/// | `reject` | Gets `running Filter plugin "NAME": CAUSE`, and is retried after backoff |
/// | `ignore` | Goes on without the plugin for the rest of the cycle, Unreserve excepted |
///
/// A panic, trap or timeout destroys the instance and every state in it. Pods that were waiting with
/// state there are unreserved and retried. After repeated faults the plugin is *backed off*, and its
/// calls fail at once for a while; `docs/internals/mechanisms.md` says when and for how long.
#[allow(unused_variables)]
pub trait Plugin: Sized + 'static {
    /// `guestConfig`.
    type Config: DeserializeOwned;
    /// What one cycle remembers between hooks. A [dry run](#dry-runs) works on a clone, so put no
    /// shared mutable data in it, such as `Rc<RefCell<_>>`.
    type State: Default + Clone + 'static;

    /// The kinds that the plugin reads, beyond the typed fields of nodes and pods. A change to any such
    /// object retries the pods that it rejected.
    const READS: &'static [Kind<'static>] = &[];
    /// As [`READS`](Self::READS), for kinds that the plugin can do without. A kind that Berth may not read
    /// looks empty, and the plugin is still called.
    const OPTIONAL_READS: &'static [Kind<'static>] = &[];
    /// The custom resources, among those that it reads, whose status the plugin sets in [`report`](Self::report).
    const WRITES: &'static [Kind<'static>] = &[];
    /// Whether the plugin chooses victims whose priority is not below the pod's. The plugin then loads only with
    /// `grants: [EvictAnyPriority]` in its `args`.
    const EVICTS_ANY_PRIORITY: bool = false;
    /// The newer abilities that the plugin relies on, so that a Berth which lacks one refuses the plugin by name.
    const USES: &'static [Ability] = &[];
    /// The changes to nodes and pods that retry the pods which the plugin rejected: its queueing hints.
    const EVENTS: Events = Events::all();
    /// Whether the plugin calls [`Pod::document`] on the pod being placed. If no plugin does, Berth saves
    /// preparing the document, which takes longer than placing a further replica.
    const READS_POD_DOCUMENT: bool = true;
    /// Whether the plugin calls [`Node::devices`] or [`DeviceRequest::accepted`]. By default, whether it has
    /// [`choose_devices`](Self::choose_devices).
    const READS_DEVICES: bool = Self::HOOKS.contains(berth_abi::Hook::ChooseDevices);
    #[doc(hidden)]
    const HOOKS: Hooks;

    /// Makes an instance. An error refuses the config, with that text.
    ///
    #[doc = include_str!("hook_examples/new.md")]
    fn new(config: Self::Config) -> Result<Self, String>;

    /// What the plugin needs with its config, of all that the constants above declare. It is asked once, after `new`.
    ///
    #[doc = include_str!("hook_examples/interests.md")]
    fn interests(&self) -> Interests {
        Interests::all()
    }

    /// Whether the pod may enter the queue. It runs before each attempt, with no state.
    ///
    /// A rejection keeps the pod out of the queue until it is [retried](#retries).
    ///
    #[doc = include_str!("hook_examples/pre_enqueue.md")]
    fn pre_enqueue(&self, cycle: &Cycle) -> Status {
        Status::SUCCESS
    }

    /// The pod's place in the queue: the smallest key goes first. It runs after PreEnqueue, with no
    /// state. The default order is `[-priority, queued_at, 0, 0]`.
    ///
    /// A profile has one queue order. A plugin with this hook replaces `PrioritySort`; of two such
    /// plugins, disable one under `queueSort`. All profiles share one queue, so their keys should compare.
    ///
    #[doc = include_str!("hook_examples/sort_key.md")]
    fn sort_key(&self, cycle: &Cycle) -> [i64; 4] {
        [-i64::from(cycle.pod().priority()), cycle.queued_at(), 0, 0]
    }

    /// Work done once per cycle, before any node is filtered. [`Cycle::limit_to_nodes`] narrows the search.
    ///
    /// A rejection rules out every node. [`Status::SKIP`] spares this plugin's Filter, AddPod and RemovePod.
    ///
    #[doc = include_str!("hook_examples/pre_filter.md")]
    fn pre_filter(&self, cycle: &Cycle, state: &mut Self::State) -> Status {
        Status::SUCCESS
    }

    /// Whether the pod fits the node. It runs for each node that earlier plugins passed, and in
    /// [dry runs](#dry-runs).
    ///
    /// A rejection rules out the node. Preemption tries only the nodes rejected as
    /// [`unschedulable`](Status::unschedulable).
    ///
    #[doc = include_str!("hook_examples/filter.md")]
    fn filter(&self, cycle: &Cycle, state: &Self::State, node: Node) -> Status {
        Status::SUCCESS
    }

    /// In a [dry run](#dry-runs), updates the state as if `pod` were on `node`. It may not reject.
    ///
    /// A plugin that counts pods in PreFilter needs both this hook and [`remove_pod`](Self::remove_pod). A
    /// plugin that reads only the node given to Filter needs neither.
    ///
    #[doc = include_str!("hook_examples/add_pod.md")]
    fn add_pod(&self, cycle: &Cycle, state: &mut Self::State, pod: Pod, node: Node) -> Status {
        Status::SUCCESS
    }

    /// In a [dry run](#dry-runs), updates the state as if `pod` had left `node`. It may not reject.
    ///
    /// Without this hook, a plugin that counts pods in PreFilter never sees that evicting one would help.
    ///
    #[doc = include_str!("hook_examples/remove_pod.md")]
    fn remove_pod(&self, cycle: &Cycle, state: &mut Self::State, pod: Pod, node: Node) -> Status {
        Status::SUCCESS
    }

    /// Makes room when no node fits. `codes` has the verdict on each of `nodes`, in the same order.
    ///
    /// Plugins run until one succeeds, usually after [`Cycle::nominate`]; `DefaultPreemption` is the first.
    /// [`Status::unschedulable`] asks the next plugin, and [`Status::unresolvable`] ends the phase.
    /// A failure here is added to the reasons for which the pod did not fit.
    ///
    #[doc = include_str!("hook_examples/post_filter.md")]
    fn post_filter(&self, cycle: &Cycle, state: &mut Self::State, nodes: Nodes, codes: &[Code]) -> Status {
        Status::unschedulable("")
    }

    /// Work done once before scoring, with the feasible nodes. When there is only one, PreScore and
    /// Score run only for `explain`.
    ///
    /// [`Status::SKIP`] spares this plugin's Score. It may not reject.
    ///
    #[doc = include_str!("hook_examples/pre_score.md")]
    fn pre_score(&self, cycle: &Cycle, state: &mut Self::State, nodes: Nodes) -> Status {
        Status::SUCCESS
    }

    /// How good a feasible node is. After [`normalize_score`](Self::normalize_score) it must lie in
    /// `0..=100`. Any `Err` is a [failure](#failure).
    ///
    /// The node with the highest sum of score times weight wins, and ties go to the first.
    ///
    #[doc = include_str!("hook_examples/score.md")]
    fn score(&self, cycle: &Cycle, state: &Self::State, node: Node) -> Result<i64, Status> {
        Ok(0)
    }

    /// Rescales the scores, which are in the order of `nodes`, into `0..=100`. It runs once, after
    /// [`score`](Self::score) has seen every node, and may not reject. [`normalize`](crate::normalize)
    /// does it as kube-scheduler's plugins do.
    ///
    #[doc = include_str!("hook_examples/normalize_score.md")]
    fn normalize_score(&self, cycle: &Cycle, state: &Self::State, nodes: Nodes, scores: &mut [i64]) -> Status {
        Status::SUCCESS
    }

    /// The pod has been *assumed* on `node`: it counts there from now on, though it is not yet bound.
    ///
    /// A rejection takes it off the node again, through [`unreserve`](Self::unreserve).
    ///
    #[doc = include_str!("hook_examples/reserve.md")]
    fn reserve(&self, cycle: &Cycle, state: &mut Self::State, node: &str) -> Status {
        Status::SUCCESS
    }

    /// An assumed pod will not be bound after all. Plugins run in reverse order.
    ///
    /// Unreserve follows a rejection, a failure, a timeout, a refused binding, preemption, the deletion of the
    /// pod or its node, and the loss of the Lease. The pod and the node's name can still be read after
    /// either is deleted.
    ///
    /// Unreserve runs for every plugin, even one whose Reserve was not reached, so it must be safe with nothing
    /// to undo. If a fault has destroyed the instance, `state` is the default one. A failure here is only logged.
    ///
    #[doc = include_str!("hook_examples/unreserve.md")]
    fn unreserve(&self, cycle: &Cycle, state: &mut Self::State, node: &str) {}

    /// Lets the pod go on to binding, rejects it, or holds it. It runs after every plugin's Reserve.
    ///
    /// [`Status::wait`] holds the pod on its node, for at most 15 minutes. Other cycles see it there, and
    /// in [`Cluster::waiting_pods`](crate::Cluster::waiting_pods). It goes on once every plugin that holds
    /// it has called [`Cycle::allow`]. One [`Cycle::reject`], or the first timeout, unreserves it.
    ///
    /// A waiting pod keeps its state but no instance, so thousands can wait. In `simulate`, a wait takes
    /// no real time.
    ///
    #[doc = include_str!("hook_examples/permit.md")]
    fn permit(&self, cycle: &Cycle, state: &mut Self::State, node: &str) -> Status {
        Status::SUCCESS
    }

    /// A last check before binding. It runs when no plugin holds the pod any more, so the cluster may
    /// have changed since Filter.
    ///
    /// A rejection unreserves the pod.
    ///
    #[doc = include_str!("hook_examples/pre_bind.md")]
    fn pre_bind(&self, cycle: &Cycle, state: &mut Self::State, node: &str) -> Status {
        Status::SUCCESS
    }

    /// Decides that the pod is to be bound. Plugins run until one succeeds, and Berth then writes the
    /// binding; `DefaultBinder` is the last.
    ///
    /// [`Status::SKIP`] asks the next plugin. A rejection unreserves the pod.
    ///
    #[doc = include_str!("hook_examples/bind.md")]
    fn bind(&self, cycle: &Cycle, state: &mut Self::State, node: &str) -> Status {
        Status::SKIP
    }

    /// The binding has been accepted, and the cycle ends. A failure here is only logged.
    ///
    #[doc = include_str!("hook_examples/post_bind.md")]
    fn post_bind(&self, cycle: &Cycle, state: &mut Self::State, node: &str) {}

    /// Lets equal pods, such as replicas, share this plugin's answers, so that a cycle need not look at
    /// every node. It runs after PreFilter. Without it, the plugin is always asked about every node.
    ///
    /// [Add](Signature::add) to the signature all that the answers depend on, other than the config and
    /// the node itself with its pods. Then return what you promise:
    ///
    /// | [`Reuse`] | Promise |
    /// | --- | --- |
    /// | `PerNode` | Equal signatures give an unchanged node the same verdict and final score, whichever other nodes are asked about with it. So [`normalize_score`](Self::normalize_score) must not compare nodes. |
    /// | `ScorePerGroup` | The verdict is as with `PerNode`, and the score as with `PerGroup`. |
    /// | `PerGroup` | Within one cycle, nodes of one [group](Self::node_group) with equal [marks](Signature::mark) get the same verdict and score, and one node of each is enough to normalise. |
    /// | `ScoreOnly` | The score is as with `PerNode`. No verdict is kept, so it may depend on anything. Score comes first, also for nodes that Filter would reject. If the best node passes Filter, no other need be asked about. |
    /// | `Never` | None, for this pod. |
    ///
    /// A verdict that depends on pods elsewhere, or on other objects, needs `PerGroup` or `ScoreOnly`. Berth starts afresh
    /// whenever [`Cluster::node_generation`](crate::Cluster::node_generation) changes.
    ///
    /// A plugin that makes a promise may be asked about any node or none, whatever other plugins say
    /// of it. Its Filter, PreScore and Score must therefore not read or leave notes, or make other requests.
    ///
    #[doc = include_str!("hook_examples/sign.md")]
    fn sign(&self, cycle: &Cycle, state: &mut Self::State, signature: &mut Signature) -> Reuse {
        Reuse::Never
    }

    /// The node's group, for a plugin whose [`sign`](Self::sign) promises answers per group. Any number
    /// will do. It may depend only on the signature and the node, and is asked again when that changes.
    ///
    /// PreScore then gets one node of each group; [`Nodes::group_sizes`] says how many each stands for.
    ///
    #[doc = include_str!("hook_examples/node_group.md")]
    fn node_group(&self, cycle: &Cycle, state: &Self::State, node: Node) -> i32 {
        0
    }

    /// Chooses among the `devices` of the chosen node that could each satisfy one of the pod's
    /// [requests](Cycle::device_requests). It runs before Reserve, once for each request and alternative
    /// that has a count.
    ///
    /// Put the devices in order of preference, and remove those that the request must not have. Berth takes
    /// the first that together meet all the pod's requests and constraints, and rejects the pod if none do.
    /// Adding a device is a failure. Each plugin gets what the one before it has left.
    ///
    #[doc = include_str!("hook_examples/choose_devices.md")]
    fn choose_devices(
        &self,
        cycle: &Cycle,
        state: &mut Self::State,
        node: Node,
        request: DeviceRequest,
        devices: &mut Vec<&Device>,
    ) {
    }

    /// Has the pod placed together with others, or not at all. It runs before PreFilter, with no state, and
    /// the first plugin to give a group decides. A rejection keeps the pod waiting.
    ///
    /// Berth tries the members one by one, each in a cycle of its own up to Reserve, so every plugin's rules
    /// apply. If too few fit, it unreserves them and tries the next [domain](crate::Domain). If they fit in
    /// none, it looks for victims, and evicts them only if the whole group then fits.
    ///
    #[doc = include_str!("hook_examples/form_group.md")]
    fn form_group<'a>(&self, cycle: &Cycle<'a>) -> Result<Option<Group<'a>>, Status> {
        Ok(None)
    }

    /// Edits which of a node's pods may be evicted for this one. It runs for each node that preemption tries.
    ///
    /// `victims` begins as the pods of lower priority. Remove those that must stay, and make others a last
    /// resort with [`Victim::set_reluctance`]. Adding a pod needs [`EVICTS_ANY_PRIORITY`](Self::EVICTS_ANY_PRIORITY),
    /// and one that is system-critical is passed over. Berth evicts as few of them as the pod needs.
    ///
    #[doc = include_str!("hook_examples/choose_victims.md")]
    fn choose_victims<'a>(
        &self,
        cycle: &Cycle<'a>,
        state: &mut Self::State,
        node: Node<'a>,
        victims: &mut Vec<Victim<'a>>,
    ) {
    }

    /// The share of the cluster that the pod counts against, such as its team's. It runs after QueueSort,
    /// with no state, and again whenever the share's standing may have changed.
    ///
    /// Among pods whose [sort keys](Self::sort_key) begin alike, by default those of one priority, the
    /// share with the lowest standing goes first. A pod with no share stands at 0.
    ///
    #[doc = include_str!("hook_examples/queue_share.md")]
    fn queue_share(&self, cycle: &Cycle) -> Option<Share> {
        None
    }

    /// What moving the cycle's pod, which is running, costs beyond its own eviction, counted in evictions. A rejection
    /// keeps the pod where it is. It runs once for each pod and plan, with no state.
    ///
    #[doc = include_str!("hook_examples/move_cost.md")]
    fn move_cost(&self, cycle: &Cycle) -> Result<u32, Status> {
        Ok(0)
    }

    /// Sets the status of objects, and exports metrics. It is about no pod, has no state, and runs only on the leader
    /// of `run`, once for all profiles that have a plugin of this name.
    ///
    /// After pods or objects have changed, and at most once a second, Berth makes a *round* of calls, between pods'
    /// cycles. The first call is about no object, and each further one about up to 128 objects of the kinds in
    /// [`WRITES`](Self::WRITES). Rounds get a fiftieth of the scheduler's time. A failure ends the round.
    ///
    #[doc = include_str!("hook_examples/report.md")]
    fn report(&self, report: &Report) {}
}
