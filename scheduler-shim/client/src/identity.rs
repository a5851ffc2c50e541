//! This machine's name and time, as they are written in a Lease or an event.

pub fn hostname() -> String {
    rustix::system::uname().nodename().to_string_lossy().into()
}

/// The namespace of the pod that this process runs in, if it runs in one.
pub fn own_namespace() -> Option<String> {
    let namespace = std::fs::read_to_string("/var/run/secrets/kubernetes.io/serviceaccount/namespace").ok()?;
    Some(namespace.trim().into())
}

/// Now, in whole seconds, as `Time` demands.
pub fn time() -> String {
    format!("{:.0}", jiff::Timestamp::now())
}

/// Now, with microseconds, as `MicroTime` demands.
pub fn micro_time() -> String {
    format!("{:.6}", jiff::Timestamp::now())
}
