//! A group's pending members, in the order in which they are tried.

use std::cmp::Reverse;

use berth_abi::{AffinityKind, AffinityTerm, Pod, PodId};
use berth_devices::ClaimsOutline;
use rustc_hash::FxHashSet;

use crate::cache::Cache;
use crate::clashes::may_select;

/// A member is compared with at most so many different ones, and otherwise counts as like no other.
const MAX_SHAPES: usize = 64;

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct Size {
    devices: usize,
    scalars: i64,
    cpu_millis: i64,
    memory: i64,
}

#[derive(Clone, Copy)]
pub(super) struct Member {
    pub pod: PodId,
    /// Equal for members that ask the same of a node.
    pub shape: usize,
    pub size: Size,
    /// Other members must be near this one, and so fit only after it.
    is_leader: bool,
    /// The member may go anywhere, and so must not take the domain's room first.
    is_unconfined: bool,
}

impl Member {
    pub fn is_leader(&self) -> bool {
        self.is_leader
    }
}

pub(super) struct Members {
    /// The largest first.
    all: Vec<Member>,
    /// No member has a rule about other pods, so where one member goes does not matter to an equal member.
    are_independent: bool,
    /// Equal members may get different devices.
    have_alternatives: bool,
    /// No member has a rule about pods or about nodes, beyond its requests.
    are_plain: bool,
}

fn depends_on_pods(pod: Pod) -> bool {
    !pod.affinity_terms().is_empty() || pod.spread_constraints().iter().any(|constraint| constraint.is_required())
}

fn required_affinities<'a>(pod: Pod<'a>) -> impl Iterator<Item = &'a AffinityTerm> {
    pod.affinity_terms().iter().filter(|term| term.kind() == AffinityKind::RequiredAffinity)
}

fn is_plain(pod: Pod, first: Pod) -> bool {
    let selects_nodes = !pod.node_selector().is_empty() || pod.required_node_affinity().is_some();
    let has_claims = pod.has_resource_claims() || !pod.claims().is_empty();
    !selects_nodes && !has_claims && pod.host_ports().is_empty() && pod.tolerations() == first.tolerations()
}

impl Members {
    /// Members of one size keep their order.
    pub fn new(pods: &[PodId], unconfined: &FxHashSet<PodId>, cache: &Cache) -> Self {
        let views = Vec::from_iter(pods.iter().map(|pod| cache.cluster().pod_at(*pod)));
        let mut shapes: Vec<(Pod, ClaimsOutline)> = Vec::new();
        let mut all = Vec::with_capacity(pods.len());
        for (position, &pod) in views.iter().enumerate() {
            let claims = ClaimsOutline::of(pod, cache.inventory());
            let is_unconfined = unconfined.contains(&pod.id());
            let requests = pod.requests();
            let scalars = requests.scalars().iter().map(|amount| amount.value()).fold(0, i64::saturating_add);
            let size =
                Size { devices: claims.devices, scalars, cpu_millis: requests.cpu_millis, memory: requests.memory };
            let shape = match shapes.iter().position(|(other, theirs)| {
                pod.asks_the_same_as(*other) && claims == *theirs && unconfined.contains(&other.id()) == is_unconfined
            }) {
                Some(shape) => shape,
                None if shapes.len() < MAX_SHAPES => {
                    shapes.push((pod, claims));
                    shapes.len() - 1
                }
                None => MAX_SHAPES + position,
            };
            all.push(Member { pod: pod.id(), shape, size, is_leader: false, is_unconfined });
        }
        let terms = Vec::from_iter(shapes.iter().flat_map(|(pod, _)| required_affinities(*pod)));
        for (member, &pod) in all.iter_mut().zip(&views) {
            let is_followed = terms.iter().any(|term| may_select(term, pod));
            member.is_leader = is_followed && required_affinities(pod).next().is_none();
        }
        all.sort_by_key(|member| (Reverse(member.size), member.shape));
        let are_independent = !views.iter().any(|pod| depends_on_pods(*pod));
        let are_plain = are_independent && unconfined.is_empty() && views.iter().all(|pod| is_plain(*pod, views[0]));
        let have_alternatives = shapes.iter().any(|(_, claims)| claims.has_alternatives);
        Self { all, are_independent, have_alternatives, are_plain }
    }

    pub fn len(&self) -> usize {
        self.all.len()
    }

    /// Some of these members.
    pub fn only(&self, mut all: Vec<Member>) -> Self {
        all.sort_by_key(|member| (Reverse(member.size), member.shape));
        Self { all, ..*self }
    }

    /// Some of these members, which may have different domains, and so cannot change places.
    pub fn apart(&self, is_kept: impl Fn(PodId) -> bool) -> Self {
        let all = self.iter().filter(|member| is_kept(member.pod)).collect();
        Self { all, are_independent: false, are_plain: false, ..*self }
    }

    /// Whether these members fit wherever the others do, and leave the same room.
    pub fn can_replace(&self, other: &Self) -> bool {
        self.are_independent && self.iter().map(|member| member.shape).eq(other.iter().map(|member| member.shape))
    }

    pub fn iter(&self) -> impl Iterator<Item = Member> {
        self.all.iter().copied()
    }

    pub fn pods(&self) -> impl Iterator<Item = PodId> {
        self.all.iter().map(|member| member.pod)
    }

    /// The order for placing `goal` of them: that many of the smallest, the largest first, and then the spare ones.
    /// Leaders go before all.
    pub fn in_order_for(&self, goal: usize) -> Vec<Member> {
        let mut members = self.all.clone();
        members.sort_by_key(|member| (!member.is_leader, member.size, member.shape));
        members[..goal]
            .sort_by_key(|member| (!member.is_leader, member.is_unconfined, Reverse(member.size), member.shape));
        members
    }

    /// Whether the members may fit in a way that placing each on its best node misses.
    pub fn may_need_backtracking(&self) -> bool {
        self.have_alternatives || !self.are_independent || self.differ()
    }

    pub fn differ(&self) -> bool {
        self.all.iter().any(|member| member.shape != self.all[0].shape)
    }

    pub fn have_alternatives(&self) -> bool {
        self.have_alternatives
    }

    pub fn are_independent(&self) -> bool {
        self.are_independent
    }

    pub fn are_plain(&self) -> bool {
        self.are_plain
    }
}
