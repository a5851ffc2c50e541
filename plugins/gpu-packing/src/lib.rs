//! Places pods and chooses their devices so that as little GPU as possible is stranded.
//!
//! A node's *waste* is the free GPU that the workload's typical pods could not use there. A pod goes to
//! the node and the devices where it adds least to that. The method builds on FGD (Weng et al., USENIX ATC 2023).

mod demand;
mod gpu;
mod memory;
mod plugin;
mod room;
mod workload;

pub use self::plugin::GpuPacking;
