//! Cheap, `Copy` views that read the snapshot in place.

mod cluster;
mod node;
mod object;
mod pod;

pub use cluster::{Cluster, Image, SameLabelPods};
pub use node::{LabelKey, LabelValue, Node};
pub use object::{Object, Objects, Store};
pub use pod::Pod;

use crate::Amount;

/// Amounts of resources.
#[derive(Clone, Copy)]
pub struct Resources<'a> {
    /// CPU, in millicores.
    pub cpu_millis: i64,
    /// Memory, in bytes.
    pub memory: i64,
    /// Ephemeral storage, in bytes.
    pub ephemeral_storage: i64,
    /// A number of pods.
    pub pods: i64,
    scalars: &'a rkyv::vec::ArchivedVec<Amount>,
}

impl<'a> Resources<'a> {
    /// Extended resources and huge pages, sorted by name.
    #[inline]
    pub fn scalars(&self) -> &'a [Amount] {
        self.scalars
    }

    /// The amount of any resource, with `cpu` in millicores; 0 if there is none.
    #[inline]
    pub fn get(&self, name: &str) -> i64 {
        match name {
            "cpu" => self.cpu_millis,
            "memory" => self.memory,
            "ephemeral-storage" => self.ephemeral_storage,
            "pods" => self.pods,
            _ => Amount::find(self.scalars, name).unwrap_or(0),
        }
    }
}
