//! `simulate`: the flags and the wiring of `berth_simulator`.

mod command;
mod files;
mod format;
mod live;
mod progress;

pub use berth_simulator::print::{nodes_table, table};

pub use self::command::{Args, main};
pub use self::files::{exit_error, read_files};
pub use self::format::Format;
