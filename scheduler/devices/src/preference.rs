//! How well an allocation meets a claim's `firstAvailable` lists.

use crate::api::{Allocation, ClaimSpec, Request};

/// As the API server limits one request.
const MAX_ALTERNATIVES: usize = 8;

pub fn has_alternatives(spec: &ClaimSpec) -> bool {
    spec.requests.iter().any(|request| !request.first_available.is_empty())
}

/// Each request adds 8 if it has got its first alternative, 7 for its second, and so on.
pub fn preference(spec: &ClaimSpec, allocation: &Allocation) -> usize {
    let positions = spec.requests.iter().filter_map(|request| chosen_alternative(request, allocation));
    positions.map(|position| MAX_ALTERNATIVES.saturating_sub(position)).sum()
}

fn chosen_alternative(request: &Request, allocation: &Allocation) -> Option<usize> {
    let mut names = allocation.devices.results.iter().filter_map(|result| result.request.split_once('/'));
    let (_, chosen) = names.find(|(name, _)| *name == request.name)?;
    request.first_available.iter().position(|alternative| alternative.name == chosen)
}
