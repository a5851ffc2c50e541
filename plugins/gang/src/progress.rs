//! How far a gang has come.

use berth_sdk::{Cluster, GangName, Phase, Pod};
use rustc_hash::{FxHashMap, FxHashSet};

use crate::members::Members;
use crate::pod_group::PodGroup;
use crate::sources::JOBS;

/// What tells the pods of one run under a PodGroup from those of an earlier run.
#[derive(Clone)]
struct Success {
    owner: Option<(Box<str>, Box<str>)>,
    created_at: i64,
}

/// The members of any gang that have succeeded, by the gang's [key](GangName::key).
#[derive(Clone, Default)]
pub struct Successes(FxHashMap<String, Vec<Success>>);

impl Successes {
    /// Those of the gangs for which `is_wanted`.
    pub fn find<'a>(cluster: Cluster<'a>, is_wanted: impl Fn(GangName<'a>) -> bool) -> Self {
        let mut found = Self::default();
        for pod in cluster.nodes().flat_map(|node| node.finished_pods()).filter(|pod| pod.phase() == Phase::Succeeded) {
            let Some(name) = pod.gang().filter(|name| is_wanted(*name)) else { continue };
            let owner = pod.owner().map(|owner| (owner.kind().into(), owner.name().into()));
            found.0.entry(name.key()).or_default().push(Success { owner, created_at: pod.created_at() });
        }
        found
    }

    /// How many of the gang's members have succeeded. An earlier run under the same PodGroup does not count: its pods have
    /// another owner than every live member, and are older than all.
    pub fn count(&self, name: GangName, live: &[Pod], cluster: Cluster) -> usize {
        let successes = self.0.get(&name.key()).map_or(&[][..], Vec::as_slice);
        let owners = FxHashSet::from_iter(live.iter().map(|pod| pod.owner().map(|owner| (owner.kind(), owner.name()))));
        let start = live.iter().map(Pod::created_at).min().unwrap_or(0);
        let mut by_owner = FxHashMap::<_, usize>::default();
        for success in successes {
            let owner = success.owner.as_ref().map(|(kind, name)| (&**kind, &**name));
            *by_owner.entry(owner).or_default() += usize::from(owners.contains(&owner) || success.created_at >= start);
        }
        // A pod that has succeeded is deleted with its node, and then only its Job knows of it.
        for owner in owners {
            let job = owner
                .filter(|(kind, _)| *kind == "Job")
                .and_then(|(_, job)| cluster.objects(JOBS).get(name.namespace(), job));
            let counted = job.and_then(|job| job.document().path("status.succeeded").as_i64()?.try_into().ok());
            let seen = by_owner.entry(owner).or_default();
            *seen = counted.unwrap_or(0).max(*seen);
        }
        by_owner.into_values().fold(0, usize::saturating_add)
    }
}

/// A gang's members, against its minimum.
#[derive(Clone, Copy)]
pub struct Progress {
    least: usize,
    placed: usize,
    succeeded: usize,
}

impl Progress {
    pub fn of<'a>(name: GangName<'a>, pod_group: &PodGroup, members: &Members<'a>, cluster: Cluster<'a>) -> Self {
        let count =
            || Successes::find(cluster, |other| other == name).count(name, &Vec::from_iter(members.all()), cluster);
        let succeeded = pod_group.succeeded.unwrap_or_else(count);
        Self { least: pod_group.min_members, placed: members.placed.len(), succeeded }
    }

    /// How many more members the gang needs.
    pub fn missing(self) -> usize {
        self.least.saturating_sub(self.placed.saturating_add(self.succeeded))
    }

    /// Whether some members hold room, and wait for others.
    pub fn is_partial(self) -> bool {
        self.placed > 0 && self.missing() > 0
    }

    pub fn has_successes(self) -> bool {
        self.succeeded > 0
    }
}
