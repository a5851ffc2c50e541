//! Which spread constraints apply to a pod: its own, or else the profile's defaults.

use std::collections::BTreeMap;

use berth_sdk::{Cluster, Cycle, Kind, OwnedRequirement, OwnedSelector, Pod, Value};
use serde::Deserialize;
use serde::de::IgnoredAny;

use crate::args::{check_qualified_name, check_range, nullable};

pub const HOSTNAME: &str = "kubernetes.io/hostname";
const ZONE: &str = "topology.kubernetes.io/zone";

const SERVICE: Kind = Kind::new("v1", "Service", "services");
const REPLICATION_CONTROLLER: Kind = Kind::new("v1", "ReplicationController", "replicationcontrollers");
/// The kinds whose selectors make up a pod's default selector.
pub const SELECTING_KINDS: &[Kind] = &[
    SERVICE,
    REPLICATION_CONTROLLER,
    Kind::new("apps/v1", "ReplicaSet", "replicasets"),
    Kind::new("apps/v1", "StatefulSet", "statefulsets"),
];

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields, rename_all = "camelCase")]
pub struct Args {
    #[serde(deserialize_with = "nullable")]
    defaulting_type: DefaultingType,
    #[serde(deserialize_with = "nullable")]
    default_constraints: Vec<ConstraintArgs>,
}

#[derive(Default, Deserialize, PartialEq)]
enum DefaultingType {
    #[default]
    #[serde(alias = "")]
    System,
    List,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields, rename_all = "camelCase")]
struct ConstraintArgs {
    max_skew: i32,
    topology_key: String,
    when_unsatisfiable: WhenUnsatisfiable,
    min_domains: Option<i32>,
    node_affinity_policy: Option<Policy>,
    node_taints_policy: Option<Policy>,
    label_selector: Option<IgnoredAny>,
    /// kube-scheduler accepts these too, and then replaces the selector that they went into.
    #[serde(rename = "matchLabelKeys")]
    _match_label_keys: Option<Vec<String>>,
}

#[derive(Deserialize, PartialEq)]
enum WhenUnsatisfiable {
    DoNotSchedule,
    ScheduleAnyway,
}

#[derive(Deserialize, PartialEq)]
enum Policy {
    Honor,
    Ignore,
}

#[derive(Clone)]
pub struct Constraint {
    pub topology_key: String,
    /// `None` selects no pod.
    pub selector: Option<OwnedSelector>,
    pub max_skew: i64,
    pub min_domains: i64,
    pub honors_node_affinity: bool,
    pub honors_taints: bool,
    is_required: bool,
}

impl Constraint {
    pub fn selects(&self, pod: Pod) -> bool {
        self.selector.as_ref().is_some_and(|selector| selector.matches(pod.labels()))
    }
}

/// The constraints of pods that have none.
pub struct Defaults {
    pub is_system: bool,
    constraints: Vec<Constraint>,
}

impl Defaults {
    pub fn new(args: Args) -> Result<Self, String> {
        let is_system = args.defaulting_type == DefaultingType::System;
        if is_system && !args.default_constraints.is_empty() {
            return Err("defaultingType: it must be List when there are defaultConstraints".into());
        }
        let preferred = |key: &str, max_skew| Constraint {
            topology_key: key.into(),
            selector: None,
            max_skew,
            min_domains: 1,
            honors_node_affinity: true,
            honors_taints: false,
            is_required: false,
        };
        let mut constraints = if is_system { vec![preferred(HOSTNAME, 3), preferred(ZONE, 5)] } else { Vec::new() };
        for (at, each) in args.default_constraints.into_iter().enumerate() {
            let (field, key) = (format!("defaultConstraints[{at}]"), &each.topology_key);
            check_range(format_args!("{field}.maxSkew"), each.max_skew.into(), 1..=i32::MAX.into())?;
            check_qualified_name(format_args!("{field}.topologyKey"), key)?;
            if each.label_selector.is_some() {
                return Err(format!("{field}.labelSelector: leave it out, as it is worked out for each pod"));
            }
            let is_required = each.when_unsatisfiable == WhenUnsatisfiable::DoNotSchedule;
            if constraints.iter().any(|other| other.topology_key == *key && other.is_required == is_required) {
                return Err(format!("{field}: an earlier one has the same topologyKey and whenUnsatisfiable"));
            }
            constraints.push(Constraint {
                min_domains: each.min_domains.unwrap_or(1).into(),
                honors_node_affinity: each.node_affinity_policy != Some(Policy::Ignore),
                honors_taints: each.node_taints_policy == Some(Policy::Honor),
                is_required,
                ..preferred(key, each.max_skew.into())
            });
        }
        Ok(Self { is_system, constraints })
    }

    /// The pod's `DoNotSchedule` constraints if `required`, or else its `ScheduleAnyway` ones.
    pub fn constraints(&self, cycle: &Cycle, required: bool) -> Vec<Constraint> {
        let own = cycle.pod().spread_constraints();
        if !own.is_empty() {
            return Vec::from_iter(own.iter().filter(|each| each.is_required() == required).map(|each| Constraint {
                topology_key: each.topology_key().into(),
                selector: each.selector().map(Into::into),
                max_skew: each.max_skew().into(),
                min_domains: each.min_domains().into(),
                honors_node_affinity: each.honors_node_affinity(),
                honors_taints: each.honors_taints(),
                is_required: required,
            }));
        }
        let mut defaults = self.constraints.iter().filter(|each| each.is_required == required).peekable();
        let Some(selector) = defaults.peek().and_then(|_| default_selector(cycle.cluster(), cycle.pod())) else {
            return Vec::new();
        };
        defaults.map(|each| Constraint { selector: Some(selector.clone()), ..each.clone() }).collect()
    }
}

fn pairs(labels: Value<'_>) -> impl Iterator<Item = (&str, &str)> {
    labels.fields().map(|(key, value)| (key, value.as_str().unwrap_or_default()))
}

/// Selects the pods that share all of this pod's Services, and its controller; `None` if it has neither.
fn default_selector(cluster: Cluster, pod: Pod) -> Option<OwnedSelector> {
    let mut labels = BTreeMap::new();
    for service in cluster.objects(SERVICE).in_namespace(pod.namespace()) {
        let selector = service.document().get("spec").get("selector");
        if pairs(selector).all(|(key, value)| pod.label(key) == Some(value)) {
            labels.extend(pairs(selector));
        }
    }
    let controller = pod.owner().and_then(|owner| {
        let is_its_kind = |kind: &&Kind| kind.kind() == owner.kind() && kind.api_version() == owner.api_version();
        let kind = *SELECTING_KINDS.iter().find(is_its_kind).filter(|kind| **kind != SERVICE)?;
        Some((kind, cluster.objects(kind).get(pod.namespace(), owner.name())?.document().get("spec").get("selector")))
    });
    let mut requirements = Vec::new();
    match controller {
        Some((kind, selector)) if kind == REPLICATION_CONTROLLER => labels.extend(pairs(selector)),
        Some((_, selector)) => {
            // kube-scheduler passes over a selector that is invalid.
            if let Ok(Some(selector)) = OwnedSelector::read(selector) {
                requirements = selector.into_requirements();
            }
        }
        None => {}
    }
    requirements.extend(labels.into_iter().map(|(key, value)| OwnedRequirement::equals(key, value)));
    (!requirements.is_empty()).then(|| OwnedSelector::new(requirements))
}
