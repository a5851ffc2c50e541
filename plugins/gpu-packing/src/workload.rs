//! The commonest shapes among the GPU pods of the cluster, placed or pending.

use std::cmp::Reverse;
use std::collections::BTreeMap;
use std::rc::Rc;

use berth_sdk::{Cluster, Cycle, DeviceSet, Kind, Pod, Value};

use crate::demand::Amounts;
use crate::gpu::{Gpu, Kinds, WHOLE};

pub const CLAIMS: Kind = Kind::new("resource.k8s.io/v1", "ResourceClaim", "resourceclaims");
/// In a larger cluster, an even sample stands for the rest.
const MAX_SAMPLE: usize = 4096;
/// Rarer shapes are left out once the commoner ones are this many in a hundred pods.
const COVERAGE: usize = 95;
const MAX_SHAPES: usize = 256;

/// What a pod's first request for GPUs asks for.
#[derive(Clone, PartialEq, Eq, PartialOrd, Ord)]
pub struct Wish {
    pub amounts: Amounts,
    source: Source,
}

#[derive(Clone, PartialEq, Eq, PartialOrd, Ord)]
enum Source {
    /// With the expressions of the request's selectors, one after another.
    Claim {
        selectors: String,
    },
    ExtendedResource(Rc<str>),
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
    /// Only the host evaluates selectors, so this is known once a pod with the same source has been tried.
    accepted: Option<DeviceSet>,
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

fn first_request<'a>(pod: Pod<'a>, cluster: Cluster<'a>, kinds: &Kinds) -> Option<Found<'a>> {
    let class = kinds.class()?;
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
        Self { amounts: Amounts { count, capacities }, source: Source::Claim { selectors: selectors.collect() } }
    }

    fn of(pod: Pod, cluster: Cluster, kinds: &Kinds) -> Option<Self> {
        if let Some(found) = first_request(pod, cluster, kinds) {
            return Some(Self::read(found.wish));
        }
        let (name, count) = kinds.extended_in(pod.requests()).next()?;
        Some(Self { amounts: Amounts::whole(count), source: Source::ExtendedResource(Rc::clone(name)) })
    }
}

impl Family {
    /// What one of the family's pods takes of the GPU. `None` if it cannot have that GPU.
    pub fn part_of(&self, gpu: &Gpu) -> Option<u32> {
        match (gpu, &self.wish.source) {
            (Gpu::Advertised(name), Source::ExtendedResource(wanted)) => (name == wanted).then_some(WHOLE),
            (Gpu::Advertised(_), Source::Claim { .. }) => None,
            (Gpu::Device(device), source) => {
                // Until more is known, a claim takes any device, and no class stands for an extended resource.
                let is_claim = matches!(source, Source::Claim { .. });
                let accepts = self.accepted.as_ref().map_or(is_claim, |accepted| accepted.contains(device));
                self.wish.amounts.part_of(device).filter(|_| accepts)
            }
        }
    }
}

/// The source of the cycle's pod, and the devices that its request accepts. `None` if there is nothing to learn from those.
fn accepted_by_pod(cycle: &Cycle, kinds: &Kinds) -> Option<(Source, DeviceSet)> {
    let mut requests = cycle.device_requests();
    let Some(found) = first_request(cycle.pod(), cycle.cluster(), kinds) else {
        let (name, _) = kinds.extended_in(cycle.pod().requests()).next()?;
        let request = requests.find(|request| request.extended_resource() == Some(name))?;
        return Some((Source::ExtendedResource(Rc::clone(name)), request.accepted()));
    };
    let name = found.request.get("name").as_str();
    let request = requests.find(|it| it.claim() == found.claim && it.name().split('/').next() == name)?;
    let has_selectors = found.wish.get("selectors").items().len() > 0;
    has_selectors.then(|| (Wish::read(found.wish).source, request.accepted()))
}

impl Workload {
    pub fn observe(cluster: Cluster, kinds: &Kinds) -> Self {
        let groups = cluster.same_label_pods();
        let may_want_gpus = |pod: &Pod| pod.has_resource_claims() || kinds.extended_in(pod.requests()).next().is_some();
        let pods: Vec<Pod> = groups.flat_map(|group| group.pods()).filter(may_want_gpus).collect();
        let mut counts = BTreeMap::<(Wish, Size), usize>::new();
        for pod in pods.iter().step_by(pods.len().div_ceil(MAX_SAMPLE).max(1)) {
            if let Some(wish) = Wish::of(*pod, cluster, kinds) {
                let size = Size { cpu_millis: pod.requests().cpu_millis, memory: pod.requests().memory };
                *counts.entry((wish, size)).or_default() += 1;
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
            let mut alike = earlier.families.iter().filter(|other| other.wish.source == family.wish.source);
            family.accepted = alike.find_map(|other| other.accepted.clone());
        }
    }

    /// Notes which devices the pod being placed accepts, and tells whether that is news.
    pub fn learn(&mut self, cycle: &Cycle, kinds: &Kinds) -> bool {
        let Some((source, accepted)) = accepted_by_pod(cycle, kinds) else { return false };
        let accepted = Some(accepted);
        let mut is_news = false;
        for family in self.families.iter_mut().filter(|family| family.wish.source == source) {
            is_news |= family.accepted != accepted;
            family.accepted.clone_from(&accepted);
        }
        is_news
    }
}
