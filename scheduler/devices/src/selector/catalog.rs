//! Each device's facts, kept once for all the selectors that read the same fields.

use std::sync::Arc;

use berth_cel::Path;
use rustc_hash::FxHashMap;

use super::facts::{Facts, Subject};

/// Facts that are kept beyond one for each device.
const SPARE_FACTS: usize = 1 << 16;

/// Devices with equal facts have the same number.
pub type FactsNumber = u32;

pub struct Catalog {
    reads: Vec<Path>,
    facts: Vec<Arc<Facts>>,
    numbers: FxHashMap<Arc<Facts>, FactsNumber>,
    by_device_index: Vec<Option<FactsNumber>>,
    /// Of the devices to which `by_device_index` refers.
    numbering: u64,
    edition: u64,
}

impl Catalog {
    pub fn new(reads: Vec<Path>) -> Self {
        Self {
            reads,
            facts: Vec::new(),
            numbers: FxHashMap::default(),
            by_device_index: Vec::new(),
            numbering: 0,
            edition: 0,
        }
    }

    /// Forgets which device has which index, if that may have changed. Gives the catalog's *edition*, which changes
    /// whenever numbers pass to other facts.
    pub fn follow(&mut self, numbering: u64) -> u64 {
        if std::mem::replace(&mut self.numbering, numbering) != numbering {
            if self.facts.len() > self.by_device_index.len() + SPARE_FACTS {
                self.facts.clear();
                self.numbers.clear();
                self.edition += 1;
            }
            self.by_device_index.fill(None);
        }
        self.edition
    }

    pub fn number_of(&mut self, subject: Subject) -> FactsNumber {
        let index = subject.index as usize;
        if self.by_device_index.len() <= index {
            self.by_device_index.resize(index + 1, None);
        }
        *self.by_device_index[index].get_or_insert_with(|| {
            let facts = Arc::new(Facts::new(subject, &self.reads));
            *self.numbers.entry(Arc::clone(&facts)).or_insert_with(|| {
                self.facts.push(facts);
                self.facts.len() as FactsNumber - 1
            })
        })
    }

    pub fn facts(&self, number: FactsNumber) -> &Arc<Facts> {
        &self.facts[number as usize]
    }
}
