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

#[derive(PartialEq, Eq, PartialOrd, Ord)]
struct SetKey<'a> {
    generation: i64,
    name: &'a str,
}

struct Definition<'a> {
    slice: &'a Arc<Slice>,
    counters: BTreeMap<&'a str, usize>,
}

/// Numbers the counters of one pool.
#[derive(Default)]
pub struct CounterIndex<'a> {
    sets: BTreeMap<SetKey<'a>, Vec<Definition<'a>>>,
    totals: Vec<Quantity>,
}

impl<'a> CounterIndex<'a> {
    pub fn new(slices: impl Iterator<Item = &'a Arc<Slice>>) -> Self {
        let mut index = Self::default();
        for slice in slices {
            for set in &slice.shared_counters {
                let mut counters = BTreeMap::new();
                for (name, counter) in &set.counters {
                    counters.insert(name.as_str(), index.totals.len());
                    index.totals.push(counter.value.0);
                }
                let key = SetKey { generation: slice.pool.generation, name: &set.name };
                index.sets.entry(key).or_default().push(Definition { slice, counters });
            }
        }
        index
    }

    /// `None` if a counter does not exist, or if it is unclear which is meant.
    pub fn uses_of(&self, slice: &Arc<Slice>, device: &'a Device) -> Option<Vec<CounterUse>> {
        let mut uses = Vec::new();
        for set in &device.consumes_counters {
            let definitions = self.sets.get(&SetKey { generation: slice.pool.generation, name: &set.name })?;
            let own = definitions.iter().find(|definition| Arc::ptr_eq(definition.slice, slice));
            let definition = own.or(definitions.first().filter(|_| definitions.len() == 1))?;
            for (name, counter) in &set.counters {
                uses.push(CounterUse { counter: *definition.counters.get(name.as_str())?, amount: counter.value.0 });
            }
        }
        Some(uses)
    }

    pub fn into_totals(self) -> Vec<Quantity> {
        self.totals
    }
}
