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
//! A manifest that cannot be read panics, as a failed assertion would.

mod attempt;
mod devices;
mod group;
mod harness;
mod reply;

pub use serde_json::{Value as Json, json};

pub use self::attempt::Attempt;
pub use self::group::FormedGroup;
pub use self::harness::Harness;
