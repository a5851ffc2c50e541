//! A puzzle that is partly solved, and what can be told of the rest without searching.

use std::hash::{DefaultHasher, Hash, Hasher};

use berth_abi::Quantity;

use super::puzzle::{Choice, Cost, Puzzle, Way};

/// Where a request stands once one of its alternatives is chosen.
#[derive(Clone, Copy)]
struct Progress {
    alternative: usize,
    still_needed: usize,
}

/// The least that something takes of each family of stocks. Families of which it may take nothing are left out.
#[derive(Clone)]
struct Least(Vec<(usize, Quantity)>);

impl Least {
    fn lower_to(&mut self, other: impl Fn(usize) -> Option<Quantity>) {
        self.0.retain_mut(|(family, amount)| other(*family).map(|other| *amount = other.min(*amount)).is_some());
    }

    fn of(&self, family: usize) -> Option<Quantity> {
        self.0.iter().find(|(other, _)| *other == family).map(|(_, amount)| *amount)
    }

    fn times(&self, count: usize) -> Self {
        Self(self.0.iter().map(|(family, amount)| (*family, amount.times(count))).collect())
    }
}

/// The choices of a menu that are still allowed.
struct Remaining {
    count: usize,
    first: usize,
    least: Least,
    digest: u64,
}

/// The stocks that the remaining choices draw on.
struct Supply {
    is_counted: Vec<bool>,
    by_family: Vec<Quantity>,
}

/// What to decide next.
pub enum Decision {
    Alternative {
        request: usize,
    },
    /// `choice` is a position in the request's menu.
    Device {
        request: usize,
        menu: usize,
        choice: usize,
    },
}

pub enum Outlook {
    Solved,
    Hopeless,
    /// Boards with the same `digest` have the same problem left, however they came to it.
    Open {
        digest: u64,
        next: Decision,
    },
}

pub struct Board<'a> {
    puzzle: &'a Puzzle,
    progress: Vec<Option<Progress>>,
    /// By stock.
    left: Vec<Quantity>,
    /// By device.
    times_chosen: Vec<i32>,
    /// By agreement, how many choices are party to it.
    parties: Vec<i32>,
    /// By value, how many of the parties have it.
    votes: Vec<i32>,
    /// By menu and choice.
    is_ruled_out: Vec<Vec<bool>>,
    /// The choices and alternatives that surveys have looked at.
    tries: u32,
}

impl<'a> Board<'a> {
    pub fn new(puzzle: &'a Puzzle) -> Self {
        Self {
            puzzle,
            progress: vec![None; puzzle.requests.len()],
            left: puzzle.stocks.iter().map(|stock| stock.amount).collect(),
            times_chosen: vec![0; puzzle.devices],
            parties: vec![0; puzzle.agreements],
            votes: vec![0; puzzle.values],
            is_ruled_out: puzzle.menus.iter().map(|menu| vec![false; menu.len()]).collect(),
            tries: 0,
        }
    }

    pub fn tries(&self) -> u32 {
        self.tries
    }

    pub fn is_chosen(&self, device: usize) -> bool {
        self.times_chosen[device] > 0
    }

    /// Tells whether that is a change.
    pub fn set_ruled_out(&mut self, menu: usize, choice: usize, is_ruled_out: bool) -> bool {
        std::mem::replace(&mut self.is_ruled_out[menu][choice], is_ruled_out) != is_ruled_out
    }

    pub fn can_pay(&self, costs: &[Cost]) -> bool {
        costs.iter().all(|cost| cost.amount <= self.left[cost.stock])
    }

    pub fn allows(&self, menu: usize, choice: usize) -> bool {
        let Choice { device, costs, opening_costs, tags } = &self.puzzle.menus[menu][choice];
        !self.is_ruled_out[menu][choice]
            && self.can_pay(costs)
            && (self.is_chosen(*device) || self.can_pay(opening_costs))
            && tags.iter().all(|tag| tag.values.iter().any(|value| self.is_common(tag.agreement, *value)))
    }

    fn is_common(&self, agreement: usize, value: usize) -> bool {
        self.votes[value] == self.parties[agreement]
    }

    fn pay(&mut self, costs: &[Cost]) {
        for cost in costs {
            self.left[cost.stock] = self.left[cost.stock] - cost.amount;
        }
    }

    fn refund(&mut self, costs: &[Cost]) {
        for cost in costs {
            self.left[cost.stock] = self.left[cost.stock] + cost.amount;
        }
    }

    pub fn begin(&mut self, request: usize, alternative: usize) {
        let way = &self.puzzle.requests[request][alternative];
        self.pay(&way.costs);
        self.progress[request] = Some(Progress { alternative, still_needed: way.count });
    }

    pub fn undo_begin(&mut self, request: usize) {
        if let Some(progress) = self.progress[request].take() {
            self.refund(&self.puzzle.requests[request][progress.alternative].costs);
        }
    }

    pub fn take(&mut self, request: usize, choice: &Choice) {
        self.pay(&choice.costs);
        if !self.is_chosen(choice.device) {
            self.pay(&choice.opening_costs);
        }
        self.count(choice, 1);
        if let Some(progress) = &mut self.progress[request] {
            progress.still_needed -= 1;
        }
    }

    pub fn undo_take(&mut self, request: usize, choice: &Choice) {
        if let Some(progress) = &mut self.progress[request] {
            progress.still_needed += 1;
        }
        self.count(choice, -1);
        if !self.is_chosen(choice.device) {
            self.refund(&choice.opening_costs);
        }
        self.refund(&choice.costs);
    }

    fn count(&mut self, choice: &Choice, change: i32) {
        self.times_chosen[choice.device] += change;
        for tag in &choice.tags {
            self.parties[tag.agreement] += change;
            tag.values.iter().for_each(|value| self.votes[*value] += change);
        }
    }

    /// The request with the fewest choices to spare is decided next, so that a dead end shows early.
    pub fn survey(&mut self) -> Outlook {
        let puzzle = self.puzzle;
        let mut supply = Supply {
            is_counted: vec![false; puzzle.stocks.len()],
            by_family: vec![Quantity::default(); puzzle.families],
        };
        let mut needs = supply.by_family.clone();
        let mut menus = Vec::from_iter(puzzle.menus.iter().map(|_| None));
        let mut digests = Vec::new();
        let mut next = None;
        let mut fewest_spare = usize::MAX;
        for (request, ways) in puzzle.requests.iter().enumerate() {
            self.tries = self.tries.saturating_add(1);
            let progress = self.progress[request];
            let ways = match progress {
                Some(Progress { still_needed: 0, .. }) => continue,
                Some(Progress { alternative, .. }) => &ways[alternative..=alternative],
                None => &ways[..],
            };
            let mut digest = DefaultHasher::new();
            let mut least: Option<Least> = None;
            let mut spare = 0;
            let mut decision = Decision::Alternative { request };
            for &Way { menu, count, ref costs } in ways {
                let needed = progress.map_or(count, |progress| progress.still_needed);
                let unpaid = if progress.is_some() { &[][..] } else { costs };
                let remaining = menus[menu].get_or_insert_with(|| self.remaining(menu, &mut supply));
                if remaining.count < needed || !self.can_pay(unpaid) {
                    continue;
                }
                spare += remaining.count - needed + 1;
                (remaining.digest, needed).hash(&mut digest);
                self.hash_costs(unpaid, &mut digest);
                let mut taken = remaining.least.times(needed);
                taken.0.extend(unpaid.iter().map(|cost| (self.family(cost), cost.amount)));
                self.add_supply(unpaid, &mut supply);
                least.get_or_insert_with(|| taken.clone()).lower_to(|family| taken.of(family));
                if progress.is_some() {
                    decision = Decision::Device { request, menu, choice: remaining.first };
                }
            }
            let Some(least) = least else { return Outlook::Hopeless };
            for (family, amount) in least.0 {
                needs[family] = needs[family] + amount;
            }
            digests.push(digest.finish());
            if spare < fewest_spare {
                fewest_spare = spare;
                next = Some(decision);
            }
        }

        let Some(next) = next else { return Outlook::Solved };
        if needs.iter().zip(&supply.by_family).any(|(needed, available)| needed > available) {
            return Outlook::Hopeless;
        }
        digests.sort_unstable();
        let mut digest = DefaultHasher::new();
        digests.hash(&mut digest);
        Outlook::Open { digest: digest.finish(), next }
    }

    fn remaining(&mut self, menu: usize, supply: &mut Supply) -> Remaining {
        let choices = &self.puzzle.menus[menu];
        self.tries = self.tries.saturating_add(choices.len() as u32);
        let mut remaining = Remaining { count: 0, first: 0, least: Least(Vec::new()), digest: 0 };
        let mut digest = DefaultHasher::new();
        menu.hash(&mut digest);
        for (position, choice) in choices.iter().enumerate().filter(|(position, _)| self.allows(menu, *position)) {
            if remaining.count == 0 {
                remaining.first = position;
                remaining.least = Least(choice.costs.iter().map(|cost| (self.family(cost), cost.amount)).collect());
                remaining.least.0.sort_unstable();
                remaining.least.0.dedup_by_key(|(family, _)| *family);
            }
            remaining.count += 1;
            let cost_in = |family| choice.costs.iter().find(|cost| self.family(cost) == family);
            remaining.least.lower_to(|family| cost_in(family).map(|cost| cost.amount));
            self.add_supply(&choice.costs, supply);
            position.hash(&mut digest);
            self.hash_choice(choice, &mut digest);
        }
        Remaining { digest: digest.finish(), ..remaining }
    }

    fn family(&self, cost: &Cost) -> usize {
        self.puzzle.stocks[cost.stock].family
    }

    fn add_supply(&self, costs: &[Cost], supply: &mut Supply) {
        for cost in costs {
            if !std::mem::replace(&mut supply.is_counted[cost.stock], true) {
                let total = &mut supply.by_family[self.family(cost)];
                *total = *total + self.left[cost.stock];
            }
        }
    }

    fn hash_costs(&self, costs: &[Cost], digest: &mut DefaultHasher) {
        for cost in costs {
            (cost.stock, self.left[cost.stock] - cost.amount).hash(digest);
        }
    }

    /// All of the board that bears on the choice.
    fn hash_choice(&self, choice: &Choice, digest: &mut DefaultHasher) {
        self.hash_costs(&choice.costs, digest);
        if !self.is_chosen(choice.device) {
            self.hash_costs(&choice.opening_costs, digest);
        }
        for tag in &choice.tags {
            tag.values.iter().for_each(|value| self.is_common(tag.agreement, *value).hash(digest));
        }
    }
}
