//! `bench`: what each hook of the user's plugins costs on their cluster, in each tier.

mod cluster;
mod command;
mod cycle;
mod measure;
mod report;

pub use self::command::{Args, main};
