//! `minResources`: what a gang needs in all, also for members that do not exist yet.

use std::time::Duration;

use berth_sdk::{Cluster, Cycle, Kind, Pod, Value};

use crate::members::Members;
use crate::pod_group::{COSCHEDULING, Name};

pub const DEVICE_CLASSES: Kind = Kind::new("resource.k8s.io/v1", "DeviceClass", "deviceclasses");
/// For so many milliseconds after a gang has started, its missing members' resources are kept from other such gangs.
const PROMISE_TIME: i64 = 5 * 60 * 1000;

/// In the unit of a pod's requests.
fn amount_of(resource: &str, written: Value) -> Option<i64> {
    written.as_quantity().map(|amount| if resource == "cpu" { amount.millis() } else { amount.units() })
}

fn sum(amounts: impl Iterator<Item = i64>) -> i64 {
    amounts.map(|amount| amount.max(0)).fold(0, i64::saturating_add)
}

fn requested_by(pods: &[Pod], resource: &str) -> i64 {
    sum(pods.iter().map(|pod| pod.requests().get(resource)))
}

/// `needed` is how many of the pending members must be placed. An error is the rest of a sentence about the gang.
pub fn check(cycle: &Cycle, name: Name, min_resources: Value, members: &Members, needed: usize) -> Result<(), String> {
    for (resource, written) in min_resources.fields() {
        let amount = amount_of(resource, written)
            .ok_or_else(|| format!("is invalid: spec.minResources.{resource} is not a quantity"))?;
        let missing = amount.saturating_sub(requested_by(&members.placed, resource));
        let mut requests = Vec::from_iter(members.pending.iter().map(|member| member.requests().get(resource)));
        requests.sort_unstable();
        // Berth's trial is the better judge of what the members ask for themselves, since it knows every victim.
        if sum(requests.into_iter().take(needed)) >= missing {
            continue;
        }
        let available = available_to(cycle.pod(), resource, cycle.cluster());
        if available < missing {
            return Err(format!("needs more {resource} than the cluster has free (minResources)"));
        }
        if available.saturating_sub(promised_to_others(cycle, name, resource)) < missing {
            return Err(format!("needs {resource} that is kept for other gangs' further members (minResources)"));
        }
    }
    Ok(())
}

/// What is free, or held by pods of lower priority.
fn available_to(pod: Pod, resource: &str, cluster: Cluster) -> i64 {
    let free =
        cluster.nodes().map(|node| node.allocatable().get(resource).saturating_sub(node.requested().get(resource)));
    let is_evictable = |other: &Pod| pod.may_preempt() && other.priority() < pod.priority();
    let evictable = cluster.nodes().flat_map(|node| node.pods()).filter(is_evictable);
    let held = evictable.map(|other| other.requests().get(resource));
    sum(free.chain(held).chain([free_devices(resource, cluster)]))
}

/// The free devices of the classes that stand for an extended resource.
fn free_devices(resource: &str, cluster: Cluster) -> i64 {
    let classes = cluster.objects(DEVICE_CLASSES).iter();
    let backing = classes.filter(|class| class.document().path("spec.extendedResourceName").as_str() == Some(resource));
    let free_in = |class: &str| {
        let devices = cluster.nodes().flat_map(|node| node.devices());
        devices.filter(|device| device.is_available() && device.is_in_class(class)).count() as i64
    };
    backing.map(|class| free_in(class.name())).max().unwrap_or(0)
}

/// What the gangs that have just started still lack of their `minResources`.
fn promised_to_others(cycle: &Cycle, own: Name, resource: &str) -> i64 {
    let cluster = cycle.cluster();
    let mut promised = 0_i64;
    for pod_group in cluster.objects(COSCHEDULING).iter() {
        let name = Name::in_label(pod_group.namespace(), pod_group.name());
        let written = pod_group.document().path("spec.minResources").get(resource);
        let Some(amount) = amount_of(resource, written).filter(|_| name != own) else { continue };
        let mut placed = name.pods(cluster);
        placed.retain(|pod| pod.state().is_placed());
        let Some(start) = placed.iter().filter_map(Pod::placed_at).min() else { continue };
        let time_left = start.saturating_add(PROMISE_TIME).saturating_sub(cycle.now());
        let lacking = amount.saturating_sub(requested_by(&placed, resource));
        if time_left > 0 && lacking > 0 {
            promised = promised.saturating_add(lacking);
            cycle.retry_after(Duration::from_millis(time_left.unsigned_abs()));
        }
    }
    promised
}
