//! InterPodAffinity.

mod filtering;
mod plugin;
mod terms;

pub use self::plugin::InterPodAffinity;
