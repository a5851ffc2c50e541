//! Test a plugin with plain `cargo test`, against a real snapshot built from manifests.
//!
//! ```
//! # use berth_sdk::*;
//! # #[derive(Default)] struct NotCordoned;
//! # #[plugin] impl Plugin for NotCordoned {
//! #     fn filter(&self, _: &Cycle, _: &(), node: Node) -> Status {
//! #         if node.is_unschedulable() { Status::unresolvable("cordoned") } else { Status::SUCCESS }
//! #     }
//! # }
//! use berth_sdk::testing::{Harness, json};
//!
//! let mut harness = Harness::<NotCordoned>::new(&json!({})).unwrap();
//! harness.apply(&json!({"kind": "Node", "metadata": {"name": "a"}}));
//! harness.apply(&json!({"kind": "Node", "metadata": {"name": "b"}, "spec": {"unschedulable": true}}));
//! let attempt = harness.attempt(&json!({"kind": "Pod", "metadata": {"name": "web"}}));
//! assert_eq!(attempt.feasible(), ["a"]);
//! assert_eq!(attempt.status("b").reason(), "cordoned");
//! ```
//!
//! [`Harness::schedule`] goes on to the binding, with every hook in the order of a scheduler:
//!
//! ```
//! # use berth_sdk::testing::{Harness, json};
//! # use berth_sdk::*;
//! # #[derive(Default)] struct Anywhere;
//! # #[plugin] impl Plugin for Anywhere {
//! #     fn filter(&self, _: &Cycle, _: &(), _: Node) -> Status { Status::SUCCESS }
//! # }
//! let mut harness = Harness::<Anywhere>::new(&json!({})).unwrap();
//! harness.apply(&json!({"kind": "Node", "metadata": {"name": "a"}}));
//! let outcomes = harness.schedule(&[json!({"kind": "Pod", "metadata": {"name": "web"}})]);
//! assert_eq!(outcomes[0].node.as_deref(), Some("a"));
//! assert_eq!(harness.cluster().pod("default", "web").unwrap().state(), PodState::Bound);
//! ```
//!
//! A manifest that cannot be read panics, as a failed assertion would.

mod attempt;
mod binding;
mod devices;
mod group;
mod harness;
mod host;
mod phases;
mod pod_cycle;
mod preemption;
mod queue;
mod reply;
mod report;
mod reuse;
mod schedule;
#[cfg(test)]
mod tests;
mod world;

pub use serde_json::{Value as Json, json};

pub use self::attempt::Attempt;
pub use self::group::FormedGroup;
pub use self::harness::Harness;
pub use self::host::NOTE_AUTHOR;
pub use self::report::Round;
pub use self::schedule::Outcome;
