//! Searching one node, within a bound on the work: first by the walk, and by the solver if that takes long.
//!
//! The bounds count devices tried and not time, so that equal input gives equal output.

use std::hash::{Hash, Hasher};

use sha2::{Digest, Sha256};

use super::candidates::{Candidates, ClassLimits, Pick, Shortlist, VARIABLE_COUNTERS};
use super::demand::Refusal;
use super::puzzle::{Puzzle, puzzle_of};
use super::solver::solve;
use super::walk::{Stop, Walk};
use crate::inventory::{Placement, SearchKey, SearchOutcome};

/// For the solver, on one node.
const MAX_TRIES: u32 = 2_000_000;
/// For the walk, beyond one try for each candidate.
const SHORT_WALK: u32 = 200;
/// For the walk, where the order of the search decides whether kube-scheduler meets an error.
const LONG_WALK: u32 = 50_000;

const CANNOT_ALLOCATE: &str = "cannot allocate all claims";

/// `tries_left` is a bound for several nodes together.
pub fn search<'a>(
    candidates: &Candidates<'a>,
    limits: &ClassLimits,
    tries_left: &mut u32,
) -> Result<Vec<Pick<'a>>, Refusal> {
    let may_meet_error = candidates.may_meet_error();
    let is_too_short = |shortlist: &Shortlist| shortlist.candidates.len() < shortlist.count;
    if !may_meet_error && candidates.requests.iter().any(|request| request.alternatives.iter().all(is_too_short)) {
        return Err(why_not(candidates, false));
    }

    // A node that needs no going back is found, however much the others have cost.
    let one_pass = candidates.shortlists().map(|shortlist| shortlist.candidates.len() as u32).sum::<u32>();
    let extra = if may_meet_error { LONG_WALK.min(*tries_left / 2) } else { 0 };
    let mut walk = Walk::new(candidates, limits, may_meet_error, one_pass + extra.max(SHORT_WALK));
    let outcome = walk.run();
    *tries_left = tries_left.saturating_sub(walk.tries());
    match outcome {
        Ok(Some(picks)) => return Ok(picks),
        Ok(None) => return Err(why_not(candidates, walk.has_met_limit())),
        Err(Stop::Error(error)) => return Err(Refusal::Error(error)),
        Err(Stop::OutOfTries) => {}
    }

    match recall_or_solve(candidates, limits, tries_left) {
        SearchOutcome::Found(placements) => Ok(placements.iter().map(|it| pick_of(candidates, *it)).collect()),
        SearchOutcome::Impossible => Err(why_not(candidates, walk.has_met_limit())),
        SearchOutcome::GaveUp { .. } => Err(Refusal::unschedulable("timed out trying to allocate devices")),
    }
}

fn recall_or_solve(candidates: &Candidates, limits: &ClassLimits, tries_left: &mut u32) -> SearchOutcome {
    let puzzle = puzzle_of(candidates, limits);
    let key = key_of(&puzzle);
    let allowed = MAX_TRIES.min(*tries_left);
    match candidates.past_searches.get(&key) {
        // Only a much longer search is worth starting again.
        Some(SearchOutcome::GaveUp { tries }) if tries < allowed / 2 || (tries < allowed && allowed == MAX_TRIES) => {}
        Some(outcome) => return outcome,
        None => {}
    }
    let mut unspent = allowed;
    let outcome = solve(&puzzle, &mut unspent);
    *tries_left -= allowed - unspent;
    candidates.past_searches.remember(key, outcome.clone());
    outcome
}

fn key_of(puzzle: &Puzzle) -> SearchKey {
    struct Bytes(Vec<u8>);

    impl Hasher for Bytes {
        fn write(&mut self, bytes: &[u8]) {
            self.0.extend_from_slice(bytes);
        }

        fn finish(&self) -> u64 {
            self.0.len() as u64
        }
    }

    let mut bytes = Bytes(Vec::new());
    puzzle.hash(&mut bytes);
    Sha256::digest(bytes.0).into()
}

fn pick_of<'a>(candidates: &Candidates<'a>, placement: Placement) -> Pick<'a> {
    let request = &candidates.requests[placement.request];
    let alternative = request.alternatives[placement.alternative].alternative;
    Pick { claim: request.claim, alternative, device: placement.device }
}

fn why_not(candidates: &Candidates, has_met_limit: bool) -> Refusal {
    if candidates.has_variable_counters {
        Refusal::unschedulable(format!("{CANNOT_ALLOCATE}: {VARIABLE_COUNTERS}"))
    } else if candidates.has_invalid_pool {
        Refusal::unschedulable("invalid resource pools were encountered")
    } else if has_met_limit {
        Refusal::unschedulable(format!("{CANNOT_ALLOCATE} within the pod's limit on devices"))
    } else if candidates.has_incomplete_pool {
        Refusal::unschedulable(format!("{CANNOT_ALLOCATE} while a resource pool is being updated"))
    } else if candidates.lacks_node_feature {
        Refusal::unschedulable(format!("{CANNOT_ALLOCATE} without the node feature DRAOptionalNodeOperations"))
    } else {
        Refusal::unschedulable(CANNOT_ALLOCATE)
    }
}
