//! Gives each namespace the `min` of its ElasticQuota, lets it borrow idle room up to its `max`, and takes back
//! what others have borrowed.

mod amounts;
mod claims;
mod demand;
mod device_names;
mod elastic_quota;
mod evictees;
mod excess;
mod gangs;
mod guarantee;
mod ledger;
mod plugin;
mod preemptor;
mod quotas;
mod restraint;
mod selection;
mod stakes;
mod standing;
mod usage;
mod victims;
mod warnings;

pub use self::plugin::Quota;
