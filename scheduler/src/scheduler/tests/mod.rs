//! The scheduler as a pure function: a `World` plays the API server, the watch and the clock.

mod announcements;
mod backlog;
mod faults;
mod invariants;
mod manifests;
mod other_scheduler;
mod plugin;
mod queue;
mod reuse;
mod seeds;
mod sequences;
mod unreadable;
mod world;
