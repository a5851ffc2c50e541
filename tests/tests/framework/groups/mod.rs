//! The compiled `gang` and `quota` plugins.

mod disruption;
mod exhaustive;
mod gang;
mod live;
mod members;
mod objects;
mod quota;
mod racks;
mod replay;
