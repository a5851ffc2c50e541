//! Labels and annotations.

use std::collections::BTreeMap;

use rkyv::{Archive, Serialize};

use crate::record::record;

#[derive(Archive, Serialize, Clone, Debug, PartialEq)]
#[rkyv(archived = Pair, derive(PartialEq))]
pub struct PairData {
    pub key: String,
    pub value: String,
}

record! {
    /// Labels or annotations, sorted by key.
    #[derive(PartialEq)]
    pub struct Labels;

    #[derive(Default, PartialEq)]
    pub struct LabelsData {
        pub pairs: Vec<PairData>,
    }
}

impl From<BTreeMap<String, String>> for LabelsData {
    fn from(map: BTreeMap<String, String>) -> Self {
        Self { pairs: map.into_iter().map(|(key, value)| PairData { key, value }).collect() }
    }
}

/// Up to this many, a scan is quicker than a search: lengths tell most keys apart without their bytes.
const SCANNED_LABELS: usize = 64;

impl Labels {
    /// The value for `key`.
    #[inline]
    pub fn get(&self, key: &str) -> Option<&str> {
        if self.pairs.len() > SCANNED_LABELS {
            return self.search(key);
        }
        let found = self.pairs.iter().find(|pair| crate::text::same(&pair.key, key))?;
        Some(found.value.as_str())
    }

    #[cold]
    fn search(&self, key: &str) -> Option<&str> {
        let position = self.pairs.binary_search_by(|pair| pair.key.as_str().cmp(key)).ok()?;
        Some(self.pairs[position].value.as_str())
    }

    /// Every key and value, in key order.
    pub fn iter(&self) -> impl ExactSizeIterator<Item = (&str, &str)> {
        self.pairs.iter().map(|pair| (pair.key.as_str(), pair.value.as_str()))
    }

    /// Whether there are no pairs.
    pub fn is_empty(&self) -> bool {
        self.pairs.is_empty()
    }
}
