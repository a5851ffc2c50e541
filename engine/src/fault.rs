use std::time::Duration;

/// Why a call gave no reply. The instance that the call ran in is not used again.
#[derive(Clone, Debug, PartialEq, thiserror::Error)]
pub enum Fault {
    #[error("it ran past its timeout of {0:?}")]
    Timeout(Duration),
    #[error("it needed more than its memoryLimit of {} MiB", .0.div_ceil(1 << 20))]
    OutOfMemory(usize),
    /// The guest's own last words.
    #[error("{0}")]
    Panic(String),
    #[error("it trapped: {0}")]
    Trap(String),
    #[error("it exited with status {0}")]
    Exit(i32),
    #[error("it refused its guestConfig: {0}")]
    Config(String),
    /// The guest broke a rule of its ABI.
    #[error("{0}")]
    Protocol(String),
    #[error("its instance was lost to a failure in another cycle")]
    Lost,
    /// The host could not provide what the guest needs, such as memory. The plugin is not to blame.
    #[error("Berth could not run its sandbox: {0}")]
    Sandbox(String),
}

impl Fault {
    pub(crate) fn sandbox(error: impl std::fmt::Display) -> Self {
        Self::Sandbox(error.to_string())
    }

    /// Names the step of the sandbox that failed, since a system's error alone does not.
    pub(crate) fn in_step<E: std::fmt::Display>(step: &str) -> impl Fn(E) -> Self {
        move |error| Self::Sandbox(format!("{step}: {error}"))
    }

    /// What the other cycles that shared the instance are told.
    pub(crate) fn for_other_cycles(&self) -> Self {
        match self {
            Self::Sandbox(_) => self.clone(),
            _ => Self::Lost,
        }
    }
}
