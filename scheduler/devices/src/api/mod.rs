//! The objects of `resource.k8s.io`, as far as they bear on allocation.

mod allocation;
mod claim;
mod class;
mod common;
mod node_resources;
mod node_selector;
mod object;
mod slice;
mod taints;

pub use self::allocation::{AllocatedDevice, Allocation, Config};
pub use self::claim::{Claim, ClaimSpec, Constraint, Consumer, Mode, Readiness, Request, Wish};
pub use self::class::{Class, Selector};
pub use self::common::{Amount, RawObject, is_pod_group, qualify};
pub use self::node_resources::{Mapping, Overhead};
pub use self::node_selector::NodeSelector;
pub use self::object::{CLAIMS, CLASSES, DeviceObject, KINDS, SLICES, TAINT_RULES};
pub use self::slice::{Attribute, Capacity, Comparable, Device, Reach, Scalar, Slice, can_skip_operations};
pub use self::taints::{Taint, TaintRule, Toleration};
