//! PodTopologySpread.

mod constraints;
mod counting;
mod filtering;
mod plugin;
mod scoring;

pub use self::plugin::PodTopologySpread;
