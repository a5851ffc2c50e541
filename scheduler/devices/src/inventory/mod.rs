//! Which devices there are, which nodes reach them, and who holds them.

mod acceptance;
mod counters;
mod ledger;
mod listing;
mod pool;
mod publish;
mod room;
mod searches;
mod state;
mod usage;

pub use self::ledger::{ClaimKey, WriteOutcome};
pub(crate) use self::listing::Listed;
pub(crate) use self::pool::Pool;
pub(crate) use self::room::Room;
pub(crate) use self::searches::{PastSearches, Placement, SearchKey, SearchOutcome};
pub use self::state::Inventory;
