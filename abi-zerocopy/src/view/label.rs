//! Reading one label from many nodes, through its column.

use std::num::NonZeroU32;

use crate::container::Entry;
use crate::handle::Handle;
use crate::layout::{COLUMN_PAGE, LabelValues};
use crate::region::{Column, Region};

#[cold]
fn find_column(region: Region<'_>, key: &str) -> Column {
    region.column(region.find(region.root().columns, key.as_bytes()).unwrap_or_default())
}

/// A node label's key, resolved against one [`node_generation`](crate::Cluster::node_generation).
/// It stays correct in later ones, but is no longer fast there, so make it in PreFilter or PreScore.
#[derive(Clone, Default)]
pub struct LabelKey {
    name: Box<str>,
    generation: u64,
    column: Column,
}

impl LabelKey {
    pub(super) fn new(region: Region<'_>, name: &str) -> Self {
        Self { name: name.into(), generation: region.root().generation, column: find_column(region, name) }
    }

    /// The key's text.
    pub fn name(&self) -> &str {
        &self.name
    }

    /// The value on the node with this index; null if it has none.
    #[inline]
    pub(super) fn value_at(&self, region: Region<'_>, index: u32) -> Handle<Entry<LabelValues>> {
        let is_current = self.generation == region.root().generation;
        let column = if is_current { self.column } else { find_column(region, &self.name) };
        match region.pages(column).get((index / COLUMN_PAGE) as usize) {
            Some(page) => region.get(*page)[(index % COLUMN_PAGE) as usize],
            None => Handle::NULL,
        }
    }
}

/// Stands for a node label's text: within one [`node_generation`](crate::Cluster::node_generation),
/// two are equal exactly when the texts are.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct LabelValue(NonZeroU32);

impl LabelValue {
    #[inline]
    pub(super) fn new(entry: Handle<Entry<LabelValues>>) -> Option<Self> {
        NonZeroU32::new(entry.offset()).map(Self)
    }
}
