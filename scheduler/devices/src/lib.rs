//! Dynamic Resource Allocation, with no I/O.
//!
//! ```text
//! ResourceSlices, DeviceClasses, ─▶ Inventory ─▶ each node's devices, in the snapshot
//! DeviceTaintRules, ResourceClaims      │
//!                       a pod ─▶ PodClaims ─▶ allocator ─▶ Allocations ─▶ ClaimWrites
//! ```
//!
//! A device is never given out twice, because the [`Inventory`] counts an allocation from the moment
//! that it is chosen until the watch shows what became of it.

mod allocator;
pub mod api;
mod appetite;
mod claim_status;
mod edit;
mod extended;
mod footprint;
mod inventory;
mod lookahead;
mod pod_claims;
mod preference;
mod renewal;
mod selector;
mod trial;
mod write;

pub use self::allocator::{Choices, Offer, Refusal};
pub use self::appetite::{Appetite, Seats};
pub use self::edit::Edit;
pub use self::extended::{claimed_devices, class_backing};
pub use self::footprint::{CLAIM_STATUSES, Footprint, Shortage};
pub use self::inventory::{ClaimKey, Inventory, WriteOutcome};
pub use self::lookahead::judge_devices_for;
pub use self::pod_claims::{PodClaims, Reservation};
pub use self::renewal::RenewedClaims;
pub use self::trial::{ClaimsOutline, TrialAllocations, claims_freed_by};
pub use self::write::{ClaimWrite, Step};
