//! Telling which groups fit nowhere for as long as another does not, so that a pod's leaving retries only one of them.

use std::hash::{Hash, Hasher};
use std::rc::Rc;

use berth_abi::Hook;
use rustc_hash::FxHasher;

use super::applicant::Applicant;
use super::placer::Placer;
use super::setback::{Setback, Wait};
use crate::framework::{Environment, Status};
use crate::pod_group::Domain;
use crate::reuse::filter_signature;

/// Larger groups are seldom alike, and each member's signature takes a cycle.
const MAX_MEMBERS: usize = 64;

/// Whether the group lacks room and nothing else, and has no claim to any that an equal group lacks.
fn only_lacks_room(applicant: &Applicant, setback: &Setback, placer: &Placer) -> bool {
    let Setback::NoRoom { shortfall: Some(shortfall), wait } = setback else { return false };
    let env = placer.env();
    let Some(profile) = env.profile_of(shortfall.obstacle.member) else { return false };
    let is_filter = |plugin| profile.at(Hook::Filter).iter().any(|enabled| enabled.plugin == plugin);
    let holds_nothing = match wait {
        Wait::WithNothing | Wait::ToSave { .. } => true,
        Wait::AsBefore => {
            let is_saving = env.holds.saved_rooms().any(|room| room.group() == applicant.group.name);
            !is_saving && applicant.members.pods().all(|member| env.holds.held_node(member).is_none())
        }
        Wait::ForVictims(_) | Wait::Saving(_) => false,
    };
    holds_nothing
        && shortfall.obstacle.condition_reason.is_none()
        && shortfall.obstacle.plugins.iter().copied().all(is_filter)
        && !applicant.is_owed_room.get()
        && !env.refusals.has_refused_evictions()
        && !applicant.members.pods().any(|member| env.losses.has_lost(member, env.now()))
}

/// Whether the group is no more than its pending members and its domains.
fn is_simple(applicant: &Applicant) -> bool {
    let group = &applicant.group;
    group.members.len() == applicant.members.len()
        && group.members.len() <= MAX_MEMBERS
        && group.parts.is_empty()
        && group.unconfined.is_empty()
        && group.totals.is_empty()
        && applicant.members.are_independent()
}

/// Seniority and deadlines count only as far as they give the group a right to saved room.
fn hash_rights_to_saved_room(applicant: &Applicant, env: &Environment, hasher: &mut FxHasher) {
    for room in env.holds.saved_rooms() {
        (room.group(), room.known_end(), room.yields_to(&applicant.group.name, applicant.seniority)).hash(hasher);
        for member in applicant.members.pods() {
            room.admits(env.cluster().pod_at(member), false, env.now()).hash(hasher);
        }
    }
}

/// `None` for a group that is like no other.
pub(super) fn likeness(applicant: &Applicant, setback: &Setback, placer: &mut Placer) -> Result<Option<u64>, Status> {
    let may_share = placer.env().behaviour.retries_one_of_equal_pods && is_simple(applicant);
    if !may_share || !only_lacks_room(applicant, setback, placer) {
        return Ok(None);
    }
    let group = &applicant.group;
    let mut hasher = FxHasher::default();
    (group.plugin, group.needed, group.backoff, group.saving_limit, applicant.seniority.is_some()).hash(&mut hasher);
    hash_rights_to_saved_room(applicant, placer.env(), &mut hasher);
    // A domain's order among the others follows its room, which changes.
    let hash_of = |domain: &Rc<Domain>| {
        let mut hasher = FxHasher::default();
        (domain.level, &domain.nodes).hash(&mut hasher);
        hasher.finish()
    };
    group.domains.iter().map(hash_of).fold(0, u64::wrapping_add).hash(&mut hasher);

    let scope = applicant.scope(&group.whole_cluster);
    for pod in applicant.members.pods() {
        let mut member = placer.begin(pod, &scope)?;
        let signature = placer.run(&mut member, filter_signature);
        placer.abandon(member);
        let Some(signature) = signature? else { return Ok(None) };
        let env = placer.env();
        let profile = env.profile_of(pod).map(|profile| profile.name());
        (signature, profile, env.cluster().pod_at(pod).may_preempt(), placer.share_of(pod)).hash(&mut hasher);
    }
    Ok(Some(hasher.finish()))
}
