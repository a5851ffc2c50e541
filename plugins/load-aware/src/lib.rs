//! Filters and scores nodes by the CPU and memory that they really use.
//!
//! A node's *load* is its latest sample from `metrics.k8s.io`, plus the requests of the pods that came too
//! late to show in it. Without a fresh sample, it is the requests of all its pods.

mod config;
mod load;
mod plugin;
mod sample;
mod survey;

pub use self::plugin::LoadAware;
