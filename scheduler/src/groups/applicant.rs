//! A group as one attempt sees it.

use std::cell::Cell;
use std::cmp::Reverse;
use std::rc::Rc;

use berth_abi::PodId;
use berth_devices::{Appetite, Seats};

use super::members::Members;
use super::stages::{Stage, stages_of};
use crate::clock::Millis;
use crate::framework::Environment;
use crate::pod_group::{Domain, PodGroup, Scope, Seniority};
use crate::queue::Queue;

pub(super) struct Applicant {
    pub group: Rc<PodGroup>,
    /// Those that can be tried now.
    pub members: Members,
    /// Empty unless the group has parts.
    pub stages: Vec<Stage>,
    /// `None` if the group saves no room.
    pub seniority: Option<Seniority>,
    /// Known once the members' total has passed, which may be only with blockers set aside.
    pub is_owed_room: Cell<bool>,
}

impl Applicant {
    /// `pods` are in their order of arrival.
    pub fn new(mut group: PodGroup, pods: &[PodId], env: &Environment, queue: &Queue) -> Self {
        bound_by_devices(&mut group, pods, env);
        let seniority = seniority_of(&group, pods, env, queue);
        let members = Members::new(pods, &group.unconfined, &env.cache);
        let stages = stages_of(&group, &members);
        Self { group: Rc::new(group), members, stages, seniority, is_owed_room: Cell::new(false) }
    }

    /// The fewest members that will do. There must be that many.
    pub fn fewest(&self) -> Vec<PodId> {
        let needed = self.group.needed;
        self.members.in_order_for(needed)[..needed].iter().map(|member| member.pod).collect()
    }

    pub fn scope(&self, domain: &Rc<Domain>) -> Scope {
        Scope {
            group: Rc::clone(&self.group),
            domain: Rc::clone(domain),
            seniority: self.seniority,
            is_owed_room: self.is_owed_room.get(),
            starts_later: false,
            is_preempting: false,
            own_domains: None,
        }
    }
}

/// Lowers the domains' bounds to what their devices allow. A plugin cannot, as it sees only one member's requests.
fn bound_by_devices(group: &mut PodGroup, pods: &[PodId], env: &Environment) {
    let cluster = env.cluster();
    let members = Vec::from_iter(pods.iter().map(|pod| cluster.pod_at(*pod)));
    let Some(appetite) = Appetite::of(&members, env.cache.inventory()).filter(|_| group.is_confined()) else { return };
    for domain in &mut group.domains {
        let Some(nodes) = &domain.nodes else { continue };
        let seats =
            nodes.iter().map(|node| appetite.seats_on(cluster.node_at(*node))).fold(Seats::default(), Seats::plus);
        let domain = Rc::make_mut(domain);
        domain.room = domain.room.min(seats.now);
        domain.capacity = domain.capacity.min(seats.if_all_were_free);
    }
}

fn seniority_of(group: &PodGroup, pods: &[PodId], env: &Environment, queue: &Queue) -> Option<Seniority> {
    let priority = pods.iter().map(|pod| env.cluster().pod_at(*pod).priority()).min()?;
    let arrival = queue.arrival_of(*pods.first()?)?;
    let since = group.saving_since.filter(|_| group.saving_limit > 0)?;
    let since = if group.completion_limit.is_some() { Millis::MIN } else { since };
    Some(Seniority { priority: Reverse(priority), since, arrival })
}
