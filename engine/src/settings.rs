use std::time::{Duration, Instant};

use berth_module::Abi;

const MAX_TIMEOUT: Duration = Duration::from_secs(3600);
/// Starting a language's runtime may take longer than any hook should.
const MIN_START_TIMEOUT: Duration = Duration::from_secs(2);

/// While its compiled code is on the way, an interpreted plugin gets so many times its timeout.
const INTERPRETER_SLOWDOWN: u32 = 20;

/// How to run one plugin.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct Settings {
    /// The plugin's name, for the log.
    pub name: String,
    /// `guestConfig`.
    pub config: String,
    /// The timeout of one hook over all its nodes. By default 1 s, or 10 s for a guest of the protobuf ABI.
    pub timeout: Option<Duration>,
    /// The most that is added to the timeout while the plugin is being compiled.
    pub most_extra_time: Duration,
    /// The guest's own memory, in bytes; 128 MiB by default.
    pub memory_limit: usize,
    /// `logSeverity`, for a guest of the protobuf ABI.
    pub log_severity: i32,
    /// WASI arguments, for a guest of the protobuf ABI.
    pub args: Vec<String>,
}

impl Settings {
    pub fn new(name: &str) -> Self {
        Self {
            name: name.into(),
            config: String::new(),
            timeout: None,
            most_extra_time: Duration::MAX,
            memory_limit: 128 << 20,
            log_severity: 0,
            args: Vec::new(),
        }
    }

    pub(crate) fn timeout_for(&self, abi: Abi) -> Duration {
        let default = match abi {
            Abi::Berth => Duration::from_secs(1),
            Abi::Protobuf => Duration::from_secs(10),
        };
        self.timeout.unwrap_or(default).min(MAX_TIMEOUT)
    }

    pub(crate) fn timeout_while_compiling(&self, abi: Abi) -> Duration {
        let timeout = self.timeout_for(abi);
        (timeout * INTERPRETER_SLOWDOWN).min(timeout.saturating_add(self.most_extra_time))
    }

    /// The deadline of an instance that starts now.
    pub(crate) fn start_deadline(&self, abi: Abi) -> Instant {
        Instant::now() + self.timeout_for(abi).max(MIN_START_TIMEOUT)
    }
}
