//! The program as a plugin of kubectl, which it is when it runs under the name `kubectl-berth`.

mod command;
mod jobs;
mod queues;

pub use self::command::{Cli, NAME};
