//! Making room for a pod that fits nowhere.
//!
//! ```text
//! post_filter ─▶ evaluator: which node ─▶ victims: which of its pods ─▶ a Nomination ─▶ eviction
//! a group's trial ─▶ openings: which nodes ──┘
//! ```

mod broken_quorum;
mod budgets;
mod eligibility;
mod evaluator;
mod eviction;
mod openings;
mod post_filter;
mod quorum;
mod victim_choice;
mod victims;

pub(crate) use self::broken_quorum::BrokenQuorum;
pub(crate) use self::eviction::outranked_nominees;
pub(crate) use self::openings::{Departure, Opening, Price, RoomSearch, thousandths_of};
pub(crate) use self::post_filter::post_filter;
