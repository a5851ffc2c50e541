//! How close together a gang's members must be, and would like to be.

use berth_sdk::{AffinityKind, AffinityTerm, Pod};

use crate::pod_group::PodGroup;

const REQUIRED: &str = "kueue.x-k8s.io/podset-required-topology";
const PREFERRED: &str = "kueue.x-k8s.io/podset-preferred-topology";
/// These bind where pods may go, and this plugin cannot meet them.
const UNSUPPORTED: [&str; 2] =
    ["kueue.x-k8s.io/podset-slice-required-topology", "kueue.x-k8s.io/podset-slice-required-topology-constraints"];

/// The node labels whose values the nodes of one domain share. With none, the whole cluster is one domain.
pub type Level<'a> = Vec<&'a str>;

/// A level's name may repeat under each wider one, as `rack-1` does in every block, so wider labels count too.
fn level_of<'a>(label: &'a str, configured: &'a [String]) -> Level<'a> {
    match configured.iter().position(|known| known == label) {
        Some(position) => configured[..=position].iter().map(String::as_str).collect(),
        None => vec![label],
    }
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
fn shared_labels<'a>(members: &[Pod<'a>], pod_group: &PodGroup<'a>) -> Level<'a> {
    let ties = members[0].affinity_terms().iter().filter(|term| ties_together(term, members));
    Vec::from_iter(pod_group.topology_key().into_iter().chain(ties.map(AffinityTerm::topology_key)))
}

pub fn is_annotated(member: &Pod) -> bool {
    [REQUIRED, PREFERRED].iter().any(|key| member.annotations().get(key).is_some())
}

/// Whether the levels bind only the annotated members, and others are free to go anywhere.
pub fn binds_only_some<'a>(members: &[Pod<'a>], pod_group: &PodGroup<'a>) -> bool {
    members.iter().any(is_annotated)
        && !members.iter().all(is_annotated)
        && shared_labels(members, pod_group).is_empty()
}

/// The levels to try, the narrowest first. The last is required.
pub fn levels<'a>(
    members: &[Pod<'a>],
    pod_group: &PodGroup<'a>,
    configured: &'a [String],
) -> Result<Vec<Level<'a>>, String> {
    if let Some(key) =
        UNSUPPORTED.iter().find(|key| members.iter().any(|member| member.annotations().get(key).is_some()))
    {
        return Err(format!("has a member with the annotation {key}, which Berth does not support"));
    }
    let annotated = |key: &str| {
        let mut labels = members.iter().filter_map(|member| member.annotations().get(key));
        let Some(label) = labels.next() else { return Ok(None) };
        if labels.any(|other| other != label) {
            return Err(format!("has members that differ in {key}"));
        }
        if !configured.iter().any(|known| known == label) {
            return Err(format!(
                "asks for the topology level {label:?}, which is not among the plugin's topologyLevels"
            ));
        }
        Ok(Some(level_of(label, configured)))
    };
    let required = join(annotated(REQUIRED)?.unwrap_or_default(), &shared_labels(members, pod_group));

    let preferred = annotated(PREFERRED)?.unwrap_or_default();
    let mut levels =
        Vec::from_iter((0..=preferred.len()).rev().map(|depth| join(required.clone(), &preferred[..depth])));
    levels.dedup();
    Ok(levels)
}
