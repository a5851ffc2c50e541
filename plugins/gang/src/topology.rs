//! How close together a gang's members must be, and would like to be.

use berth_sdk::{AffinityKind, AffinityTerm, Pod};

use crate::pod_group::PodGroup;

const REQUIRED: &str = "kueue.x-k8s.io/podset-required-topology";
const PREFERRED: &str = "kueue.x-k8s.io/podset-preferred-topology";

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

/// The levels to try, the narrowest first. The last is required.
pub fn levels<'a>(
    members: &[Pod<'a>],
    pod_group: &PodGroup<'a>,
    configured: &'a [String],
) -> Result<Vec<Level<'a>>, String> {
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
    let mut required = annotated(REQUIRED)?.unwrap_or_default();
    required = join(required, pod_group.topology_key().as_slice());
    let ties = members[0].affinity_terms().iter().filter(|term| ties_together(term, members));
    required = join(required, &Vec::from_iter(ties.map(AffinityTerm::topology_key)));

    let preferred = annotated(PREFERRED)?.unwrap_or_default();
    let mut levels =
        Vec::from_iter((0..=preferred.len()).rev().map(|depth| join(required.clone(), &preferred[..depth])));
    levels.dedup();
    Ok(levels)
}
