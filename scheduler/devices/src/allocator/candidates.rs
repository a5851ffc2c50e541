//! The devices of one node that each request could have, if it were the only one.

use berth_abi::Quantity;

use super::demand::{Alternative, Demand, MAX_DEVICES, Refusal};
use crate::api::Wish;
use crate::inventory::{Inventory, Listed, Pool};

/// One of the node's devices.
pub struct NodeDevice<'a> {
    pub listed: &'a Listed,
    pub pool: &'a Pool,
    /// The pool's position among the node's.
    pub pool_position: usize,
}

#[derive(Clone, Copy)]
pub struct Candidate {
    /// A position among the node's devices.
    pub device: usize,
    /// A selector fails on it. As in kube-scheduler, that is an error only if the search comes to it.
    pub is_faulty: bool,
}

/// The candidates for one alternative of one request.
pub struct Shortlist<'a> {
    pub alternative: &'a Alternative,
    pub candidates: Vec<Candidate>,
    /// How many it needs. There may be fewer.
    pub count: usize,
    /// It needs every device that matches.
    pub is_all: bool,
}

pub struct RequestCandidates<'a> {
    /// A position among the demands.
    pub claim: usize,
    pub alternatives: Vec<Shortlist<'a>>,
}

pub struct Candidates<'a> {
    pub demands: &'a [&'a Demand],
    pub devices: Vec<NodeDevice<'a>>,
    /// Of all claims, in order.
    pub requests: Vec<RequestCandidates<'a>>,
    pub has_invalid_pool: bool,
    pub numbering: u64,
}

/// What a plugin may choose from, for one alternative of one request.
#[derive(Clone, Debug, PartialEq)]
pub struct Offer {
    pub claim: String,
    pub request: String,
    /// By index, in the order in which they would be tried.
    pub devices: Vec<u32>,
}

/// Offers that plugins have narrowed or put in another order.
pub type Choices = [Offer];

/// What an allocation takes of each of the device's capacities. `None` if it asks for what the device does not give.
pub fn consumption<'a>(wish: &'a Wish, listed: &'a Listed) -> impl Iterator<Item = (&'a str, Option<Quantity>)> {
    let requested = |name: &str| wish.capacity_requests().get(name).map(|amount| amount.0);
    listed.device().capacity.iter().map(move |(name, capacity)| (name.as_str(), capacity.consumed_by(requested(name))))
}

impl NodeDevice<'_> {
    /// `reserved` gives what the search has already taken of a capacity.
    pub fn has_capacity_for(&self, wish: &Wish, reserved: impl Fn(&str) -> Quantity) -> bool {
        let capacities = &self.listed.device().capacity;
        let usage = self.pool.usage_of(self.listed);
        let fits = |(name, amount): (&str, Option<Quantity>)| {
            amount.is_some_and(|amount| usage.consumed(name) + reserved(name) + amount <= capacities[name].value.0)
        };
        wish.capacity_requests().keys().all(|name| capacities.contains_key(name))
            && consumption(wish, self.listed).all(fits)
    }

    fn is_taken_from(&self, wish: &Wish) -> bool {
        !wish.admin_access && self.pool.usage_of(self.listed).excludes_others(self.listed.device())
    }

    /// Leaving the selectors aside.
    fn suits(&self, alternative: &Alternative) -> bool {
        self.listed.is_usable() && alternative.tolerates(self.listed) && !self.is_taken_from(alternative.wish())
    }
}

/// kube-scheduler 1.34 takes one device for a later alternative that asks for all, and then goes on counting for the
/// first alternative. So it rejects a node where that is two or more devices short, and Berth does too.
fn restrict_fallbacks_to_all(alternatives: &mut [Shortlist]) {
    let Some((first, later)) = alternatives.split_first_mut() else { return };
    if !first.is_all && first.candidates.len() + 1 < first.count {
        for fallback in later.iter_mut().filter(|fallback| fallback.is_all) {
            fallback.candidates.clear();
        }
    }
}

impl<'a> Candidates<'a> {
    pub fn new(demands: &'a [&'a Demand], inventory: &'a Inventory, node: &str) -> Result<Self, Refusal> {
        let numbering = inventory.indexes().numbering();
        let mut all = Self { demands, devices: Vec::new(), requests: Vec::new(), has_invalid_pool: false, numbering };
        let mut unsettled_pool = None;
        for (pool_position, (pool, seen)) in inventory.pools_of(node).enumerate() {
            all.devices.extend(pool.devices_in(seen).map(|listed| NodeDevice { listed, pool, pool_position }));
            all.has_invalid_pool |= seen.is_invalid;
            if seen.is_incomplete || seen.is_invalid {
                unsettled_pool.get_or_insert(seen);
            }
        }

        for (claim, demand) in demands.iter().enumerate() {
            let mut fewest = 0_usize;
            for alternatives in &demand.requests {
                if let Some(pool) = unsettled_pool
                    && let Some(Alternative { name, .. }) = alternatives.iter().find(|it| it.count().is_none())
                {
                    let state = if pool.is_incomplete { "being updated" } else { "invalid" };
                    return Err(Refusal::Error(format!(
                        "claim {}, request {name}: asks for all devices, but resource pool {} is currently {state}",
                        demand.key, pool.id
                    )));
                }
                let mut alternatives: Vec<_> =
                    alternatives.iter().map(|it| all.shortlist(it)).collect::<Result<_, _>>()?;
                restrict_fallbacks_to_all(&mut alternatives);
                fewest = fewest.saturating_add(alternatives.iter().map(|shortlist| shortlist.count).min().unwrap_or(0));
                all.requests.push(RequestCandidates { claim, alternatives });
            }
            if fewest > MAX_DEVICES {
                return Err(Refusal::Error(format!(
                    "claim {}: number of requested devices {fewest} exceeds the claim limit of {MAX_DEVICES}",
                    demand.key
                )));
            }
        }
        Ok(all)
    }

    fn shortlist(&self, alternative: &'a Alternative) -> Result<Shortlist<'a>, Refusal> {
        let Some(count) = alternative.count() else { return self.shortlist_all(alternative) };
        let wish = alternative.wish();
        let mut candidates = Vec::new();
        for (position, device) in self.devices.iter().enumerate().filter(|(_, device)| !device.is_taken_from(wish)) {
            let verdict = alternative.selects(device.listed, self.numbering);
            let fits = || device.suits(alternative) && device.has_capacity_for(wish, |_| Quantity::default());
            if verdict.is_err() || (verdict == Ok(true) && fits()) {
                candidates.push(Candidate { device: position, is_faulty: verdict.is_err() });
            }
        }
        Ok(Shortlist { alternative, candidates, count, is_all: false })
    }

    fn shortlist_all(&self, alternative: &'a Alternative) -> Result<Shortlist<'a>, Refusal> {
        let mut candidates = Vec::new();
        let mut matching = 0;
        for (position, device) in self.devices.iter().enumerate() {
            let is_selected = alternative.selects(device.listed, self.numbering).map_err(Refusal::Error)?;
            if is_selected && device.has_capacity_for(alternative.wish(), |_| Quantity::default()) {
                // The first device that does not suit ends the search.
                if candidates.len() == matching && device.suits(alternative) {
                    candidates.push(Candidate { device: position, is_faulty: false });
                }
                matching += 1;
            }
        }
        Ok(Shortlist { alternative, candidates, count: matching.max(1), is_all: true })
    }

    pub fn shortlists(&self) -> impl Iterator<Item = &Shortlist<'a>> {
        self.requests.iter().flat_map(|request| &request.alternatives)
    }

    /// One for each alternative that leaves a choice.
    pub fn offers(&self) -> Vec<Offer> {
        let mut offers = Vec::new();
        for request in &self.requests {
            for shortlist in request.alternatives.iter().filter(|shortlist| !shortlist.is_all) {
                let sound = shortlist.candidates.iter().filter(|candidate| !candidate.is_faulty);
                offers.push(Offer {
                    claim: self.demands[request.claim].key.name.clone(),
                    request: shortlist.alternative.name.clone(),
                    devices: sound.map(|candidate| self.devices[candidate.device].listed.index).collect(),
                });
            }
        }
        offers
    }

    /// `choices` are in the order of the [offers](Self::offers). A device that was not offered is passed over.
    pub fn narrow(&mut self, choices: &Choices) {
        let shortlists = self.requests.iter_mut().flat_map(|request| &mut request.alternatives);
        for (shortlist, choice) in shortlists.filter(|shortlist| !shortlist.is_all).zip(choices) {
            let rank = |candidate: &Candidate| {
                choice.devices.iter().position(|index| *index == self.devices[candidate.device].listed.index)
            };
            shortlist.candidates.retain(|candidate| rank(candidate).is_some());
            shortlist.candidates.sort_by_key(rank);
        }
    }
}
