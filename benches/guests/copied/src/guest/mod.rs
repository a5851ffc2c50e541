//! The guest: one logic, and a reader for each form of object.

mod archived;
mod call;
mod json;
mod logic;
mod messages;
mod wire;
