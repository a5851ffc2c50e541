//! One trial of a group that has parts: a depth-first search for a domain for each stage.
//!
//! A stage tries its domains as they are, and only then with pods leaving. A stage that follows its twin begins at the
//! domain that the twin has taken, since the earlier ones had no room for that either. So equal stages take one pass.
//! If that fails, members that differ are packed anew across the stages, in the domains that came closest.

use std::cmp::Reverse;
use std::rc::Rc;

use berth_abi::PodId;
use rustc_hash::FxHashMap;

use super::applicant::Applicant;
use super::backtracking::Backtracking;
use super::filling::{Bounds, Miss, Trial};
use super::members::Members;
use super::placer::{Obstacle, Placer};
use super::stages::Stage;
use crate::framework::Status;
use crate::pod_group::{Domain, Scope};

/// So many choices of domains are packed anew.
const MAX_NEAR_MISSES: usize = 8;

#[derive(Clone)]
struct Choice {
    domain: Rc<Domain>,
    /// Pods may leave for this stage, and for those within it.
    makes_room: bool,
}

/// The choice of a domain for one stage.
struct Level {
    stage: usize,
    choices: Rc<[Choice]>,
    /// The position of the next choice to try.
    next: usize,
    /// How many of the stage's own members are to be placed.
    count: usize,
    /// The current choice, within the parent's. `None` before the first, and while the stage is left out.
    chosen: Option<Choice>,
    is_left_out: bool,
    /// How many members were placed before this stage.
    placed_before: usize,
}

/// Of two choices for one stage, the later counts.
fn domains_of_members(chosen: &[(&Stage, &Choice)]) -> FxHashMap<PodId, Rc<Domain>> {
    let mut domains = FxHashMap::default();
    for (stage, choice) in chosen {
        domains.extend(stage.members.pods().map(|pod| (pod, Rc::clone(&choice.domain))));
    }
    domains
}

pub(super) struct Staging<'s, 't, 'a> {
    members: &'s Members,
    stages: &'s [Stage],
    bounds: Bounds,
    trial: &'s mut Trial<'t>,
    backtracking: &'s mut Backtracking,
    placer: &'s mut Placer<'a>,
    /// In the order of their stages.
    levels: Vec<Level>,
    /// The last stage that the search has reached.
    furthest: usize,
    closest: Option<Miss>,
    /// Each member's domain, in the choices in which only the last stage did not fit.
    near_misses: Vec<FxHashMap<PodId, Rc<Domain>>>,
}

impl<'s, 't, 'a> Staging<'s, 't, 'a> {
    pub fn new(
        Applicant { members, stages, .. }: &'s Applicant,
        bounds: Bounds,
        trial: &'s mut Trial<'t>,
        backtracking: &'s mut Backtracking,
        placer: &'s mut Placer<'a>,
    ) -> Self {
        Self {
            members,
            stages,
            near_misses: Vec::new(),
            bounds,
            trial,
            backtracking,
            placer,
            levels: Vec::new(),
            furthest: 0,
            closest: None,
        }
    }

    /// Goes on until the trial's goal is reached, or the steps or the choices are used up.
    pub fn search(mut self) -> Result<Option<Miss>, Status> {
        self.open_level(0);
        while self.trial.placements.len() < self.trial.goal {
            let Some(mut level) = self.levels.pop() else { return self.pack_anew() };
            self.placer.undo_all(self.trial.placements.split_off(level.placed_before));
            if !self.advance(&mut level)? {
                self.give_up(&level);
                continue;
            }
            let next = if level.is_left_out { self.stages[level.stage].end } else { level.stage + 1 };
            self.levels.push(level);
            self.open_level(next);
        }
        Ok(None)
    }

    fn pack_anew(mut self) -> Result<Option<Miss>, Status> {
        for domains in std::mem::take(&mut self.near_misses) {
            let members = self.members.apart(|pod| domains.contains_key(&pod));
            self.placer.undo_all(std::mem::take(&mut self.trial.placements));
            self.trial.scope.own_domains = Some(Rc::new(domains));
            self.backtracking.search(self.trial, &members, self.placer)?;
            if self.trial.placements.len() == self.trial.goal {
                return Ok(None);
            }
        }
        Ok(self.closest)
    }

    fn note_near_miss(&mut self, last: &Stage, choice: &Choice) {
        let earlier = self.levels.iter().filter_map(|level| Some((&self.stages[level.stage], level.chosen.as_ref()?)));
        let chosen = Vec::from_iter(earlier.chain([(last, choice)]));
        self.near_misses.push(domains_of_members(&chosen));

        // The alternative that a member gets depends on what a quota has left, and so on which twin goes first.
        let twin = last.twin.filter(|_| self.members.have_alternatives());
        let twin = twin.and_then(|twin| Some((&self.stages[twin], self.level_of(twin)?.chosen.as_ref()?)));
        if let Some((twin, choice_of_twin)) = twin {
            let swapped = [(twin, choice), (last, choice_of_twin)];
            self.near_misses.push(domains_of_members(&[&chosen[..], &swapped].concat()));
        }
    }

    fn level_of(&self, stage: usize) -> Option<&Level> {
        let position = self.levels.binary_search_by_key(&stage, |level| level.stage).ok()?;
        self.levels.get(position)
    }

    /// What the stage must lie within.
    fn outer_choice(&self, stage: &Stage) -> Choice {
        let parent = stage.parent.and_then(|parent| self.level_of(parent)?.chosen.clone());
        let Scope { group, domain, .. } = &self.trial.scope;
        let domain = Rc::clone(if stage.is_unconfined { &group.whole_cluster } else { domain });
        parent.unwrap_or(Choice { domain, makes_room: self.trial.room.is_some() })
    }

    fn open_level(&mut self, position: usize) {
        self.furthest = self.furthest.max(position);
        let Some(stage) = self.stages.get(position) else { return };
        let placed_before = self.trial.placements.len();
        let wanted = stage.size.min(self.trial.goal - placed_before);
        let count = stage.members.len().min(wanted);
        let is_whole = |twin: &&Level| !twin.is_left_out && twin.count == count && wanted == stage.size;
        let twin = stage.twin.and_then(|twin| self.level_of(twin)).filter(is_whole);
        let (choices, next) = match twin {
            Some(twin) => (Rc::clone(&twin.choices), twin.next - 1),
            None => (self.choices_of(stage, wanted), 0),
        };
        let level = Level { stage: position, choices, next, count, chosen: None, is_left_out: false, placed_before };
        self.levels.push(level);
    }

    fn choices_of(&self, stage: &Stage, wanted: usize) -> Rc<[Choice]> {
        let outer = self.outer_choice(stage);
        let mut domains = Vec::from_iter(stage.domains.iter().filter(|domain| domain.overlaps(&outer.domain)));
        let choice = |domain: &Rc<Domain>, makes_room| Choice { domain: Rc::clone(domain), makes_room };
        let roomy = domains.iter().filter(|domain| self.bounds.of(domain) >= wanted);
        let mut choices = Vec::from_iter(roomy.map(|domain| choice(domain, false)));
        if outer.makes_room {
            domains.retain(|domain| domain.capacity >= wanted);
            domains.sort_by_key(|domain| (domain.level, Reverse(domain.room)));
            choices.extend(domains.iter().map(|domain| choice(domain, true)));
        }
        choices.into()
    }

    /// Makes the level's next choice, and tells whether there was one.
    fn advance(&mut self, level: &mut Level) -> Result<bool, Status> {
        let stage = &self.stages[level.stage];
        // Only a stage that has fitted, and now gives way to a later one, costs steps.
        let gives_way = level.chosen.take().is_some() && self.furthest >= stage.end;
        if gives_way && !self.backtracking.spend(stage.size) {
            return Ok(false);
        }
        loop {
            if self.choose_domain(level)? {
                return Ok(true);
            }
            if !self.try_fewer(level) {
                break;
            }
        }
        let can_be_spared = level.placed_before + stage.later_members >= self.trial.goal;
        let leaves_out = can_be_spared && !level.is_left_out;
        level.is_left_out = true;
        Ok(leaves_out)
    }

    /// Fills the stage in the next domain that has room, and tells whether there was one.
    fn choose_domain(&mut self, level: &mut Level) -> Result<bool, Status> {
        let stage = &self.stages[level.stage];
        while let Some(Choice { domain, makes_room }) = level.choices.get(level.next) {
            level.next += 1;
            let domain = domain.within(&self.outer_choice(stage).domain, self.placer.next_domain_id());
            let choice = Choice { domain, makes_room: *makes_room };
            if self.fill(stage, level.count, &choice)? {
                level.chosen = Some(choice);
                return Ok(true);
            }
        }
        Ok(false)
    }

    /// Begins the level anew with one member less, if the other stages can make up for that.
    fn try_fewer(&mut self, level: &mut Level) -> bool {
        let stage = &self.stages[level.stage];
        let others = level.placed_before + (stage.size - stage.members.len()) + stage.later_members;
        if level.count <= 1 || others + level.count <= self.trial.goal || !self.backtracking.spend(level.count) {
            return false;
        }
        level.count -= 1;
        level.choices = self.choices_of(stage, level.count);
        level.next = 0;
        true
    }

    /// Places so many of the stage's own members, or none of them.
    fn fill(&mut self, stage: &Stage, goal: usize, choice: &Choice) -> Result<bool, Status> {
        let scope = Scope { domain: Rc::clone(&choice.domain), ..self.trial.scope.clone() };
        let room = self.trial.room.as_deref_mut().filter(|_| choice.makes_room);
        let mut own = Trial { scope, goal, room, placements: Vec::new() };
        let outcome = self.backtracking.fill(&mut own, &stage.members, self.bounds, self.placer);
        if outcome.is_ok() && own.placements.len() == goal {
            self.trial.placements.append(&mut own.placements);
            return Ok(true);
        }
        self.placer.undo_all(own.placements);
        let placed_before = self.trial.placements.len();
        let is_near_miss = placed_before > 0 && placed_before + goal == self.trial.goal;
        if is_near_miss && self.members.may_need_backtracking() && self.near_misses.len() < MAX_NEAR_MISSES {
            self.note_near_miss(stage, choice);
        }
        if let Some(Miss { placed, obstacle }) = outcome? {
            let message = format!("no room for {} in {}: {}", stage.name, choice.domain.name, obstacle.message);
            self.record(placed_before + placed, Obstacle { message, ..obstacle });
        }
        Ok(false)
    }

    /// If the stage has never fitted, moving its twins cannot help it, and they are given up too.
    fn give_up(&mut self, level: &Level) {
        let stage = &self.stages[level.stage];
        let member = self.stages[level.stage..stage.end].iter().flat_map(|stage| stage.members.pods()).next();
        if let Some(member) = member {
            let message = format!("no domain has room for {}.", stage.name);
            self.record(level.placed_before, Obstacle::of_group(member, message));
        }
        if self.furthest < stage.end {
            let first_twin = std::iter::successors(stage.twin, |twin| self.stages[*twin].twin).last();
            self.levels.retain(|level| first_twin.is_none_or(|first| level.stage < first));
        }
    }

    fn record(&mut self, placed: usize, obstacle: Obstacle) {
        if self.closest.as_ref().is_none_or(|closest| closest.placed < placed) {
            self.closest = Some(Miss { placed, obstacle });
        }
    }
}
