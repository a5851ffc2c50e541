//! The two things that decide how a module is rewritten and run.

/// How a guest is called.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Abi {
    /// Berth's own, over the mapped snapshot.
    Berth,
    /// That of kube-scheduler-wasm-extension.
    Protobuf,
}

/// How a plugin runs.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Tier {
    Interpreted,
    Compiled,
}

impl Tier {
    pub fn name(self) -> &'static str {
        match self {
            Self::Interpreted => "interpreted",
            Self::Compiled => "compiled",
        }
    }
}
