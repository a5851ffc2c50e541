//! Which candidates can go together. Each one that goes leaves its team with less that is borrowed.

use std::cmp::Reverse;

use crate::amounts::Amounts;
use crate::stakes::{Candidate, Remainders};

/// The search for an order in which enough candidates can go tries so many, on one node.
const SEARCH_STEPS: usize = 200;

pub struct Selection<'c, 'a> {
    /// Their teams keep their `min` without them.
    pub spared: Vec<&'c Candidate<'a>>,
    /// They hold some of what is borrowed, and some of their teams' `min` too, so they are a last resort. Their
    /// replacements would pass `min` again, and so can evict nobody in turn.
    pub straddlers: Vec<&'c Candidate<'a>>,
}

impl<'c, 'a> Selection<'c, 'a> {
    /// `candidates` are in the order in which they should go. Other victims free `freed_anyway`. Straddlers go only for
    /// what is in `straddle_for`.
    pub fn of(
        candidates: &'c [Candidate<'a>],
        lacking: &Amounts,
        freed_anyway: &Amounts,
        straddle_for: &Amounts,
    ) -> Self {
        let in_order = Self::spare(candidates, lacking);
        if in_order.frees().covers(lacking) {
            return in_order;
        }
        // What a team can spare may be one large pod, and not a small one as well.
        let size = |it: &Candidate| Vec::from_iter(lacking.used().map(|(resource, _)| it.frees().get(resource)));
        let mut by_size = Vec::from_iter(candidates);
        by_size.sort_by_cached_key(|candidate| Reverse(size(candidate)));
        let larger = Self::spare(by_size, lacking);
        if larger.frees().covers(lacking) {
            return larger;
        }
        if straddle_for.is_nothing() {
            return in_order;
        }
        let straddling = in_order.with_straddlers(candidates, straddle_for);
        if straddling.frees().plus(freed_anyway).covers(lacking) {
            return straddling;
        }
        let mut search = Search { candidates, lacking, straddle_for, chosen: Vec::new(), steps_left: SEARCH_STEPS };
        if search.complete(&Remainders::default(), freed_anyway) {
            return Self { spared: Vec::new(), straddlers: search.chosen };
        }
        straddling
    }

    fn spare(candidates: impl IntoIterator<Item = &'c Candidate<'a>>, lacking: &Amounts) -> Self {
        let mut left = Remainders::default();
        let mut spared = Vec::new();
        for candidate in candidates {
            if left.can_spare(candidate, lacking) {
                left.take(candidate);
                spared.push(candidate);
            }
        }
        Self { spared, straddlers: Vec::new() }
    }

    fn with_straddlers(mut self, candidates: &'c [Candidate<'a>], straddle_for: &Amounts) -> Self {
        let mut left = Remainders::default();
        for candidate in &self.spared {
            left.take(candidate);
        }
        for candidate in candidates.iter().filter(|candidate| !is_among(candidate, &self.spared)) {
            if left.is_tied_to_earlier(candidate) || left.holds_borrowed(candidate, straddle_for) {
                left.take(candidate);
                self.straddlers.push(candidate);
            }
        }
        self
    }

    fn frees(&self) -> Amounts {
        let all = self.spared.iter().chain(&self.straddlers);
        all.fold(Amounts::default(), |freed, candidate| freed.plus(candidate.frees()))
    }
}

fn is_among(candidate: &Candidate, others: &[&Candidate]) -> bool {
    others.iter().any(|other| other.victim().pod().uid() == candidate.victim().pod().uid())
}

/// Depth first, over the orders in which candidates may go.
struct Search<'s, 'c, 'a> {
    candidates: &'c [Candidate<'a>],
    lacking: &'s Amounts,
    straddle_for: &'s Amounts,
    chosen: Vec<&'c Candidate<'a>>,
    steps_left: usize,
}

impl<'a> Search<'_, '_, 'a> {
    /// Adds to the chosen candidates until they free enough, and tells whether that could be done.
    fn complete(&mut self, left: &Remainders<'a>, freed: &Amounts) -> bool {
        let missing = self.lacking.beyond(freed);
        if missing.is_nothing() {
            return true;
        }
        let mut tried: Vec<&Candidate> = Vec::new();
        for candidate in self.candidates.iter().filter(|candidate| candidate.frees().overlaps(&missing)) {
            let is_new = !is_among(candidate, &self.chosen) && !tried.iter().any(|other| other.is_like(candidate));
            if self.steps_left == 0 || !is_new || !left.may_lose(candidate, self.lacking, self.straddle_for) {
                continue;
            }
            self.steps_left -= 1;
            tried.push(candidate);
            let mut then_left = left.clone();
            then_left.take(candidate);
            self.chosen.push(candidate);
            if self.complete(&then_left, &freed.plus(candidate.frees())) {
                return true;
            }
            self.chosen.pop();
        }
        false
    }
}
