//! Amounts of resources.

use rkyv::vec::ArchivedVec;

use crate::detail::Amount;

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
    pub(super) scalars: &'a ArchivedVec<Amount>,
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
