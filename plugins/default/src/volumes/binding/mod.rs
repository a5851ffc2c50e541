//! VolumeBinding: `claims` sorts a pod's claims and judges nodes, with `supply` for those that
//! need a volume from the `stock`; `scoring` ranks the nodes by that supply; `assumed` remembers the choice; `pending` has it
//! written and waits for the result.

mod assumed;
mod claims;
mod conflict;
mod pending;
mod plugin;
mod scoring;
mod shelf_index;
mod shelves;
mod stock;
mod supply;

pub use self::plugin::VolumeBinding;
