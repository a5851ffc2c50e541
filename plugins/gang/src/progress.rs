//! How far a gang has come.

use berth_sdk::{Cluster, Phase, Pod};
use rustc_hash::{FxHashMap, FxHashSet};

use crate::members::Members;
use crate::pod_group::Name;

/// What tells the pods of one run under a PodGroup from those of an earlier run.
#[derive(Clone)]
struct Success {
    owner: Option<(Box<str>, Box<str>)>,
    created_at: i64,
}

/// The members of any gang that have succeeded, by the gang's [key](Name::key).
#[derive(Clone, Default)]
pub struct Successes(FxHashMap<String, Vec<Success>>);

impl Successes {
    /// Those of the gangs for which `is_wanted`.
    pub fn find<'a>(cluster: Cluster<'a>, is_wanted: impl Fn(Name<'a>) -> bool) -> Self {
        let mut found = Self::default();
        for pod in cluster.nodes().flat_map(|node| node.finished_pods()).filter(|pod| pod.phase() == Phase::Succeeded) {
            let Some(name) = Name::of(pod).filter(|name| is_wanted(*name)) else { continue };
            let owner = pod.owner().map(|owner| (owner.kind().into(), owner.name().into()));
            found.0.entry(name.key()).or_default().push(Success { owner, created_at: pod.created_at() });
        }
        found
    }

    /// How many of the gang's members have succeeded. An earlier run under the same PodGroup does not count: its pods have
    /// another owner than every live member, and are older than all.
    pub fn count<'a>(&self, name: Name, live: impl FnOnce() -> Vec<Pod<'a>>) -> usize {
        let Some(successes) = Some(&self.0).filter(|all| !all.is_empty()).and_then(|all| all.get(&name.key())) else {
            return 0;
        };
        let live = live();
        let owners = FxHashSet::from_iter(live.iter().map(|pod| pod.owner().map(|owner| (owner.kind(), owner.name()))));
        let start = live.iter().map(Pod::created_at).min().unwrap_or(0);
        let has_live_owner = |it: &Success| owners.contains(&it.owner.as_ref().map(|(kind, name)| (&**kind, &**name)));
        successes.iter().filter(|it| has_live_owner(it) || it.created_at >= start).count()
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
    pub fn of<'a>(name: Name<'a>, least: usize, members: &Members<'a>, cluster: Cluster<'a>) -> Self {
        let succeeded = Successes::find(cluster, |other| other == name).count(name, || members.all().collect());
        Self { least, placed: members.placed.len(), succeeded }
    }

    /// How many more members the gang needs.
    pub fn missing(self) -> usize {
        self.least.saturating_sub(self.placed + self.succeeded)
    }

    /// Whether some members hold room, and wait for others.
    pub fn is_partial(self) -> bool {
        self.placed > 0 && self.missing() > 0
    }

    pub fn has_successes(self) -> bool {
        self.succeeded > 0
    }
}
