//! Gives each namespace the `min` of its ElasticQuota, lets it borrow idle room up to its `max`, and takes back
//! what others have borrowed.

mod amounts;
mod demand;
mod device_names;
mod elastic_quota;
mod excess;
mod gangs;
mod ledger;
mod plugin;
mod victims;

pub use self::plugin::Quota;
