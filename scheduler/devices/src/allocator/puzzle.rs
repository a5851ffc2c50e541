//! One node's candidates as bare numbers, for the [solver](super::solver).
//!
//! Every rule of allocation becomes one of two things:
//!
//! | Rule | Form |
//! | --- | --- |
//! | A device is given once; `distinctAttribute` | A [`Stock`] of one, for each device or value |
//! | Counters, capacity, a claim's size, a class's limit | A [`Stock`] of that amount |
//! | `matchAttribute`, compatibility groups | An agreement: all choices with a [`Tag`] for it share a value |
//!
//! A puzzle has no names in it, so nodes with the same hardware in the same use give equal puzzles.

use std::collections::{BTreeMap, BTreeSet};
use std::hash::Hash;

use berth_abi::Quantity;
use rustc_hash::FxHashMap;

use super::candidates::{Candidates, ClassLimits, Shortlist, consumption};
use super::demand::MAX_DEVICES;
use crate::api::Comparable;

#[derive(Default, Hash)]
pub struct Puzzle {
    pub stocks: Vec<Stock>,
    pub menus: Vec<Menu>,
    /// For each request, its alternatives.
    pub requests: Vec<Vec<Way>>,
    pub families: usize,
    pub agreements: usize,
    pub values: usize,
    pub devices: usize,
}

#[derive(Hash)]
pub struct Stock {
    pub amount: Quantity,
    /// Stocks of one family measure the same thing, such as the memory of each GPU, so their sum is a bound.
    pub family: usize,
}

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub struct Cost {
    pub stock: usize,
    pub amount: Quantity,
}

#[derive(Clone, PartialEq, Eq, Hash)]
pub struct Tag {
    pub agreement: usize,
    pub values: BTreeSet<usize>,
}

/// One device, as one alternative would use it.
#[derive(Clone, PartialEq, Eq, Hash)]
pub struct Choice {
    /// A position among the node's devices.
    pub device: usize,
    pub costs: Vec<Cost>,
    /// Paid only by the first to choose the device: the counters of a shareable device.
    pub opening_costs: Vec<Cost>,
    pub tags: Vec<Tag>,
}

/// Alternatives that could swap their devices have the same menu.
pub type Menu = Vec<Choice>;

/// One alternative of a request.
#[derive(Hash)]
pub struct Way {
    pub menu: usize,
    pub count: usize,
    /// For all its devices together.
    pub costs: Vec<Cost>,
}

/// Numbers keys in the order in which they first appear.
pub struct Numbering<K>(FxHashMap<K, usize>);

impl<K> Default for Numbering<K> {
    fn default() -> Self {
        Self(FxHashMap::default())
    }
}

impl<K: Eq + Hash> Numbering<K> {
    pub fn of(&mut self, key: K) -> usize {
        let next = self.0.len();
        *self.0.entry(key).or_insert(next)
    }

    fn count(&self) -> usize {
        self.0.len()
    }
}

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
enum Family<'a> {
    Devices { pool: usize },
    OncePerClaim { claim: usize },
    OneShareEach { shortlist: usize },
    Capacity(&'a str),
    Counter(&'a str),
    Distinct { claim: usize, constraint: usize },
    ClaimSize { claim: usize },
    ClassLimit(&'a str),
}

/// Which stock of a family is meant.
#[derive(PartialEq, Eq, Hash)]
enum Member<'a> {
    Only,
    Device(usize),
    Counter { pool: usize, counter: usize },
    Value(Comparable<'a>),
}

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
enum Agreement {
    Attribute { claim: usize, constraint: usize },
    CounterSet { pool: usize, set: usize },
}

#[derive(PartialEq, Eq, Hash)]
enum Value<'a> {
    Attribute(Comparable<'a>),
    Group(&'a str),
}

struct Builder<'a, 'c> {
    candidates: &'a Candidates<'c>,
    limits: &'a ClassLimits,
    /// The claims that ask for admin access.
    admin_claims: BTreeSet<usize>,
    puzzle: Puzzle,
    families: Numbering<Family<'a>>,
    stocks: Numbering<(Family<'a>, Member<'a>)>,
    agreements: Numbering<Agreement>,
    values: Numbering<(Agreement, Value<'a>)>,
    menus: Numbering<Menu>,
}

/// A shortlist, with where it belongs.
#[derive(Clone, Copy)]
struct Asker<'a> {
    claim: usize,
    /// A position among all shortlists.
    number: usize,
    shortlist: &'a Shortlist<'a>,
}

fn units(count: usize) -> Quantity {
    Quantity::from_millis(1).times(count)
}

/// Leaves out the devices on which a selector fails.
pub fn puzzle_of(candidates: &Candidates, limits: &ClassLimits) -> Puzzle {
    let is_admin = |shortlist: &Shortlist| shortlist.alternative.wish().admin_access;
    let admin_requests = candidates.requests.iter().filter(|request| request.alternatives.iter().any(is_admin));
    let mut builder = Builder {
        candidates,
        limits,
        admin_claims: admin_requests.map(|request| request.claim).collect(),
        puzzle: Puzzle::default(),
        families: Numbering::default(),
        stocks: Numbering::default(),
        agreements: Numbering::default(),
        values: Numbering::default(),
        menus: Numbering::default(),
    };
    let mut numbers = 0..;
    for request in &candidates.requests {
        let shortlists = request.alternatives.iter().zip(&mut numbers);
        let askers = shortlists.map(|(shortlist, number)| Asker { claim: request.claim, number, shortlist });
        let ways = askers.map(|asker| builder.way(asker)).collect();
        builder.puzzle.requests.push(ways);
    }
    Puzzle {
        families: builder.families.count(),
        agreements: builder.agreements.count(),
        values: builder.values.count(),
        devices: candidates.devices.len(),
        ..builder.puzzle
    }
}

impl<'a> Builder<'a, '_> {
    fn cost(&mut self, family: Family<'a>, member: Member<'a>, amount: Quantity, available: Quantity) -> Cost {
        let stock = self.stocks.of((family, member));
        if stock == self.puzzle.stocks.len() {
            self.puzzle.stocks.push(Stock { amount: available, family: self.families.of(family) });
        }
        Cost { stock, amount }
    }

    fn exclusive(&mut self, family: Family<'a>, member: Member<'a>) -> Cost {
        self.cost(family, member, units(1), units(1))
    }

    fn tag(&mut self, agreement: Agreement, values: impl Iterator<Item = Value<'a>>) -> Tag {
        let values = values.map(|value| self.values.of((agreement, value))).collect();
        Tag { agreement: self.agreements.of(agreement), values }
    }

    fn way(&mut self, asker: Asker<'a>) -> Way {
        let Asker { claim, shortlist, .. } = asker;
        let sound = shortlist.candidates.iter().filter(|candidate| !candidate.is_faulty);
        let choices: Menu = sound.filter_map(|candidate| self.choice(asker, candidate.device)).collect();
        let menu = self.menus.of(choices.clone());
        if menu == self.puzzle.menus.len() {
            self.puzzle.menus.push(choices);
        }

        let size = units(shortlist.count);
        let mut costs = vec![self.cost(Family::ClaimSize { claim }, Member::Only, size, units(MAX_DEVICES))];
        let wish = shortlist.alternative.wish();
        if let Some(limit) = self.limits.get(&wish.device_class_name).filter(|_| !wish.admin_access) {
            costs.push(self.cost(Family::ClassLimit(&wish.device_class_name), Member::Only, size, units(*limit)));
        }
        Way { menu, count: shortlist.count, costs }
    }

    /// `None` if the device lacks an attribute that a constraint names.
    fn choice(&mut self, asker: Asker<'a>, device: usize) -> Option<Choice> {
        let mut choice = Choice { device, costs: Vec::new(), opening_costs: Vec::new(), tags: Vec::new() };
        self.add_constraints(asker, &mut choice)?;
        let on_node = &self.candidates.devices[device];
        let is_shareable = on_node.listed.device().allow_multiple_allocations;
        if is_shareable && asker.shortlist.count > 1 {
            choice.costs.push(self.exclusive(Family::OneShareEach { shortlist: asker.number }, Member::Device(device)));
        }
        if !is_shareable && self.admin_claims.contains(&asker.claim) {
            choice.costs.push(self.exclusive(Family::OncePerClaim { claim: asker.claim }, Member::Device(device)));
        }
        if asker.shortlist.alternative.wish().admin_access {
            return Some(choice);
        }

        if is_shareable {
            self.add_share(asker, &mut choice);
            if on_node.pool.usage_of(on_node.listed).is_unused() {
                choice.opening_costs = self.counter_costs(device);
                self.add_compatibility_groups(&mut choice);
            }
        } else {
            choice.costs.push(self.exclusive(Family::Devices { pool: on_node.pool_position }, Member::Device(device)));
            choice.costs.extend(self.counter_costs(device));
            self.add_compatibility_groups(&mut choice);
        }
        Some(choice)
    }

    fn add_constraints(&mut self, asker: Asker<'a>, choice: &mut Choice) -> Option<()> {
        let claim = asker.claim;
        for (constraint, rule) in self.candidates.demands[claim].claim.spec().constraints.iter().enumerate() {
            if !asker.shortlist.alternative.is_among(&rule.requests) {
                continue;
            }
            let values = Vec::from_iter(self.candidates.devices[choice.device].values(rule));
            if values.is_empty() {
                return None;
            }
            if rule.match_attribute.is_some() {
                let agreement = Agreement::Attribute { claim, constraint };
                choice.tags.push(self.tag(agreement, values.into_iter().map(Value::Attribute)));
                continue;
            }
            for value in values {
                let cost = self.exclusive(Family::Distinct { claim, constraint }, Member::Value(value));
                if !choice.costs.contains(&cost) {
                    choice.costs.push(cost);
                }
            }
        }
        Some(())
    }

    fn add_share(&mut self, asker: Asker<'a>, choice: &mut Choice) {
        let device = choice.device;
        let on_node = &self.candidates.devices[device];
        let usage = on_node.pool.usage_of(on_node.listed);
        for (name, amount) in consumption(asker.shortlist.alternative.wish(), on_node.listed) {
            let left = on_node.listed.device().capacity[name].value.0 - usage.consumed(name);
            let amount = amount.unwrap_or_default();
            choice.costs.push(self.cost(Family::Capacity(name), Member::Device(device), amount, left));
        }
    }

    fn counter_costs(&mut self, device: usize) -> Vec<Cost> {
        let on_node = &self.candidates.devices[device];
        let pool = on_node.pool_position;
        let mut amounts = BTreeMap::<usize, Quantity>::new();
        for used in on_node.listed.counters.iter().flatten() {
            let total = amounts.entry(used.counter).or_default();
            *total = *total + used.amount;
        }
        let mut costs = Vec::new();
        for (counter, amount) in amounts {
            let family = Family::Counter(on_node.pool.counter_name(counter));
            let left = self.candidates.room_for(on_node).left(counter);
            costs.push(self.cost(family, Member::Counter { pool, counter }, amount, left));
        }
        costs
    }

    fn add_compatibility_groups(&mut self, choice: &mut Choice) {
        let candidates = self.candidates;
        let on_node = &candidates.devices[choice.device];
        for membership in &on_node.listed.memberships {
            let agreement = Agreement::CounterSet { pool: on_node.pool_position, set: membership.set };
            let groups = candidates.room_for(on_node).open_groups(membership);
            choice.tags.push(self.tag(agreement, groups.map(Value::Group)));
        }
    }
}
