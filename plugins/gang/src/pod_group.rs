//! The object that a pod's gang is named after, in each of the APIs for that.

use std::fmt;

use std::collections::BTreeMap;

use berth_sdk::{Cluster, Group, Kind, Pod, Quorum, Value};

const LABEL: &str = "scheduling.x-k8s.io/pod-group";
/// Of scheduler-plugins' Coscheduling.
pub const COSCHEDULING: Kind = Kind::new("scheduling.x-k8s.io/v1alpha1", "PodGroup", "podgroups");
/// Kubernetes' own (KEP-4671), newest first. The last is that of 1.35, in which a Workload holds its groups.
pub const NATIVE: [Kind; 4] = [
    Kind::new("scheduling.k8s.io/v1beta1", "PodGroup", "podgroups"),
    Kind::new("scheduling.k8s.io/v1alpha3", "PodGroup", "podgroups"),
    Kind::new("scheduling.k8s.io/v1alpha2", "PodGroup", "podgroups"),
    Kind::new("scheduling.k8s.io/v1alpha1", "Workload", "workloads"),
];
/// A field of Kubernetes' PodGroup that decides placement, and that this plugin does not act on.
const UNSUPPORTED: &str = "parentCompositePodGroupName";

/// How a pod names its gang.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub struct Name<'a> {
    pub namespace: &'a str,
    pub name: &'a str,
    is_native: bool,
}

impl fmt::Display for Name<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "PodGroup {}/{}", self.namespace, self.name.trim_end_matches('/'))
    }
}

impl<'a> Name<'a> {
    pub fn of(pod: Pod<'a>) -> Option<Self> {
        let native = pod.scheduling_group();
        let name = native.or(pod.label(LABEL)).filter(|name| !name.is_empty())?;
        Some(Self { namespace: pod.namespace(), name, is_native: native.is_some() })
    }

    /// Differs for every gang.
    pub fn key(self) -> String {
        format!("{}/{}/{}", self.is_native, self.namespace, self.name)
    }

    /// The pods that have this name, and are neither finished nor terminating.
    pub fn pods(self, cluster: Cluster<'a>) -> Vec<Pod<'a>> {
        if self.is_native {
            let pods = cluster.pods_in_scheduling_group(self.namespace, self.name);
            return pods.filter(|pod| !pod.is_terminating()).collect();
        }
        let sets = cluster.same_label_pods_with(LABEL, self.name);
        let sets = sets.filter(|set| set.namespace() == self.namespace && !set.is_terminating());
        sets.flat_map(|set| set.pods()).filter(|pod| pod.scheduling_group().is_none()).collect()
    }

    pub fn find(self, cluster: Cluster<'a>) -> Option<PodGroup<'a>> {
        let document = |kind, name| Some(cluster.objects(kind).get(self.namespace, name)?.document());
        if !self.is_native {
            let object = document(COSCHEDULING, self.name)?;
            return Some(PodGroup { object, spec: object.get("spec"), policy: None });
        }
        let [pod_groups @ .., workloads] = NATIVE;
        let Some((workload, rest)) = self.name.split_once('/') else {
            let object = pod_groups.into_iter().find_map(|kind| document(kind, self.name))?;
            return Some(PodGroup {
                object,
                spec: object.get("spec"),
                policy: Some(object.path("spec.schedulingPolicy")),
            });
        };
        let object = document(workloads, workload)?;
        let spec =
            object.path("spec.podGroups").items().find(|it| it.get("name").as_str() == rest.split('/').next())?;
        Some(PodGroup { object, spec, policy: Some(spec.get("policy")) })
    }
}

#[derive(PartialEq)]
pub enum DisruptionMode {
    All,
    Single,
}

/// Each error is the rest of a sentence that starts with the PodGroup's name.
pub struct PodGroup<'a> {
    object: Value<'a>,
    spec: Value<'a>,
    /// `None` in Coscheduling's API.
    policy: Option<Value<'a>>,
}

impl<'a> PodGroup<'a> {
    pub fn created_at(&self) -> Option<i64> {
        let time: jiff::Timestamp = self.object.path("metadata.creationTimestamp").as_str()?.parse().ok()?;
        Some(time.as_millisecond())
    }

    pub fn timeout_seconds(&self) -> Option<u64> {
        self.spec.get("scheduleTimeoutSeconds").as_i64()?.try_into().ok().filter(|seconds| *seconds > 0)
    }

    /// In the units of a pod's requests.
    pub fn min_resources(&self) -> Result<Vec<(String, i64)>, String> {
        let written = self.spec.get("minResources");
        if written.is_list() || written.as_str().is_some() || written.as_f64().is_some() {
            return Err("is invalid: spec.minResources is not a mapping of resources".into());
        }
        let written = written.fields();
        if written.len() > Group::MAX_TOTALS {
            return Err(format!("is invalid: spec.minResources names more than {} resources", Group::MAX_TOTALS));
        }
        let amount_of = |(resource, amount): (&str, Value)| {
            let amount = amount
                .as_quantity()
                .filter(|amount| amount.millis() >= 0)
                .ok_or_else(|| format!("is invalid: spec.minResources.{resource} is not a quantity of 0 or more"))?;
            let resource = resource.strip_prefix("requests.").or(resource.strip_prefix("count/")).unwrap_or(resource);
            Ok((resource.into(), if resource == "cpu" { amount.millis() } else { amount.units() }))
        };
        // Operators write a ResourceQuota's names, and often one resource under two of them.
        let requests = written.filter(|(resource, _)| !resource.starts_with("limits."));
        let totals: BTreeMap<String, i64> = requests.map(amount_of).collect::<Result<_, String>>()?;
        Ok(totals.into_iter().collect())
    }

    /// The node label whose value all members must share.
    pub fn topology_key(&self) -> Option<&'a str> {
        self.spec.path("schedulingConstraints.topology.0.key").as_str()
    }

    /// Only Kubernetes' PodGroup can say.
    pub fn disruption_mode(&self) -> Option<DisruptionMode> {
        // The mode is a word in `v1alpha2`, and later a mapping with one key.
        let mode = self.spec.get("disruptionMode");
        match mode.as_str().or_else(|| mode.fields().next().map(|(key, _)| key)).filter(|_| self.policy.is_some())? {
            "PodGroup" | "all" => Some(DisruptionMode::All),
            "Pod" | "single" => Some(DisruptionMode::Single),
            _ => None,
        }
    }

    /// What a preemptor must leave of the gang, unless it evicts all. `None` if members may be evicted one by one.
    pub fn quorum(&self, succeeded: impl FnOnce() -> usize) -> Option<Quorum<'a>> {
        let minimum = match self.disruption_mode() {
            Some(DisruptionMode::All) => usize::MAX,
            Some(DisruptionMode::Single) => return None,
            None => self.min_members().ok().filter(|least| *least > 1)?.saturating_sub(succeeded()),
        };
        let quorum =
            if self.policy.is_some() { Quorum::of_scheduling_group(minimum) } else { Quorum::of_label(LABEL, minimum) };
        (minimum > 1).then_some(quorum)
    }

    /// What the API calls [`min_members`](Self::min_members).
    pub fn min_field(&self) -> &'static str {
        if self.policy.is_some() { "minCount" } else { "minMember" }
    }

    pub fn min_members(&self) -> Result<usize, String> {
        if !self.spec.get(UNSUPPORTED).is_null() {
            return Err(format!("has spec.{UNSUPPORTED}, which Berth does not support"));
        }
        let written = self.policy.map_or(self.spec.get("minMember"), |policy| policy.path("gang.minCount"));
        let least = if written.is_null() { Some(1) } else { written.as_i64().and_then(|it| usize::try_from(it).ok()) };
        least.filter(|least| *least <= Group::MAX_MEMBERS).ok_or_else(|| {
            let path = if self.policy.is_some() { "gang" } else { "spec" };
            format!("is invalid: {path}.{} must be a whole number from 0 to {}", self.min_field(), Group::MAX_MEMBERS)
        })
    }
}
