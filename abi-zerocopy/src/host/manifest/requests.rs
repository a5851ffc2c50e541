//! What a pod takes from a node, as kube-scheduler 1.34 adds it up.

use serde::Deserialize;

use super::{Resource, ResourceList};
use crate::{ContainerKind, Qos, Quantity};

#[derive(Deserialize, Default)]
#[serde(default)]
pub(super) struct Requirements {
    pub requests: ResourceList,
    pub limits: ResourceList,
}

impl Requirements {
    /// The API server's default: a limit alone is also the request.
    pub fn default_requests(&mut self) {
        for (name, limit) in &self.limits {
            if !self.requests.contains_key(name) {
                self.requests.insert(name.clone(), *limit);
            }
        }
    }
}

pub(super) const COMPUTE: [&str; 2] = ["cpu", "memory"];

/// What a container that names no CPU or memory is taken to use.
pub(super) fn non_zero_default(name: &str) -> Resource {
    Resource(if name == "cpu" { Quantity::from_millis(100) } else { Quantity::from_units(200 << 20) })
}

fn add(total: &mut ResourceList, list: &ResourceList) {
    merge(total, list, |a, b| Resource(a.0 + b.0));
}

pub(super) fn raise(total: &mut ResourceList, list: &ResourceList) {
    merge(total, list, Ord::max);
}

fn merge(total: &mut ResourceList, list: &ResourceList, combine: impl Fn(Resource, Resource) -> Resource) {
    for (name, amount) in list {
        match total.get_mut(name) {
            Some(sum) => *sum = combine(*sum, *amount),
            None => drop(total.insert(name.clone(), *amount)),
        }
    }
}

/// The peak of the containers, given in order, with `defaulted` resources filled in where missing.
pub(super) fn of_containers(containers: &[(ContainerKind, ResourceList)], defaulted: &[&str]) -> ResourceList {
    let (mut running, mut init_peak) = (ResourceList::new(), ResourceList::new());
    for (kind, requests) in containers {
        let missing = defaulted.iter().filter(|name| !requests.contains_key(**name));
        let defaults = missing.map(|name| ((*name).to_owned(), non_zero_default(name))).collect();
        if *kind == ContainerKind::Init {
            // It runs beside the sidecars that started before it.
            let mut during = running.clone();
            add(&mut during, requests);
            add(&mut during, &defaults);
            raise(&mut init_peak, &during);
        } else {
            add(&mut running, requests);
            add(&mut running, &defaults);
        }
    }
    raise(&mut running, &init_peak);
    running
}

pub(super) fn is_pod_level(name: &str) -> bool {
    COMPUTE.contains(&name) || name.starts_with("hugepages-")
}

/// Pod-level requests replace the containers' total; overhead comes on top.
pub(super) fn of_pod(mut total: ResourceList, pod_level: &ResourceList, overhead: &ResourceList) -> ResourceList {
    total.extend(pod_level.iter().filter(|(name, _)| is_pod_level(name)).map(|(name, amount)| (name.clone(), *amount)));
    add(&mut total, overhead);
    total
}

/// For a pod that the API server has not classed.
pub(super) fn qos<'a>(requirements: impl Iterator<Item = &'a Requirements>) -> Qos {
    let (mut any, mut all) = (false, true);
    for each in requirements {
        for name in COMPUTE {
            let [request, limit] =
                [&each.requests, &each.limits].map(|list| list.get(name).filter(|it| **it != Resource::default()));
            any |= request.or(limit).is_some();
            all &= limit.is_some() && request == limit;
        }
    }
    match (any, all) {
        (false, _) => Qos::BestEffort,
        (true, true) => Qos::Guaranteed,
        (true, false) => Qos::Burstable,
    }
}
