//! What a pod counts for.

use berth_sdk::{Cluster, Kind, Pod, Value};

use crate::amounts::Amounts;

pub const CLAIMS: Kind = Kind::new("resource.k8s.io/v1", "ResourceClaim", "resourceclaims");

/// The names of the ResourceClaims that the pod uses.
pub fn claims_of<'a>(pod: Pod<'a>) -> impl Iterator<Item = &'a str> {
    pod.resource_claims().iter().filter_map(|claim| claim.claim_name())
}

/// The devices that a claim has, or else the fewest that its first alternatives ask for.
pub fn devices_of(namespace: &str, claim: &str, cluster: Cluster) -> Amounts {
    let mut amounts = Amounts::default();
    let Some(claim) = cluster.objects(CLAIMS).get(namespace, claim) else { return amounts };
    let results = claim.document().path("status.allocation.devices.results");
    for request in claim.document().path("spec.devices.requests").items() {
        let name = request.get("name").as_str().unwrap_or_default();
        let granted = results.items().filter_map(|result| result.get("request").as_str());
        let granted = Vec::from_iter(granted.filter(|it| it.split('/').next() == Some(name)));
        let wish = wish_of(request, granted.first().and_then(|it| it.split('/').nth(1)));
        if wish.get("adminAccess").as_bool() != Some(true) {
            let count =
                if granted.is_empty() { wish.get("count").as_i64().unwrap_or(1).max(1) } else { granted.len() as i64 };
            amounts.add_devices(wish.get("deviceClassName").as_str().unwrap_or_default(), count);
        }
    }
    amounts
}

fn wish_of<'a>(request: Value<'a>, alternative: Option<&str>) -> Value<'a> {
    let mut alternatives = request.get("firstAvailable").items();
    let chosen = alternatives.find(|it| alternative.is_none() || it.get("name").as_str() == alternative);
    chosen.unwrap_or(request.get("exactly"))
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
    amounts
}
