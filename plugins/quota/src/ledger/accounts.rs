//! The sums, by who holds the room and by team.

use std::collections::BTreeMap;
use std::rc::Rc;

use rustc_hash::FxHashMap;

use crate::amounts::Amounts;
use crate::teams::{Team, Teams};

/// A pod, a claim or a PodGroup.
#[derive(Clone, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Key {
    pub namespace: Rc<str>,
    pub name: Rc<str>,
}

/// What decides the team of some pods, whatever teams there are.
#[derive(Clone, PartialEq, Eq, Hash)]
pub struct Holder {
    pub namespace: Rc<str>,
    pub wish: Option<Rc<str>>,
    pub scheduler_name: Rc<str>,
    pub is_protected: bool,
}

#[derive(Clone, Copy)]
pub enum Direction {
    In,
    Out,
}

#[derive(Clone, Default)]
pub struct Balance {
    /// With devices by their classes alone.
    pub used: Amounts,
    /// The part of that which pods hold that may not be evicted.
    pub protected: Amounts,
    /// On how many nodes each terminating pod is counted: two, while a new pod of its name is seen before the old has gone.
    pub terminating: BTreeMap<Key, i32>,
}

impl Balance {
    fn book(&mut self, entry: &Self, direction: Direction) {
        let (apply, sign): (fn(&mut Amounts, &Amounts), _) = match direction {
            Direction::In => (Amounts::add, 1),
            Direction::Out => (Amounts::subtract, -1),
        };
        apply(&mut self.used, &entry.used);
        apply(&mut self.protected, &entry.protected);
        for (pod, count) in &entry.terminating {
            let total = self.terminating.remove(pod).unwrap_or(0) + sign * count;
            self.terminating.extend((total > 0).then(|| (pod.clone(), total)));
        }
    }

    pub fn of(holder: &Holder, used: Amounts) -> Self {
        let protected = if holder.is_protected { used.clone() } else { Amounts::default() };
        Self { used, protected, terminating: BTreeMap::new() }
    }
}

#[derive(Default)]
pub struct Accounts {
    teams: Teams,
    by_holder: FxHashMap<Holder, Balance>,
    /// By the team's index, with the teams below it.
    by_team: Vec<Balance>,
}

impl Accounts {
    pub fn teams(&self) -> &Teams {
        &self.teams
    }

    pub fn set_teams(&mut self, teams: Teams) {
        self.by_team = vec![Balance::default(); teams.all().len()];
        self.teams = teams;
        for (holder, balance) in std::mem::take(&mut self.by_holder) {
            self.book(&holder, &balance, Direction::In);
        }
    }

    pub fn team_of<'t>(&'t self, holder: &'t Holder) -> Option<&'t Rc<Team>> {
        self.teams.membership(&holder.namespace, holder.wish.as_deref()).team()
    }

    pub fn book(&mut self, holder: &Holder, entry: &Balance, direction: Direction) {
        let team = self.teams.membership(&holder.namespace, holder.wish.as_deref()).team();
        for team in team.into_iter().flat_map(Team::lineage) {
            self.by_team[team.index].book(entry, direction);
        }
        let balance = self.by_holder.entry(holder.clone()).or_default();
        balance.book(entry, direction);
        if balance.used.is_nothing() {
            self.by_holder.remove(holder);
        }
    }

    pub fn of_team(&self, team: &Team) -> &Balance {
        &self.by_team[team.index]
    }

    pub fn holders(&self) -> impl Iterator<Item = &Holder> {
        self.by_holder.keys()
    }
}
