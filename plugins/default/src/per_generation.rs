//! Keeping what is derived from the set of nodes.

use std::cell::{RefCell, RefMut};

use berth_sdk::Cluster;

/// A value derived from which nodes there are, and their labels and taints.
#[derive(Default)]
pub struct PerGeneration<T>(RefCell<Option<(u64, T)>>);

impl<T> PerGeneration<T> {
    pub fn get(&self, cluster: Cluster, derive: impl FnOnce() -> T) -> RefMut<'_, T> {
        let generation = cluster.node_generation();
        RefMut::map(self.0.borrow_mut(), |cached| {
            cached.take_if(|(derived_at, _)| *derived_at != generation);
            &mut cached.get_or_insert_with(|| (generation, derive())).1
        })
    }
}
