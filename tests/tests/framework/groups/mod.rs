//! The compiled `gang` and `quota` plugins.

mod disruption;
mod exhaustive;
mod gang;
mod live;
mod live_gangs;
mod live_teams;
mod members;
mod objects;
mod owners;
mod queues;
mod quota;
mod racks;
mod replay;
mod site;
mod slices;
mod status_writes;
mod volcano;
