//! This machine's name and time, as they are written in a Lease or an event.

pub fn hostname() -> String {
    rustix::system::uname().nodename().to_string_lossy().into()
}

/// Now, in whole seconds, as `Time` demands.
pub fn time() -> String {
    format!("{:.0}", jiff::Timestamp::now())
}

/// Now, with microseconds, as `MicroTime` demands.
pub fn micro_time() -> String {
    format!("{:.6}", jiff::Timestamp::now())
}
