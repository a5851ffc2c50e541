//! `explain`: why a pod is Pending, or why it is where it is. It changes nothing.

mod command;
mod local;
mod report;

pub use self::command::{Args, Inquiry, is_name, main};
