//! Write a Kubernetes scheduler plugin for Berth.
//!
//! ```
//! use berth_sdk::{Cycle, Node, Plugin, Status, plugin};
//!
//! /// Keeps a pod on the nodes of its own team.
//! #[derive(Default)]
//! struct SameTeam;
//!
//! #[plugin]
//! impl Plugin for SameTeam {
//!     fn filter(&self, cycle: &Cycle, _: &(), node: Node) -> Status {
//!         if node.label("team") == cycle.pod().label("team") {
//!             Status::SUCCESS
//!         } else {
//!             Status::unresolvable("node(s) belonged to another team")
//!         }
//!     }
//! }
//! ```
//!
//! Build it as a `cdylib` for `wasm32-unknown-unknown`, and test it natively with [`testing`].
//! [`Plugin`] has each hook's contract, with an example, and [`Cycle`] what a hook can ask of the host.
#![warn(missing_docs)]

mod config;
mod cycle;
mod domain;
mod group;
#[cfg(target_arch = "wasm32")]
#[doc(hidden)]
pub mod guest;
mod part;
mod plugin;
mod reasons;
mod report;
#[doc(hidden)]
pub mod runner;
mod score;
mod share;
mod signature;
mod status;
#[cfg(not(target_arch = "wasm32"))]
pub mod testing;
mod victim;

pub use berth_abi::declaration::Ability;
pub use berth_abi::{
    AffinityKind, AffinityTerm, Amount, Capacity, Claim, Cluster, Code, Container, ContainerKind, Device,
    DeviceRequest, DeviceSet, Disk, Events, GangMark, GangName, HeldClaim, Hook, Hooks, HostPort, Image, Interests,
    InvalidQuantity, InvalidSelector, Kind, LabelKey, LabelSelector, LabelValue, Labels, Node, NodeSelectorTerm,
    Object, ObjectChange, Objects, Operator, OwnedNodeSelectorTerm, OwnedRequirement, OwnedSelector, Owner, Phase, Pod,
    PodState, Qos, Quantity, Requirement, ResourceClaim, Resources, Reuse, SameLabelPods, SpreadConstraint, Store,
    Taint, TaintEffect, Toleration, Value, is_qualified_name,
};
pub use berth_sdk_macros::plugin;
pub use config::NoConfig;
pub use cycle::{Cycle, EventType, Level, Nodes};
pub use domain::Domain;
pub use group::Group;
pub use part::Part;
pub use plugin::Plugin;
pub use report::{Report, Subject, WaitingJob};
pub use score::{MAX_NODE_SCORE, normalize};
pub use share::Share;
pub use signature::Signature;
pub use status::{Reason, Status};
pub use victim::{Quorum, Victim};

#[cfg(doctest)]
#[doc = include_str!("../../docs/reading-the-cluster.md")]
struct ReadingTheCluster;

/// Makes this module the plugin `$plugin`, one marked `#[plugin(library)]`. A module holds one.
#[macro_export]
macro_rules! export {
    ($plugin:ty) => {
        #[cfg(target_arch = "wasm32")]
        const _: () = {
            const LEN: usize = $crate::guest::declare::<$plugin, 0>().1;

            #[used]
            #[unsafe(link_section = "berth")]
            static DECLARATION: [u8; LEN] = $crate::guest::declare::<$plugin, LEN>().0;

            #[unsafe(no_mangle)]
            unsafe extern "C" fn berth_call(header: *mut $crate::guest::Header) {
                // SAFETY: only the host calls this, with a frame that it has just filled.
                unsafe { $crate::guest::serve::<$plugin>(header) }
            }
        };

        // Natively nothing else may use the plugin, which would make it dead code.
        #[cfg(not(target_arch = "wasm32"))]
        const _: fn(&[u8]) -> bool = |config| $crate::runner::Runner::<$plugin>::new(config).is_ok();
    };
}
