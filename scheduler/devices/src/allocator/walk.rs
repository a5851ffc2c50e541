//! Plain backtracking over the candidates, as kube-scheduler does it. Most claims need nothing more.

use berth_abi::Quantity;

use super::candidates::{Candidates, ClassLimits, NodeDevice, Pick, Shortlist, consumption};
use super::demand::MAX_DEVICES;
use crate::api::Constraint;

/// Why a walk has ended early.
pub enum Stop {
    OutOfTries,
    /// The claim is at fault.
    Error(String),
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

pub struct Walk<'c, 'a> {
    candidates: &'c Candidates<'a>,
    limits: &'c ClassLimits,
    picks: Vec<Pick<'a>>,
    /// If so, even a part of the search that cannot succeed must be gone through.
    may_meet_error: bool,
    has_met_limit: bool,
    tries: u32,
    allowed_tries: u32,
}

impl<'c, 'a> Walk<'c, 'a> {
    pub fn new(
        candidates: &'c Candidates<'a>,
        limits: &'c ClassLimits,
        may_meet_error: bool,
        allowed_tries: u32,
    ) -> Self {
        Self { candidates, limits, picks: Vec::new(), may_meet_error, has_met_limit: false, tries: 0, allowed_tries }
    }

    pub fn run(&mut self) -> Result<Option<Vec<Pick<'a>>>, Stop> {
        Ok(self.fill_request(0)?.then(|| std::mem::take(&mut self.picks)))
    }

    pub fn tries(&self) -> u32 {
        self.tries
    }

    /// Whether a class's limit has ruled out an alternative.
    pub fn has_met_limit(&self) -> bool {
        self.has_met_limit
    }

    /// Fills this request and all later ones, and tells whether it could. If not, the picks are as they were.
    fn fill_request(&mut self, request: usize) -> Result<bool, Stop> {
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

    fn pick_next(&mut self, progress: Progress<'c, 'a>) -> Result<bool, Stop> {
        let Progress { request, shortlist, first_candidate, still_needed } = progress;
        if still_needed == 0 {
            return self.fill_request(request + 1);
        }
        let claim = self.candidates.requests[request].claim;
        for (position, candidate) in shortlist.candidates.iter().enumerate().skip(first_candidate) {
            let are_too_few_left = shortlist.candidates.len() - position < still_needed;
            // A request for all skips no device, and goes on while it can, because a constraint may yet be an error.
            let is_over =
                if shortlist.is_all { position > first_candidate } else { are_too_few_left && !self.may_meet_error };
            if is_over {
                break;
            }
            self.spend_try()?;
            let pick = Pick { claim, alternative: shortlist.alternative, device: candidate.device };
            if self.is_excluded(pick) {
                continue;
            }
            if candidate.is_faulty {
                let verdict = pick.alternative.selects(self.device(pick).listed, self.candidates.numbering);
                return Err(Stop::Error(verdict.err().unwrap_or_default()));
            }
            if !self.has_room(pick) || !self.meets_constraints(pick, shortlist.is_all)? {
                continue;
            }
            self.picks.push(pick);
            if self.pick_next(Progress { first_candidate: position + 1, still_needed: still_needed - 1, ..progress })? {
                return Ok(true);
            }
            self.picks.pop();
        }
        Ok(false)
    }

    fn spend_try(&mut self) -> Result<(), Stop> {
        self.tries += 1;
        if self.tries > self.allowed_tries { Err(Stop::OutOfTries) } else { Ok(()) }
    }

    fn device(&self, pick: Pick) -> &'c NodeDevice<'a> {
        &self.candidates.devices[pick.device]
    }

    fn picks_of(&self, device: usize) -> impl Iterator<Item = &Pick<'a>> {
        self.picks.iter().filter(move |pick| pick.device == device)
    }

    /// Admin access takes a device from no other claim, but no claim has a device twice.
    fn is_excluded(&self, pick: Pick) -> bool {
        let conflicts = |other: &Pick| other.claim == pick.claim || (pick.takes_room() && other.takes_room());
        !self.device(pick).listed.device().allow_multiple_allocations && self.picks_of(pick.device).any(conflicts)
    }

    fn has_room(&self, pick: Pick) -> bool {
        if !pick.takes_room() {
            return true;
        }
        let device = self.device(pick);
        if !device.listed.device().allow_multiple_allocations {
            return self.has_counters(pick);
        }
        let reserved = |capacity: &str| {
            let shares = self.picks_of(pick.device).filter(|it| it.takes_room());
            let amounts = shares.flat_map(|it| consumption(it.alternative.wish(), device.listed));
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
                || self.picks[..earlier].iter().any(|other| other.device == pick.device && other.takes_room()))
    }

    fn has_counters(&self, pick: Pick) -> bool {
        let device = self.device(pick);
        if device.listed.device().consumes_counters.is_empty() {
            return true;
        }
        let is_charged = |(position, other): &(usize, &Pick)| {
            other.takes_room()
                && self.device(**other).pool_position == device.pool_position
                && !self.is_shared(**other, *position)
        };
        let others = self.picks.iter().enumerate().filter(is_charged).map(|(_, other)| self.device(*other).listed);
        self.candidates.room_for(device).admits(device.listed, others)
    }

    fn meets(&self, constraint: &Constraint, pick: Pick) -> bool {
        let covers = |other: &&Pick| other.claim == pick.claim && other.alternative.is_among(&constraint.requests);
        let others = || self.picks.iter().filter(covers).map(|other| self.device(*other).values(constraint));
        let values = || self.device(pick).values(constraint);
        if constraint.match_attribute.is_some() {
            values().any(|value| others().all(|mut theirs| theirs.any(|other| other == value)))
        } else {
            values().next().is_some() && values().all(|value| others().flatten().all(|other| other != value))
        }
    }

    /// A device that must be had and does not meet them is an error.
    fn meets_constraints(&self, pick: Pick, is_needed: bool) -> Result<bool, Stop> {
        let demand = self.candidates.demands[pick.claim];
        let mut constraints = demand.claim.spec().constraints.iter();
        let is_met = constraints.all(|it| !pick.alternative.is_among(&it.requests) || self.meets(it, pick));
        if is_met || !is_needed {
            return Ok(is_met);
        }
        Err(Stop::Error(format!(
            "claim {}, request {}: cannot add device {} because a claim constraint would not be satisfied",
            demand.key,
            pick.alternative.name,
            self.device(pick).listed.device().name
        )))
    }
}
