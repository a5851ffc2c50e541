//! The compiled `gang` and `quota` plugins.

mod exhaustive;
mod gang;
mod live;
mod objects;
mod quota;
mod racks;
mod replay;
