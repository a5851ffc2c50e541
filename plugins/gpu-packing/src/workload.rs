//! The commonest shapes among the GPU pods of the cluster, placed or pending.

use std::cmp::Reverse;
use std::collections::BTreeMap;

use berth_sdk::{Cluster, Cycle, DeviceSet, Kind, Pod, Value};

use crate::demand::Amounts;

pub const CLAIMS: Kind = Kind::new("resource.k8s.io/v1", "ResourceClaim", "resourceclaims");
/// In a larger cluster, an even sample stands for the rest.
const MAX_SAMPLE: usize = 4096;
/// Rarer shapes are left out once the commoner ones are this many in a hundred pods.
const COVERAGE: usize = 95;
const MAX_SHAPES: usize = 256;

/// What a pod's first request of the class asks for.
#[derive(Clone, PartialEq, Eq, PartialOrd, Ord)]
pub struct Wish {
    pub amounts: Amounts,
    /// The expressions of the request's selectors, one after another.
    pub selectors: String,
}

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub struct Size {
    pub cpu_millis: i64,
    pub memory: i64,
}

/// The common pods that have one wish.
#[derive(PartialEq)]
pub struct Family {
    pub wish: Wish,
    /// With how many pods have each.
    pub sizes: Vec<(Size, i64)>,
    /// Only the host evaluates selectors, so this is known once a pod with the same ones has been tried.
    pub accepted: Option<DeviceSet>,
}

#[derive(Default, PartialEq)]
pub struct Workload {
    pub families: Vec<Family>,
}

struct Found<'a> {
    claim: &'a str,
    request: Value<'a>,
    /// The request's `exactly`, or the first of its `firstAvailable`.
    wish: Value<'a>,
}

fn first_request<'a>(pod: Pod<'a>, cluster: Cluster<'a>, class: &str) -> Option<Found<'a>> {
    for claim in pod.resource_claims().iter().filter_map(|reference| reference.claim_name()) {
        let Some(object) = cluster.objects(CLAIMS).get(pod.namespace(), claim) else { continue };
        for request in object.document().get("spec").get("devices").get("requests").items() {
            let exactly = request.get("exactly");
            let wish = if exactly.is_null() { request.get("firstAvailable").at(0) } else { exactly };
            if wish.get("deviceClassName").as_str() == Some(class) {
                return Some(Found { claim, request, wish });
            }
        }
    }
    None
}

impl Wish {
    fn read(wish: Value) -> Self {
        let capacities = wish.get("capacity").get("requests").fields();
        let capacities = capacities.filter_map(|(name, amount)| Some((name.into(), amount.as_quantity()?))).collect();
        let count = wish.get("count").as_i64().unwrap_or(1).max(1) as usize;
        let selectors = wish.get("selectors").items().filter_map(|it| it.get("cel").get("expression").as_str());
        Self { amounts: Amounts { count, capacities }, selectors: selectors.collect() }
    }
}

impl Workload {
    pub fn observe(cluster: Cluster, class: &str) -> Self {
        let groups = cluster.same_label_pods();
        let pods: Vec<Pod> = groups.flat_map(|group| group.pods()).filter(Pod::has_resource_claims).collect();
        let mut counts = BTreeMap::<(Wish, Size), usize>::new();
        for pod in pods.iter().step_by(pods.len().div_ceil(MAX_SAMPLE).max(1)) {
            if let Some(found) = first_request(*pod, cluster, class) {
                let size = Size { cpu_millis: pod.requests().cpu_millis, memory: pod.requests().memory };
                *counts.entry((Wish::read(found.wish), size)).or_default() += 1;
            }
        }

        let mut uncovered = (counts.values().sum::<usize>() * COVERAGE).div_ceil(100);
        let mut shapes = Vec::from_iter(counts);
        shapes.sort_by_key(|(_, pods)| Reverse(*pods));
        let mut sizes_by_wish = BTreeMap::<Wish, Vec<(Size, i64)>>::new();
        for ((wish, size), pods) in shapes.into_iter().take(MAX_SHAPES) {
            if uncovered > 0 {
                sizes_by_wish.entry(wish).or_default().push((size, pods as i64));
            }
            uncovered = uncovered.saturating_sub(pods);
        }
        Self {
            families: sizes_by_wish.into_iter().map(|(wish, sizes)| Family { wish, sizes, accepted: None }).collect(),
        }
    }

    /// Keeps what an earlier workload has learnt of selectors.
    pub fn inherit(&mut self, earlier: &Self) {
        for family in &mut self.families {
            let mut alike = earlier.families.iter().filter(|other| other.wish.selectors == family.wish.selectors);
            family.accepted = alike.find_map(|other| other.accepted.clone());
        }
    }

    /// Notes which devices the selectors of the pod being placed accept, and tells whether that is news.
    pub fn learn(&mut self, cycle: &Cycle, class: &str) -> bool {
        let Some(found) = first_request(cycle.pod(), cycle.cluster(), class) else { return false };
        let selectors = Wish::read(found.wish).selectors;
        let name = found.request.get("name").as_str();
        let mut requests = cycle.device_requests();
        let request = requests.find(|it| it.claim() == found.claim && it.name().split('/').next() == name);
        let Some(request) = request.filter(|_| !selectors.is_empty()) else { return false };

        let accepted = Some(request.accepted());
        let mut is_news = false;
        for family in self.families.iter_mut().filter(|family| family.wish.selectors == selectors) {
            is_news |= family.accepted != accepted;
            family.accepted.clone_from(&accepted);
        }
        is_news
    }
}
