//! The counters that the partitions of a device share.
//!
//! In Kubernetes 1.34 a counter set is in the slice of its devices. Later it has a slice of its own.

use std::collections::BTreeMap;
use std::sync::Arc;

use berth_abi::Quantity;

use crate::api::{Device, Slice};

#[derive(Clone, Copy)]
pub struct CounterUse {
    /// A position among the pool's totals.
    pub counter: usize,
    pub amount: Quantity,
}

/// The compatibility groups in which a device draws on one counter set.
pub struct Membership {
    /// A position among the pool's counter sets.
    pub set: usize,
    /// Devices that name no group are in the group with the empty name.
    pub groups: Vec<String>,
}

pub struct Total {
    pub name: String,
    pub amount: Quantity,
}

struct Definition<'a> {
    slice: &'a Arc<Slice>,
    /// A position among the pool's counter sets.
    set: usize,
    counters: BTreeMap<&'a str, usize>,
}

/// Numbers the counters of one generation of a pool.
#[derive(Default)]
pub struct CounterIndex<'a> {
    sets: BTreeMap<&'a str, Vec<Definition<'a>>>,
    totals: Vec<Total>,
    has_groups: bool,
}

impl<'a> CounterIndex<'a> {
    pub fn new(slices: impl Iterator<Item = &'a Arc<Slice>>) -> Self {
        let mut index = Self::default();
        let mut numbers = 0..;
        for slice in slices {
            for (set, number) in slice.shared_counters.iter().zip(&mut numbers) {
                let mut counters = BTreeMap::new();
                for (name, counter) in &set.counters {
                    counters.insert(name.as_str(), index.totals.len());
                    index.totals.push(Total { name: name.clone(), amount: counter.amount() });
                }
                index.sets.entry(&set.name).or_default().push(Definition { slice, set: number, counters });
            }
            let mut consumed = slice.devices.iter().flat_map(|device| &device.consumes_counters);
            index.has_groups |= consumed.any(|set| !set.compatibility_groups.is_empty());
        }
        index
    }

    /// Whether two counter sets have one name. Only those in the slices of their devices may.
    pub fn has_twins(&self) -> bool {
        self.sets.values().any(|twins| twins.len() > 1 && twins.iter().any(|it| it.slice.devices.is_empty()))
    }

    fn definition(&self, slice: &Arc<Slice>, set: &str) -> Option<&Definition<'a>> {
        let definitions = self.sets.get(set)?;
        let own = definitions.iter().find(|definition| Arc::ptr_eq(definition.slice, slice));
        own.or(definitions.first().filter(|_| definitions.len() == 1))
    }

    /// `None` if a counter does not exist, if it is unclear which is meant, or if an amount is negative.
    pub fn uses_of(&self, slice: &Arc<Slice>, device: &Device) -> Option<Vec<CounterUse>> {
        let mut uses = Vec::new();
        for set in &device.consumes_counters {
            let definition = self.definition(slice, &set.name)?;
            for (name, counter) in &set.counters {
                uses.push(CounterUse { counter: *definition.counters.get(name.as_str())?, amount: counter.amount() });
            }
        }
        uses.iter().all(|used| used.amount >= Quantity::default()).then_some(uses)
    }

    /// Empty in a pool that has no compatibility groups.
    pub fn memberships_of(&self, slice: &Arc<Slice>, device: &Device) -> Vec<Membership> {
        let mut memberships = BTreeMap::new();
        for consumed in device.consumes_counters.iter().filter(|_| self.has_groups) {
            let named = &consumed.compatibility_groups;
            let groups = if named.is_empty() { vec![String::new()] } else { named.clone() };
            memberships.extend(self.definition(slice, &consumed.name).map(|definition| (definition.set, groups)));
        }
        memberships.into_iter().map(|(set, groups)| Membership { set, groups }).collect()
    }

    pub fn into_totals(self) -> Vec<Total> {
        self.totals
    }
}
