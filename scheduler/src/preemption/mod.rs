//! Making room for a pod that fits nowhere.
//!
//! ```text
//! post_filter ─▶ evaluator: which node ─▶ victims: which of its pods ─▶ a Nomination ─▶ eviction
//! a group's trial ─▶ openings: which nodes ──┘
//! ```

mod blockers;
mod broken_quorum;
mod budgets;
mod dead_end;
mod eligibility;
mod evaluator;
mod eviction;
mod leavers;
mod openings;
mod post_filter;
mod prospects;
mod quorum;
mod victim_choice;
mod victims;

pub(crate) use self::blockers::{Blocker, evictable_blockers, evictable_pods};
pub(crate) use self::budgets::Budgets;
pub(crate) use self::dead_end::DeadEnd;
pub(crate) use self::eviction::{Preemption, needs_firm_hold, outranked_nominees};
pub(crate) use self::leavers::Leavers;
pub(crate) use self::openings::{Departure, Opening, Price, RoomSearch, thousandths_of};
pub(crate) use self::post_filter::post_filter;
pub(crate) use self::prospects::Prospects;
