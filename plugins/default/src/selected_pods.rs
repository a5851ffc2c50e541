//! Finding the pods that a label selector selects.

use berth_sdk::{Cluster, Operator, OwnedRequirement, OwnedSelector, SameLabelPods};

/// Visits each set of pods, in any namespace, that the selector selects. Only a selector without an
/// `In` requirement has to try every set.
pub fn for_each_selected<'a>(cluster: Cluster<'a>, selector: &OwnedSelector, visit: impl FnMut(SameLabelPods<'a>)) {
    let is_selected = |pods: &SameLabelPods| selector.matches(pods.labels());
    let look_up = |requirement: &OwnedRequirement| {
        Vec::from_iter(requirement.values.iter().map(|value| cluster.same_label_pods_with(&requirement.key, value)))
    };
    let indexed = selector.requirements().iter().filter(|requirement| requirement.operator == Operator::In);
    let shortest = indexed.map(look_up).min_by_key(|lists| lists.iter().map(ExactSizeIterator::len).sum::<usize>());
    match shortest {
        Some(lists) => lists.into_iter().flatten().filter(is_selected).for_each(visit),
        None => cluster.same_label_pods().filter(is_selected).for_each(visit),
    }
}
