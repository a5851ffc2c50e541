use std::sync::Arc;
use std::time::Duration;

use berth_abi::declaration::Declaration;
use berth_aot_cache::Cache;
use berth_module::{Abi, Module, Tier};
use parking_lot::Mutex;

use crate::pool::{Lease, Pool, PoolUse};
use crate::sandbox::Program;
use crate::{Fault, protobuf_abi};

/// How to run one plugin.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct Settings {
    /// For the log.
    pub name: String,
    /// `guestConfig`.
    pub config: String,
    /// For one hook over all its nodes. By default 1 s, or 10 s for a guest of the peer's ABI.
    pub timeout: Option<Duration>,
    /// The guest's own memory, in bytes; 128 MiB by default.
    pub memory_limit: usize,
    /// The peer's `logSeverity`.
    pub log_severity: i32,
    /// The peer's WASI arguments.
    pub args: Vec<String>,
}

impl Settings {
    pub fn new(name: &str) -> Self {
        Self {
            name: name.into(),
            config: String::new(),
            timeout: None,
            memory_limit: 128 << 20,
            log_severity: 0,
            args: Vec::new(),
        }
    }

    pub(crate) fn timeout_for(&self, abi: Abi) -> Duration {
        let default = Duration::from_secs(if abi == Abi::Protobuf { 10 } else { 1 });
        self.timeout.unwrap_or(default).min(Duration::from_secs(3600))
    }
}

/// A loaded plugin.
pub struct Plugin {
    module: Arc<Module>,
    settings: Arc<Settings>,
    declaration: Declaration,
    pool: Mutex<Arc<Pool>>,
}

impl Plugin {
    /// Starts the plugin, compiled if `cache` has its artifact and otherwise interpreted.
    pub fn load(module: Module, settings: Settings, cache: Option<&Cache>) -> Result<Self, Fault> {
        let (module, settings) = (Arc::new(module), Arc::new(settings));
        if module.abi() == Abi::Protobuf {
            protobuf_abi::check_imports(&module)?;
        }
        let program = cache.and_then(|cache| compiled(&module, &settings, cache));
        let program = program.map_or_else(|| Program::interpreted(&module), Ok)?;
        let declaration = match module.abi() {
            Abi::Berth => module.declaration().clone(),
            Abi::Protobuf => protobuf_abi::declaration(&program, &module, &settings)?,
        };
        let pool = Mutex::new(Pool::new(program, module.clone(), settings.clone())?);
        Ok(Self { module, settings, declaration, pool })
    }

    /// Serves later cycles compiled, if `cache` now has the artifact. Tells whether it had.
    pub fn switch_to_compiled(&self, cache: &Cache) -> Result<bool, Fault> {
        let Some(program) = compiled(&self.module, &self.settings, cache) else { return Ok(false) };
        let pool = Pool::new(program, self.module.clone(), self.settings.clone())?;
        let _old = std::mem::replace(&mut *self.pool.lock(), pool);
        Ok(true)
    }

    /// An instance for one cycle, started now if none is idle.
    pub fn lease(&self) -> Result<Lease, Fault> {
        let pool = self.pool.lock().clone();
        pool.lease()
    }

    pub fn module(&self) -> &Module {
        &self.module
    }

    pub fn settings(&self) -> &Settings {
        &self.settings
    }

    /// How long one call may take.
    pub fn timeout(&self) -> Duration {
        self.settings.timeout_for(self.module.abi())
    }

    /// What it implements, reads and is woken by.
    pub fn declaration(&self) -> &Declaration {
        &self.declaration
    }

    /// The tier of the next cycle.
    pub fn tier(&self) -> Tier {
        self.pool.lock().tier()
    }

    pub fn pool_use(&self) -> PoolUse {
        self.pool.lock().usage()
    }
}

/// An artifact that will not load is a miss.
fn compiled(module: &Module, settings: &Settings, cache: &Cache) -> Option<Program> {
    let program = Program::compiled(&cache.best(module.digest())?);
    program.inspect_err(|error| tracing::warn!(plugin = settings.name, %error, "its artifact is not used")).ok()
}
