//! The new pods and claims that the API server refuses.

mod amounts;
mod quotas;
mod ranges;

pub use self::quotas::{Quotas, unfollowed_limits};
pub use self::ranges::Ranges;
