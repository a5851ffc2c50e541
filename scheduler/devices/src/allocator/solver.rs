//! The first solution of a hard puzzle, in kube-scheduler's order.
//!
//! The solver goes through the requests and devices in that order, and keeps a choice only if the rest can still be
//! solved, so it never goes back. Whether the rest can be solved does not depend on any order. That search is
//! therefore free to begin with the tightest request, and to skip what is like something that has failed:
//!
//! - a device that is alike to one that led nowhere;
//! - the same device for another request with the same menu, since the two could swap;
//! - a board that leaves the same problem as an earlier one.

use rustc_hash::FxHashSet;

use super::board::{Board, Decision, Outlook};
use super::likeness::likenesses;
use super::puzzle::Puzzle;
use crate::inventory::{Placement, SearchOutcome};

struct OutOfTries;

struct Solver<'a> {
    puzzle: &'a Puzzle,
    board: Board<'a>,
    /// By device.
    likenesses: Vec<usize>,
    /// The menus and choices that are ruled out, in order.
    ruled_out: Vec<(usize, usize)>,
    /// The digests of boards that have no solution.
    dead_ends: FxHashSet<u64>,
    allowed_tries: u32,
}

pub fn solve(puzzle: &Puzzle, tries_left: &mut u32) -> SearchOutcome {
    let mut solver = Solver {
        puzzle,
        board: Board::new(puzzle),
        likenesses: likenesses(puzzle),
        ruled_out: Vec::new(),
        dead_ends: FxHashSet::default(),
        allowed_tries: *tries_left,
    };
    let outcome = match solver.first_solution() {
        Ok(Some(placements)) => SearchOutcome::Found(placements),
        Ok(None) => SearchOutcome::Impossible,
        Err(OutOfTries) => SearchOutcome::GaveUp { tries: *tries_left },
    };
    *tries_left = tries_left.saturating_sub(solver.board.tries());
    outcome
}

impl Solver<'_> {
    fn first_solution(&mut self) -> Result<Option<Vec<Placement>>, OutOfTries> {
        let requests = &self.puzzle.requests;
        for (request, ways) in requests.iter().enumerate() {
            if let [only] = &ways[..] {
                if !self.board.can_pay(&only.costs) {
                    return Ok(None);
                }
                self.board.begin(request, 0);
            }
        }
        if !self.is_solvable()? {
            return Ok(None);
        }

        let mut placements = Vec::new();
        for (request, ways) in requests.iter().enumerate() {
            let alternative = if ways.len() == 1 { Some(0) } else { self.begin_first_solvable(request)? };
            let Some(alternative) = alternative else { return Ok(None) };
            for _ in 0..ways[alternative].count {
                let Some(device) = self.take_first_solvable(request, ways[alternative].menu)? else { return Ok(None) };
                placements.push(Placement { request, alternative, device });
            }
        }
        Ok(Some(placements))
    }

    /// Leaves the alternative that it gives begun.
    fn begin_first_solvable(&mut self, request: usize) -> Result<Option<usize>, OutOfTries> {
        for (alternative, way) in self.puzzle.requests[request].iter().enumerate() {
            if self.board.can_pay(&way.costs) {
                self.board.begin(request, alternative);
                if self.is_solvable()? {
                    return Ok(Some(alternative));
                }
                self.board.undo_begin(request);
            }
        }
        Ok(None)
    }

    /// Leaves the device that it gives taken.
    fn take_first_solvable(&mut self, request: usize, menu: usize) -> Result<Option<usize>, OutOfTries> {
        for (position, choice) in self.puzzle.menus[menu].iter().enumerate() {
            if self.board.allows(menu, position) && self.try_taking(request, menu, position)? {
                return Ok(Some(choice.device));
            }
        }
        Ok(None)
    }

    /// Leaves the choice taken if the rest can then be solved, and otherwise rules it out.
    fn try_taking(&mut self, request: usize, menu: usize, position: usize) -> Result<bool, OutOfTries> {
        let choices = &self.puzzle.menus[menu];
        let choice = &choices[position];
        self.board.take(request, choice);
        if self.is_solvable()? {
            return Ok(true);
        }
        self.board.undo_take(request, choice);

        for (other, device) in choices.iter().map(|choice| choice.device).enumerate() {
            let is_alike = self.likenesses[device] == self.likenesses[choice.device]
                && !self.board.is_chosen(device)
                && !self.board.is_chosen(choice.device);
            if (other == position || is_alike) && self.board.set_ruled_out(menu, other, true) {
                self.ruled_out.push((menu, other));
            }
        }
        Ok(false)
    }

    /// Leaves the board as it was.
    fn is_solvable(&mut self) -> Result<bool, OutOfTries> {
        let ruled_out_before = self.ruled_out.len();
        let mut visited = Vec::new();
        let is_solvable = loop {
            if self.board.tries() >= self.allowed_tries {
                return Err(OutOfTries);
            }
            let next = match self.board.survey() {
                Outlook::Solved => break true,
                Outlook::Open { digest, next } if !self.dead_ends.contains(&digest) => {
                    visited.push(digest);
                    next
                }
                Outlook::Open { .. } | Outlook::Hopeless => break false,
            };
            match next {
                Decision::Alternative { request } => {
                    let alternative = self.begin_first_solvable(request)?;
                    self.board.undo_begin(request);
                    break alternative.is_some();
                }
                Decision::Device { request, menu, choice } => {
                    if self.try_taking(request, menu, choice)? {
                        self.board.undo_take(request, &self.puzzle.menus[menu][choice]);
                        break true;
                    }
                }
            }
        };
        if !is_solvable {
            self.dead_ends.extend(visited);
        }
        for (menu, choice) in self.ruled_out.drain(ruled_out_before..) {
            self.board.set_ruled_out(menu, choice, false);
        }
        Ok(is_solvable)
    }
}
