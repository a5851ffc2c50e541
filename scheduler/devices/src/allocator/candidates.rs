//! The devices of one node that each request could have, if it were the only one.

use std::cell::OnceCell;
use std::collections::BTreeMap;

use berth_abi::{Node, Quantity};

use super::demand::{Alternative, Demand, MAX_DEVICES, Refusal};
use crate::api::{Capacity, Comparable, Constraint, Scalar, Wish, can_skip_operations, qualify};
use crate::inventory::{Inventory, Listed, PastSearches, Pool, Room};

pub const VARIABLE_COUNTERS: &str = "Berth does not support counters with valueFrom or consumptionPolicy";

/// The most devices that one pod may get, by class.
pub type ClassLimits = BTreeMap<String, usize>;

/// One of the node's devices.
pub struct NodeDevice<'a> {
    pub listed: &'a Listed,
    pub pool: &'a Pool,
    /// The pool's position among the node's.
    pub pool_position: usize,
    /// Its slice has `skipNodeOperations`, which the node's kubelet does not know.
    lacks_node_feature: bool,
}

/// One device for one request.
#[derive(Clone, Copy)]
pub struct Pick<'a> {
    pub claim: usize,
    pub alternative: &'a Alternative,
    /// A position among the node's devices.
    pub device: usize,
}

impl Pick<'_> {
    /// Admin access takes nothing of a device, its capacity or its counters.
    pub fn takes_room(&self) -> bool {
        !self.alternative.wish().admin_access
    }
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
    pub has_incomplete_pool: bool,
    pub has_variable_counters: bool,
    /// Of some device.
    pub lacks_node_feature: bool,
    pub numbering: u64,
    pub past_searches: &'a PastSearches,
    /// By the pool's position, once a device of it has needed that.
    rooms: OnceCell<Vec<OnceCell<Room<'a>>>>,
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
    let requested = |name: &str| wish.requests_for(name, &listed.slice.driver).next().map(|amount| amount.0);
    listed.device().capacity.iter().map(move |(name, capacity)| (name.as_str(), capacity.consumed_by(requested(name))))
}

impl<'a> NodeDevice<'a> {
    /// Of the attribute that the constraint names.
    pub fn values(&self, constraint: &Constraint) -> impl Iterator<Item = Comparable<'a>> + use<'a> {
        let name = constraint.match_attribute.as_ref().or(constraint.distinct_attribute.as_ref());
        let attribute = name.and_then(|name| self.listed.device().attribute(name, &self.listed.slice.driver));
        attribute.map_or(&[][..], |attribute| attribute.values()).iter().map(Scalar::comparable)
    }

    /// `taken` gives how much of a capacity is not to be had. Admin access needs none to be left.
    fn has_capacity_beyond(&self, wish: &Wish, taken: impl Fn(&str) -> Quantity) -> bool {
        let capacities = &self.listed.device().capacity;
        let driver = &self.listed.slice.driver;
        let exists = |name: &String| capacities.keys().any(|own| qualify(own, driver) == qualify(name, driver));
        if !wish.capacity_requests().keys().all(exists) {
            return false;
        }
        if wish.admin_access {
            let is_enough = |(name, capacity): (&String, &Capacity)| {
                wish.requests_for(name, driver).all(|amount| amount.0 <= capacity.value.0)
            };
            return capacities.iter().all(is_enough);
        }
        let fits = |(name, amount): (&str, Option<Quantity>)| {
            amount.is_some_and(|amount| taken(name) + amount <= capacities[name].value.0)
        };
        consumption(wish, self.listed).all(fits)
    }

    /// `reserved` gives what the search has already taken of a capacity.
    pub fn has_capacity_for(&self, wish: &Wish, reserved: impl Fn(&str) -> Quantity) -> bool {
        let usage = self.pool.usage_of(self.listed);
        self.has_capacity_beyond(wish, |name| usage.consumed(name) + reserved(name))
    }

    fn is_taken_from(&self, wish: &Wish) -> bool {
        !wish.admin_access && self.pool.usage_of(self.listed).excludes_others(self.listed.device())
    }

    /// Whether the device's capacities play no part, once it is known to be free.
    fn is_given_whole_to(&self, wish: &Wish) -> bool {
        wish.capacity_requests().is_empty() && !self.listed.device().allow_multiple_allocations
    }

    /// Leaving aside the selectors, and what has been allocated.
    fn is_open_to(&self, alternative: &Alternative) -> bool {
        self.listed.is_usable() && !self.lacks_node_feature && alternative.tolerates(self.listed)
    }
}

impl<'a> Candidates<'a> {
    pub fn new(demands: &'a [&'a Demand], inventory: &'a Inventory, node: Node) -> Result<Self, Refusal> {
        let mut all = Self {
            demands,
            devices: Vec::new(),
            requests: Vec::new(),
            has_invalid_pool: false,
            has_incomplete_pool: false,
            has_variable_counters: false,
            lacks_node_feature: false,
            numbering: inventory.indexes().numbering(),
            past_searches: inventory.past_searches(),
            rooms: OnceCell::new(),
        };
        let mut unsettled_pool = None;
        for (pool_position, (pool, seen)) in inventory.pools_of(node.name()).enumerate() {
            for listed in pool.devices_in(seen) {
                let lacks_node_feature = !listed.slice.skip_node_operations.is_empty() && !can_skip_operations(node);
                all.lacks_node_feature |= lacks_node_feature;
                all.devices.push(NodeDevice { listed, pool, pool_position, lacks_node_feature });
            }
            all.has_invalid_pool |= seen.is_invalid;
            all.has_variable_counters |= pool.has_variable_counters();
            all.has_incomplete_pool |= seen.is_incomplete;
            if (seen.is_incomplete || seen.is_invalid) && !pool.has_variable_counters() {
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
                    return Err(Refusal::unschedulable(format!(
                        "claim {}, request {name}: asks for all devices, but resource pool {} is currently {state}",
                        demand.key, pool.id
                    )));
                }
                if all.has_variable_counters && alternatives.iter().any(|it| it.count().is_none()) {
                    return Err(Refusal::unschedulable(VARIABLE_COUNTERS));
                }
                let alternatives: Vec<_> = alternatives.iter().map(|it| all.shortlist(it)).collect::<Result<_, _>>()?;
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
            if verdict == Ok(true) {
                alternative.check_capacity_names(device.listed)?;
            }
            let has_capacity =
                || device.is_given_whole_to(wish) || device.has_capacity_for(wish, |_| Quantity::default());
            let fits = || device.is_open_to(alternative) && has_capacity();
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
            if is_selected {
                alternative.check_capacity_names(device.listed)?;
            }
            // A device that is large enough is among all, however little is left of it.
            if is_selected && device.has_capacity_beyond(alternative.wish(), |_| Quantity::default()) {
                // The first device that does not suit ends the search.
                let has_capacity = device.has_capacity_for(alternative.wish(), |_| Quantity::default());
                let suits = device.is_open_to(alternative) && !device.is_taken_from(alternative.wish());
                if candidates.len() == matching && suits && has_capacity {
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

    /// What allocations leave of the counters of the device's pool.
    pub fn room_for(&self, device: &NodeDevice<'a>) -> &Room<'a> {
        let pools = self.devices.last().map_or(0, |last| last.pool_position + 1);
        let rooms = self.rooms.get_or_init(|| (0..pools).map(|_| OnceCell::new()).collect());
        rooms[device.pool_position].get_or_init(|| device.pool.room())
    }

    /// Whether a selector fails on some device, or a constraint could refuse a device that `All` needs.
    pub fn may_meet_error(&self) -> bool {
        self.requests.iter().any(|request| {
            let constraints = &self.demands[request.claim].claim.spec().constraints;
            request.alternatives.iter().any(|shortlist| {
                let is_constrained = || constraints.iter().any(|it| shortlist.alternative.is_among(&it.requests));
                (shortlist.is_all && is_constrained()) || shortlist.candidates.iter().any(|it| it.is_faulty)
            })
        })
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
