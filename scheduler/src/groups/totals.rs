//! What a group needs in all, also for members that do not exist yet.

use berth_abi::{NodeId, Pod, PodId};

use super::applicant::Applicant;
use super::placer::{Obstacle, Placer};
use crate::cache::{Cache, SetAside, Tally};
use crate::framework::{Environment, Framework, Status, form_group};
use crate::holds::{HeldRoom, Promise, promised_amount};
use crate::pod_group::{Amount, PodGroup};
use crate::preemption::evictable_pods;

/// A resource of which a group cannot have enough to start.
pub(crate) struct Scarcity {
    pub resource: String,
    /// There would be enough, but for what other groups are promised.
    pub is_promised: bool,
}

/// What is left of the group's totals after these members.
fn rest_of(group: &PodGroup, members: &[Pod], cache: &Cache) -> Vec<Amount> {
    let rest = group.totals.iter().map(|Amount { resource, amount }| Amount {
        amount: amount.saturating_sub(Tally::of(resource, cache).taken_by(members.iter().copied())),
        resource: resource.clone(),
    });
    rest.filter(|rest| rest.amount > 0).collect()
}

/// What a group that has yet to start needs beyond its fewest members.
fn further_amounts(applicant: &Applicant, cache: &Cache) -> Vec<Amount> {
    if applicant.group.totals.is_empty() || !applicant.group.placed_members(cache).is_empty() {
        return Vec::new();
    }
    let members = Vec::from_iter(applicant.fewest().into_iter().map(|member| cache.cluster().pod_at(member)));
    rest_of(&applicant.group, &members, cache)
}

/// Asks the PreFilter plugins about the group as a whole, and gives the objection of one.
pub(super) fn check_total(framework: &mut Framework, applicant: &Applicant) -> Result<Option<Obstacle>, Status> {
    let further = further_amounts(applicant, &framework.env().cache);
    let refusal = form_group::check_total(framework, &applicant.fewest(), &further)?;
    Ok(refusal.map(|diagnosis| Obstacle::of_diagnosis(framework.cycle().pod(), &diagnosis, 0)))
}

/// What is kept for a group whose members have just been assumed. `None` if it states no totals.
pub(crate) fn promise_of(group: &PodGroup, env: &Environment) -> Option<Promise> {
    if group.totals.is_empty() {
        return None;
    }
    let members = group.placed_members(&env.cache);
    Some(Promise {
        group: group.name.clone(),
        priority: members.iter().map(Pod::priority).min()?,
        may_preempt: members.iter().all(Pod::may_preempt),
        until: group.totals_until,
        members: members.iter().map(Pod::id).collect(),
        amounts: rest_of(group, &members, &env.cache),
    })
}

/// The first total that is neither free nor held by pods that the group may evict. What the members ask for themselves
/// is left to the trial, which is the better judge.
pub(super) fn scarce_resource(applicant: &Applicant, placer: &mut Placer) -> Result<Option<Scarcity>, Status> {
    let further = further_amounts(applicant, &placer.env().cache);
    let is_further = |total: &&Amount| further.iter().any(|it| it.resource == total.resource);
    for Amount { resource, amount } in applicant.group.totals.iter().filter(is_further) {
        let member = applicant.fewest()[0];
        let promised = as_member(applicant, member, placer, |framework| {
            let held = HeldRoom { uses_saved_room: applicant.is_owed_room.get(), ..framework.held_room() };
            Ok(promised_amount(held, resource))
        })?;
        let wanted = amount.saturating_add(promised);
        let mut aside = Vec::new();
        let obtainable = Obtaining { applicant, member, resource, aside: &mut aside }.up_to(wanted, placer);
        placer.put_back(aside);
        let obtainable = obtainable?;
        if obtainable < wanted {
            return Ok(Some(Scarcity { resource: resource.clone(), is_promised: obtainable >= *amount }));
        }
    }
    Ok(None)
}

/// Runs `batch` in a cycle of the member's that places nothing.
fn as_member<T>(
    applicant: &Applicant,
    member: PodId,
    placer: &mut Placer,
    batch: impl FnOnce(&mut Framework) -> Result<T, Status>,
) -> Result<T, Status> {
    let mut cycle = placer.begin(member, &applicant.scope(&applicant.group.whole_cluster))?;
    let outcome = placer.run(&mut cycle, batch);
    placer.abandon(cycle);
    outcome
}

/// A count of what a group could get of one resource.
struct Obtaining<'a> {
    applicant: &'a Applicant,
    member: PodId,
    resource: &'a str,
    /// The victims so far. Plugins must see them gone, or they would offer on every node all that may be taken on one.
    aside: &'a mut Vec<SetAside>,
}

impl Obtaining<'_> {
    fn up_to(self, wanted: i64, placer: &mut Placer) -> Result<i64, Status> {
        let tally = Tally::of(self.resource, &placer.env().cache);
        let mut obtained = tally.free();
        if obtained >= wanted {
            return Ok(obtained);
        }
        let nodes: Vec<NodeId> =
            tally.nodes().filter(|node| tally.taken_by(node.pods()) > 0).map(|node| node.id()).collect();
        for node in nodes {
            let mut victims =
                as_member(self.applicant, self.member, placer, |framework| evictable_pods(framework, node))?;
            let cache = &placer.env().cache;
            let taken_by = |victim: &PodId| Tally::of(self.resource, cache).taken_by([cache.cluster().pod_at(*victim)]);
            victims.retain(|victim| taken_by(victim) > 0);
            obtained = victims.iter().map(taken_by).fold(obtained, i64::saturating_add);
            if obtained >= wanted {
                break;
            }
            self.aside.extend(placer.set_aside(&victims));
        }
        Ok(obtained)
    }
}
