//! What a ResourceClaim counts for.

use berth_sdk::{Cluster, Cycle, HeldClaim, Kind, Pod, Value};

use crate::amounts::Amounts;
use crate::device_names::under_both_names;

pub const CLAIMS: Kind = Kind::new("resource.k8s.io/v1", "ResourceClaim", "resourceclaims");

/// The names of the ResourceClaims that the pod uses.
pub fn claims_of<'a>(pod: Pod<'a>) -> impl Iterator<Item = &'a str> {
    pod.resource_claims().iter().filter_map(|claim| claim.claim_name())
}

/// One way to meet a request for devices.
#[derive(Clone)]
pub struct Alternative {
    pub class: Box<str>,
    /// `None` for all that the node has.
    pub count: Option<i64>,
}

impl Alternative {
    fn read(wish: Value) -> Self {
        let is_all = wish.get("allocationMode").as_str() == Some("All");
        let class = wish.get("deviceClassName").as_str().unwrap_or_default().into();
        Self { class, count: (!is_all).then(|| wish.get("count").as_i64().unwrap_or(1).max(1)) }
    }

    /// What it takes, if `all` is how many there are to have.
    pub fn amounts(&self, all: impl FnOnce(&str) -> i64, cluster: Cluster) -> Amounts {
        let mut amounts = Amounts::default();
        amounts.add_devices(&self.class, self.count.unwrap_or_else(|| all(&self.class)));
        under_both_names(amounts, cluster)
    }
}

/// A claim's devices, by their classes alone.
#[derive(Default)]
pub struct Devices {
    /// Those that it has, or must get.
    pub certain: Amounts,
    pub is_allocated: bool,
    /// The alternatives of each request for which only the allocation will tell.
    pub open: Vec<Vec<Alternative>>,
}

impl Devices {
    /// `None` if the claim is not known.
    pub fn of(namespace: &str, name: &str, cycle: &Cycle) -> Option<Self> {
        let claim = cycle.cluster().objects(CLAIMS).get(namespace, name)?.document();
        let results = claim.path("status.allocation.devices.results").items();
        let mut granted = Vec::from_iter(results.filter_map(|result| result.get("request").as_str()));
        if granted.is_empty() {
            let held = cycle.held_claims(namespace).find(|held| held.name() == name);
            granted.extend(held.iter().flat_map(HeldClaim::requests));
        }
        let mut devices = Self { is_allocated: !granted.is_empty(), ..Self::default() };
        for request in claim.path("spec.devices.requests").items() {
            devices.add(request, &granted);
        }
        Some(devices)
    }

    /// `granted` names the request of each allocated device, as `request` or `request/alternative`.
    fn add(&mut self, request: Value, granted: &[&str]) {
        let exact = Some(request.get("exactly")).filter(|exact| !exact.is_null());
        if exact.is_some_and(|exact| exact.get("adminAccess").as_bool() == Some(true)) {
            return;
        }
        let mut wishes = exact.into_iter().chain(request.get("firstAvailable").items());
        if self.is_allocated {
            let own = Vec::from_iter(granted.iter().filter(|it| it.split('/').next() == request.get("name").as_str()));
            let chosen = own.first().and_then(|it| it.split('/').nth(1));
            if let Some(wish) = wishes.find(|wish| chosen.is_none() || wish.get("name").as_str() == chosen) {
                self.certain.add_devices(&Alternative::read(wish).class, own.len() as i64);
            }
            return;
        }
        let alternatives = Vec::from_iter(wishes.map(Alternative::read));
        match &alternatives[..] {
            [] => {}
            [Alternative { class, count: Some(count) }] => self.certain.add_devices(class, *count),
            _ => self.open.push(alternatives),
        }
    }
}
