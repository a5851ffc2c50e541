//! Backtracking over the candidates, within a bound on the work.

use std::collections::BTreeMap;

use berth_abi::Quantity;

use super::candidates::{Candidates, NodeDevice, Shortlist, consumption};
use super::demand::{Alternative, MAX_DEVICES, Refusal};
use crate::api::{Constraint, Scalar};

/// On one node. It counts devices tried and not time, so that equal input gives equal output.
const MAX_TRIES: u32 = 50_000;

/// The most devices that one pod may get, by class.
pub type ClassLimits = BTreeMap<String, usize>;

/// One device for one request.
#[derive(Clone, Copy)]
pub struct Pick<'a> {
    pub claim: usize,
    pub alternative: &'a Alternative,
    /// A position among the node's devices.
    pub device: usize,
}

/// Where the search stands within one alternative.
#[derive(Clone, Copy)]
struct Progress<'c, 'a> {
    request: usize,
    shortlist: &'c Shortlist<'a>,
    /// Order does not matter within a request, so only later candidates are tried.
    first_candidate: usize,
    still_needed: usize,
}

struct Search<'c, 'a> {
    candidates: &'c Candidates<'a>,
    limits: &'c ClassLimits,
    picks: Vec<Pick<'a>>,
    /// By the pool's position, once a device of it has needed them.
    counters_left: Vec<Option<Vec<Quantity>>>,
    /// No selector fails on any device, so a part of the search that cannot succeed may be left out.
    may_prune: bool,
    /// A limit has ruled out an alternative.
    has_met_limit: bool,
    tries_left: u32,
}

/// `tries_left` is a bound for several nodes together.
pub fn search<'a>(
    candidates: &Candidates<'a>,
    limits: &ClassLimits,
    tries_left: &mut u32,
) -> Result<Vec<Pick<'a>>, Refusal> {
    let allowed = MAX_TRIES.min(*tries_left);
    let pools = candidates.devices.last().map_or(0, |device| device.pool_position + 1);
    let mut search = Search {
        candidates,
        limits,
        picks: Vec::new(),
        counters_left: vec![None; pools],
        may_prune: !candidates.shortlists().flat_map(|shortlist| &shortlist.candidates).any(|it| it.is_faulty),
        has_met_limit: false,
        tries_left: allowed,
    };
    let outcome = if search.is_hopeless() { Ok(false) } else { search.fill_request(0) };
    *tries_left -= allowed - search.tries_left;
    match outcome? {
        true => Ok(search.picks),
        false if candidates.has_invalid_pool => Err(Refusal::unschedulable("invalid resource pools were encountered")),
        false if search.has_met_limit => {
            Err(Refusal::unschedulable("cannot allocate all claims within the pod's limit on devices"))
        }
        false => Err(Refusal::unschedulable("cannot allocate all claims")),
    }
}

impl<'c, 'a> Search<'c, 'a> {
    fn is_hopeless(&self) -> bool {
        let is_too_short = |shortlist: &Shortlist| shortlist.candidates.len() < shortlist.count;
        // A request for all devices can also end in an error.
        self.may_prune
            && !self.candidates.shortlists().any(|shortlist| shortlist.is_all)
            && self.candidates.requests.iter().any(|request| request.alternatives.iter().all(is_too_short))
    }

    /// Fills this request and all later ones, and tells whether it could. If not, the picks are as they were.
    fn fill_request(&mut self, request: usize) -> Result<bool, Refusal> {
        let Some(wanted) = self.candidates.requests.get(request) else { return Ok(true) };
        let in_claim = self.picks.iter().filter(|pick| pick.claim == wanted.claim).count();
        for shortlist in wanted.alternatives.iter().filter(|shortlist| shortlist.count <= MAX_DEVICES - in_claim) {
            if !self.is_within_limit(shortlist) {
                self.has_met_limit = true;
            } else if self.pick_next(Progress {
                request,
                shortlist,
                first_candidate: 0,
                still_needed: shortlist.count,
            })? {
                return Ok(true);
            }
        }
        Ok(false)
    }

    /// Access for an administrator takes no device, and so does not count.
    fn is_within_limit(&self, shortlist: &Shortlist) -> bool {
        let wish = shortlist.alternative.wish();
        let Some(limit) = self.limits.get(&wish.device_class_name).filter(|_| !wish.admin_access) else { return true };
        let picked = self.picks.iter().map(|pick| pick.alternative.wish());
        let counted = picked.filter(|other| other.device_class_name == wish.device_class_name && !other.admin_access);
        counted.count() + shortlist.count <= *limit
    }

    fn pick_next(&mut self, progress: Progress<'c, 'a>) -> Result<bool, Refusal> {
        let Progress { request, shortlist, first_candidate, still_needed } = progress;
        if still_needed == 0 {
            return self.fill_request(request + 1);
        }
        let claim = self.candidates.requests[request].claim;
        let mut dead_ends = Vec::new();
        for (position, candidate) in shortlist.candidates.iter().enumerate().skip(first_candidate) {
            let are_too_few_left = shortlist.candidates.len() - position < still_needed;
            // A request for all skips no device, and goes on while it can, because a constraint may yet be an error.
            let is_over =
                if shortlist.is_all { position > first_candidate } else { are_too_few_left && self.may_prune };
            if is_over {
                break;
            }
            self.spend_try()?;
            let pick = Pick { claim, alternative: shortlist.alternative, device: candidate.device };
            if self.is_excluded(pick) || dead_ends.iter().any(|other| self.are_alike(*other, pick.device)) {
                continue;
            }
            if candidate.is_faulty {
                let verdict = pick.alternative.selects(self.device(pick).listed, self.candidates.numbering);
                return Err(Refusal::Error(verdict.err().unwrap_or_default()));
            }
            if !self.has_room(pick) || !self.meets_constraints(pick, shortlist.is_all)? {
                continue;
            }
            self.picks.push(pick);
            if self.pick_next(Progress { first_candidate: position + 1, still_needed: still_needed - 1, ..progress })? {
                return Ok(true);
            }
            self.picks.pop();
            dead_ends.push(pick.device);
        }
        Ok(false)
    }

    fn spend_try(&mut self) -> Result<(), Refusal> {
        let left = self.tries_left.checked_sub(1);
        self.tries_left = left.ok_or(Refusal::unschedulable("timed out trying to allocate devices"))?;
        Ok(())
    }

    fn device(&self, pick: Pick) -> &'c NodeDevice<'a> {
        &self.candidates.devices[pick.device]
    }

    fn picks_of(&self, device: usize) -> impl Iterator<Item = &Pick<'a>> {
        self.picks.iter().filter(move |pick| pick.device == device)
    }

    /// An administrator may have a device that another claim has, but not twice in one claim.
    fn is_excluded(&self, pick: Pick) -> bool {
        let conflicts = |other: &Pick| !pick.alternative.wish().admin_access || other.claim == pick.claim;
        !self.device(pick).listed.device().allow_multiple_allocations && self.picks_of(pick.device).any(conflicts)
    }

    fn has_room(&mut self, pick: Pick) -> bool {
        let device = self.device(pick);
        if !device.listed.device().allow_multiple_allocations {
            return self.has_counters(pick);
        }
        let reserved = |capacity: &str| {
            let amounts = self.picks_of(pick.device).flat_map(|it| consumption(it.alternative.wish(), device.listed));
            let amounts = amounts.filter(|(name, _)| *name == capacity).filter_map(|(_, amount)| amount);
            amounts.fold(Quantity::default(), |total, amount| total + amount)
        };
        device.has_capacity_for(pick.alternative.wish(), reserved)
            && (self.is_shared(pick, self.picks.len()) || self.has_counters(pick))
    }

    /// Whether an allocation, or one of the first picks, has already taken a shareable device's counters.
    fn is_shared(&self, pick: Pick, earlier: usize) -> bool {
        let device = self.device(pick);
        device.listed.device().allow_multiple_allocations
            && (!device.pool.usage_of(device.listed).is_unused()
                || self.picks[..earlier].iter().any(|other| other.device == pick.device))
    }

    fn has_counters(&mut self, pick: Pick) -> bool {
        let device = self.device(pick);
        for needed in device.listed.counters.iter().flatten() {
            let left = self.counters_left[device.pool_position].get_or_insert_with(|| device.pool.counters_left());
            let mut left = left[needed.counter];
            for (position, other) in self.picks.iter().enumerate() {
                if self.device(*other).pool_position == device.pool_position && !self.is_shared(*other, position) {
                    let uses = self.device(*other).listed.counters.iter().flatten();
                    left =
                        uses.filter(|used| used.counter == needed.counter).fold(left, |left, used| left - used.amount);
                }
            }
            if needed.amount > left {
                return false;
            }
        }
        true
    }

    fn values(&self, device: usize, constraint: &Constraint) -> &'c [Scalar] {
        let listed = self.candidates.devices[device].listed;
        let name = constraint.match_attribute.as_ref().or(constraint.distinct_attribute.as_ref());
        let attribute = name.and_then(|name| listed.device().attribute(name, &listed.slice.driver));
        attribute.map_or(&[], |attribute| attribute.values())
    }

    fn meets(&self, constraint: &Constraint, pick: Pick) -> bool {
        let covers = |other: &&Pick| other.claim == pick.claim && other.alternative.is_among(&constraint.requests);
        let others = || self.picks.iter().filter(covers).map(|other| self.values(other.device, constraint));
        let values = self.values(pick.device, constraint);
        if constraint.match_attribute.is_some() {
            values.iter().any(|value| others().all(|theirs| theirs.contains(value)))
        } else {
            !values.is_empty() && values.iter().all(|value| others().all(|theirs| !theirs.contains(value)))
        }
    }

    /// A device that must be had and does not meet them is an error.
    fn meets_constraints(&self, pick: Pick, is_needed: bool) -> Result<bool, Refusal> {
        let demand = self.candidates.demands[pick.claim];
        let mut constraints = demand.claim.spec().constraints.iter();
        let is_met = constraints.all(|it| !pick.alternative.is_among(&it.requests) || self.meets(it, pick));
        if is_met || !is_needed {
            return Ok(is_met);
        }
        Err(Refusal::Error(format!(
            "claim {}, request {}: cannot add device {} because a claim constraint would not be satisfied",
            demand.key,
            pick.alternative.name,
            self.device(pick).listed.device().name
        )))
    }

    /// Whether swapping the two changes nothing, so that where one leads nowhere the other does too.
    fn are_alike(&self, one: usize, other: usize) -> bool {
        let is_plain = |position: usize| {
            let device = self.candidates.devices[position].listed.device();
            !device.allow_multiple_allocations
                && device.consumes_counters.is_empty()
                && self.picks_of(position).count() == 0
        };
        let lists = |shortlist: &Shortlist, device: usize| shortlist.candidates.iter().any(|it| it.device == device);
        let mut constraints = self.candidates.demands.iter().flat_map(|demand| &demand.claim.spec().constraints);
        self.may_prune
            && is_plain(one)
            && is_plain(other)
            && constraints.all(|constraint| self.values(one, constraint) == self.values(other, constraint))
            && self.candidates.shortlists().all(|shortlist| lists(shortlist, one) == lists(shortlist, other))
    }
}
