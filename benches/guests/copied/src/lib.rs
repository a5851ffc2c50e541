//! The logic of `bench-mapped`, for a host that copies encoded objects into the guest. The config
//! names the strategy. PreFilter's input is the pod, and the input of Filter and Score is a run of
//! nodes, each as [`put_node`] writes it.

#[cfg(target_arch = "wasm32")]
mod guest;
mod shared;

pub use self::shared::{Amounts, NODE_HEAD, NodeRecord, PodNeeds, Toleration, put_node};
