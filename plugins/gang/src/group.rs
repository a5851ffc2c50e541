//! A PodGroup and its members, as the snapshot shows them.

use std::fmt;
use std::hash::{DefaultHasher, Hash, Hasher};

use berth_sdk::{Amount, Cluster, Cycle, Kind, Object, Pod, PodState, Value};

pub const POD_GROUPS: Kind = Kind::new("scheduling.x-k8s.io/v1alpha1", "PodGroup", "podgroups");
const LABEL: &str = "scheduling.x-k8s.io/pod-group";

/// The most pods that one hook can allow or reject within its output limit.
pub const MAX_MEMBERS: usize = 8000;

/// The same in every instance.
pub fn hash(value: impl Hash) -> u64 {
    let mut hasher = DefaultHasher::new();
    value.hash(&mut hasher);
    hasher.finish()
}

/// The group that a pod's label names. Errors are the rest of a sentence that starts with its name.
pub struct Group<'a> {
    pub cluster: Cluster<'a>,
    pub namespace: &'a str,
    pub name: &'a str,
    object: Option<Object<'a>>,
}

/// The members that are neither finished nor terminating.
#[derive(Default)]
pub struct Members<'a> {
    /// Those with no node and no scheduling gate.
    pub pending: Vec<Pod<'a>>,
    pub waiting: Vec<Pod<'a>>,
    pub bound: usize,
    /// Assumed, waiting or bound.
    pub placed: usize,
}

impl fmt::Display for Group<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}/{}", self.namespace, self.name)
    }
}

impl<'a> Group<'a> {
    pub fn of(cycle: &Cycle<'a>) -> Option<Self> {
        let (cluster, namespace) = (cycle.cluster(), cycle.pod().namespace());
        let name = cycle.pod().label(LABEL).filter(|name| !name.is_empty())?;
        Some(Self { cluster, namespace, name, object: cluster.objects(POD_GROUPS).get(namespace, name) })
    }

    pub fn exists(&self) -> bool {
        self.object.is_some()
    }

    fn field(&self, path: &str) -> Option<Value<'a>> {
        Some(self.object?.document().path(path)).filter(|value| !value.is_null())
    }

    pub fn uid(&self) -> Option<&'a str> {
        self.field("metadata.uid")?.as_str()
    }

    pub fn created_at(&self) -> Option<i64> {
        parse_time(self.field("metadata.creationTimestamp")?.as_str()?)
    }

    pub fn timeout_seconds(&self) -> Option<u64> {
        self.field("spec.scheduleTimeoutSeconds")?.as_i64()?.try_into().ok().filter(|seconds| *seconds > 0)
    }

    pub fn min_member(&self) -> Result<usize, String> {
        self.object.ok_or("not found")?;
        let least = self.field("spec.minMember").map_or(Some(1), |value| usize::try_from(value.as_i64()?).ok());
        let invalid = || format!("is invalid: spec.minMember must be a whole number, at most {MAX_MEMBERS}");
        least.filter(|least| *least <= MAX_MEMBERS).ok_or_else(invalid)
    }

    pub fn pods(&self) -> impl Iterator<Item = Pod<'a>> {
        let sets = self.cluster.same_label_pods_with(LABEL, self.name);
        sets.filter(|set| set.namespace() == self.namespace && !set.is_terminating()).flat_map(|set| set.pods())
    }

    pub fn members(&self) -> Members<'a> {
        let mut members = Members::default();
        for pod in self.pods() {
            members.placed += usize::from(pod.state().is_placed());
            match pod.state() {
                PodState::Pending if pod.scheduling_gates().len() == 0 => members.pending.push(pod),
                PodState::Waiting => members.waiting.push(pod),
                PodState::Bound => members.bound += 1,
                _ => {}
            }
        }
        members
    }

    /// Whether the cluster's free room, with what members hold, adds up to `minResources`.
    pub fn check_resources(&self, min_member: usize) -> Result<(), String> {
        let Some(resources) = self.field("spec.minResources") else { return Ok(()) };
        let listed = resources.fields().filter(|(name, _)| *name != "pods").map(|(name, amount)| {
            (name, amount.as_quantity().map(|amount| if name == "cpu" { amount.millis() } else { amount.units() }))
        });
        for (name, amount) in listed.chain([("pods", Some(min_member as i64))]) {
            let mut missing =
                amount.ok_or_else(|| format!("is invalid: spec.minResources.{name} is not a quantity"))?;
            let held = self.pods().filter(|pod| pod.state().is_placed()).map(|pod| pod.requests().get(name));
            let nodes = self.cluster.nodes();
            let free = nodes.map(|node| node.allocatable().get(name).saturating_sub(node.requested().get(name)));
            let mut amounts = free.chain(held);
            while missing > 0 {
                let short = || format!("needs more {name} than the cluster has free (minResources)");
                missing -= amounts.next().ok_or_else(short)?.max(0);
            }
        }
        Ok(())
    }

    /// Whether the pending members could evict pods, and yet fewer than `needed` of them would fit
    /// with all those pods gone. Each is taken to be as small as the smallest, so a yes is certain.
    pub fn would_preempt_in_vain(&self, pending: &[Pod<'a>], needed: usize) -> bool {
        let preemptors = pending.iter().filter(|pod| pod.may_preempt());
        let (Some(priority), Some(first)) = (preemptors.map(Pod::priority).max(), pending.first()) else {
            return false;
        };
        let names = ["pods", "cpu", "memory"].into_iter().chain(first.requests().scalars().iter().map(Amount::name));
        let smallest = |name| Some((name, pending.iter().map(|pod| pod.requests().get(name)).min()?));
        let request = Vec::from_iter(names.filter_map(smallest).filter(|(_, amount)| *amount > 0));
        let (mut missing, mut has_victims) = (needed as i64, false);
        for node in self.cluster.nodes() {
            let victims = Vec::from_iter(node.pods().filter(|pod| pod.priority() < priority));
            let places = request.iter().map(|&(name, amount)| {
                let free = node.allocatable().get(name).saturating_sub(node.requested().get(name));
                victims.iter().fold(free, |free, pod| free.saturating_add(pod.requests().get(name))) / amount
            });
            missing -= places.min().unwrap_or(missing).max(0);
            has_victims |= !victims.is_empty();
            if missing <= 0 {
                return false;
            }
        }
        has_victims
    }
}

/// Milliseconds since the epoch.
fn parse_time(text: &str) -> Option<i64> {
    let time: jiff::Timestamp = text.parse().ok()?;
    Some(time.as_millisecond())
}

#[cfg(test)]
mod tests {
    #[test]
    fn timestamps_become_milliseconds() {
        assert_eq!(super::parse_time("1970-01-01T00:00:01Z"), Some(1000));
        assert_eq!(super::parse_time("2024-02-29T12:30:15Z"), Some(1_709_209_815_000));
        assert_eq!(super::parse_time("2024-03-01T00:00:00Z"), Some(1_709_251_200_000));
        assert_eq!(super::parse_time("1970-01-01T02:00:01.5+02:00"), Some(1500));
        assert_eq!(super::parse_time("2023-02-29T00:00:00Z"), None);
        assert_eq!(super::parse_time("yesterday"), None);
    }
}
