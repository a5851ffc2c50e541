//! How close together some members must be, and would like to be.

use berth_sdk::{AffinityKind, AffinityTerm, Pod};

use crate::annotations::Annotations;
use crate::pod_group::PodGroup;

/// The node labels whose values the nodes of one domain share. With none, the whole cluster is one domain.
pub type Level<'a> = Vec<&'a str>;

/// A level's name may repeat under each wider one, as `rack-1` does in every block, so wider labels count too.
pub fn level_of<'a>(label: &str, configured: &'a [String]) -> Result<Level<'a>, String> {
    let Some(position) = configured.iter().position(|known| known == label) else {
        return Err(format!("asks for the topology level {label:?}, which is not among the plugin's topologyLevels"));
    };
    Ok(configured[..=position].iter().map(String::as_str).collect())
}

fn ties_together(term: &AffinityTerm, members: &[Pod]) -> bool {
    let is_about_own_namespace = term.namespaces().any(|namespace| namespace == members[0].namespace())
        || term.namespace_selector().is_some_and(|selector| selector.requirements().is_empty());
    term.kind() == AffinityKind::RequiredAffinity
        && is_about_own_namespace
        && term.selector().is_some_and(|selector| members.iter().all(|member| selector.matches(member.labels())))
}

fn join<'a>(mut level: Level<'a>, more: &[&'a str]) -> Level<'a> {
    for label in more {
        if !level.contains(label) {
            level.push(label);
        }
    }
    level
}

/// The node labels that bind every member, whatever its annotations.
pub fn shared_level<'a>(members: &[Pod<'a>], pod_group: &PodGroup<'a>) -> Level<'a> {
    let ties = members[0].affinity_terms().iter().filter(|term| ties_together(term, members));
    Vec::from_iter(pod_group.topology_key.into_iter().chain(ties.map(AffinityTerm::topology_key)))
}

/// The levels that a role tries, the narrowest first. The last is required, and each includes `shared`.
pub fn levels_of<'a>(
    role: &Annotations,
    shared: &[&'a str],
    configured: &'a [String],
) -> Result<Vec<Level<'a>>, String> {
    let named = |label: Option<&str>| label.map_or(Ok(Level::new()), |label| level_of(label, configured));
    let required = join(named(role.required)?, shared);
    let preferred = named(role.preferred)?;
    let mut levels =
        Vec::from_iter((0..=preferred.len()).rev().map(|depth| join(required.clone(), &preferred[..depth])));
    levels.dedup();
    Ok(levels)
}
