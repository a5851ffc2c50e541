//! Berth's scheduler as a state machine: changes and time go in, actions come out.

pub mod ingest;
pub mod metrics;
pub mod text;
