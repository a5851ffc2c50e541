//! What kube-scheduler's config has gained since 1.34, up to 1.38, and Berth lacks. A file that was
//! written for such a release loads, with a warning for each setting that has no effect here.
//!
//! The new settings concern pod groups and the resizing of bound pods. Leaving them out places no pod
//! unchecked, because a pod that names a group stays Pending.

use super::file::Profile;

/// Extension points of the scheduling cycle for a whole pod group.
const POD_GROUP_POINTS: [&str; 4] = ["placementGenerate", "placementScore", "placementFeasible", "podGroupPostFilter"];

/// kube-scheduler adds these plugins to a profile by itself, as their feature gates are turned on.
const PLUGINS: [&str; 4] =
    ["GangScheduling", "TopologyPlacementGenerator", "PodGroupPodsCount", "DeferredPodScheduling"];

/// Takes the new settings out of the profile at the path `at`.
pub fn remove_from(profile: &mut Profile, at: &str, warnings: &mut Vec<String>) {
    if profile.percentage_of_placements_to_score.take().is_some() {
        warnings.push(format!("{at}.percentageOfPlacementsToScore is ignored: Berth has no such setting"));
    }
    remove_points(profile, at, warnings);
    remove_plugins(profile, at, warnings);
}

fn remove_points(profile: &mut Profile, at: &str, warnings: &mut Vec<String>) {
    for point in POD_GROUP_POINTS {
        if let Some(set) = profile.plugins.remove(point)
            && !set.enabled.is_empty()
        {
            warnings.push(format!("{at}.plugins.{point} is ignored: Berth has no such extension point"));
        }
    }
}

fn remove_plugins(profile: &mut Profile, at: &str, warnings: &mut Vec<String>) {
    for name in PLUGINS {
        // None of kube-scheduler's new plugins takes args, so an entry means a WebAssembly plugin of that name.
        if profile.plugin_config.iter().any(|entry| entry.name == name) {
            continue;
        }
        for (point, set) in &mut profile.plugins {
            if set.enabled.iter().any(|plugin| plugin.name == name) {
                set.enabled.retain(|plugin| plugin.name != name);
                warnings.push(format!("{at}.plugins.{point}.enabled: {name:?} is ignored: Berth has no such plugin"));
            }
        }
    }
}
