//! What each team's placed pods use. It is a cache, in which only the nodes that have changed are counted again.

mod accounts;
mod owner;
mod tenants;

pub use self::owner::Ledger;
