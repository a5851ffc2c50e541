//! The scheduler as a pure function: a `World` plays the API server, the watch and the clock.

mod faults;
mod invariants;
mod manifests;
mod plugin;
mod queue;
mod sequences;
mod unreadable;
mod world;
