//! What a pod counts for.

use std::collections::BTreeMap;

use berth_sdk::{Cluster, Kind, Pod, Value};

use crate::amounts::Amounts;
use crate::device_names::under_both_names;

pub const CLAIMS: Kind = Kind::new("resource.k8s.io/v1", "ResourceClaim", "resourceclaims");

/// The names of the ResourceClaims that the pod uses.
pub fn claims_of<'a>(pod: Pod<'a>) -> impl Iterator<Item = &'a str> {
    pod.resource_claims().iter().filter_map(|claim| claim.claim_name())
}

/// The devices that a claim has. Until it is allocated, it counts for the most of each class that it could get.
pub fn devices_of(namespace: &str, claim: &str, cluster: Cluster) -> Amounts {
    let mut amounts = Amounts::default();
    let Some(claim) = cluster.objects(CLAIMS).get(namespace, claim) else { return amounts };
    let results = claim.document().path("status.allocation.devices.results");
    for request in claim.document().path("spec.devices.requests").items() {
        let name = request.get("name").as_str().unwrap_or_default();
        let granted = results.items().filter_map(|result| result.get("request").as_str());
        let granted = Vec::from_iter(granted.filter(|it| it.split('/').next() == Some(name)));
        let chosen = granted.first().and_then(|it| it.split('/').nth(1));

        let mut most_by_class = BTreeMap::new();
        for wish in wishes_of(request, chosen).filter(|wish| wish.get("adminAccess").as_bool() != Some(true)) {
            let asked = wish.get("count").as_i64().unwrap_or(1).max(1);
            let count = if granted.is_empty() { asked } else { granted.len() as i64 };
            let most = most_by_class.entry(wish.get("deviceClassName").as_str().unwrap_or_default()).or_insert(0);
            *most = count.max(*most);
        }
        for (class, count) in most_by_class {
            amounts.add_devices(class, count);
        }
    }
    amounts
}

/// The request itself, its chosen alternative, or all its alternatives.
fn wishes_of<'a>(request: Value<'a>, chosen: Option<&'a str>) -> impl Iterator<Item = Value<'a>> {
    let exact = Some(request.get("exactly")).filter(|exact| !exact.is_null());
    let alternatives = request.get("firstAvailable").items();
    exact.into_iter().chain(alternatives.filter(move |it| chosen.is_none() || it.get("name").as_str() == chosen))
}

/// What these pods of one namespace take together, leaving out the claims that `is_counted` already.
pub fn total(pods: &[Pod], cluster: Cluster, is_counted: impl Fn(&str) -> bool) -> Amounts {
    let mut amounts = Amounts::default();
    let mut claims = Vec::new();
    for pod in pods {
        amounts.add_resources(pod.requests());
        claims.extend(claims_of(*pod).filter(|claim| !is_counted(claim)));
    }
    claims.sort_unstable();
    claims.dedup();
    for claim in claims {
        amounts.add(&devices_of(pods[0].namespace(), claim, cluster));
    }
    under_both_names(amounts, cluster)
}
