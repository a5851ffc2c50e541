//! The new pods and claims that the API server refuses.

mod amounts;
mod quotas;
mod ranges;

pub use self::quotas::Quotas;
pub use self::ranges::Ranges;
