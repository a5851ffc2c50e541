use std::sync::Arc;
use std::time::Duration;

use berth_abi::declaration::Declaration;
use berth_aot_cache::Cache;
use berth_module::{Abi, Module, Tier};
use parking_lot::Mutex;

use crate::fault::Fault;
use crate::pool::{Lease, Pool, PoolUse};
use crate::protobuf_abi;
use crate::sandbox::Program;
use crate::settings::Settings;
use crate::wasi::WasiImports;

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
        let module = Arc::new(module);
        let settings = Arc::new(settings);
        match module.abi() {
            Abi::Berth => drop(WasiImports::new(&module)?),
            Abi::Protobuf => protobuf_abi::check_imports(&module)?,
        }
        let program = match cache.and_then(|cache| compiled(&module, &settings, cache)) {
            Some(program) => program,
            None => Program::interpreted(&module)?,
        };
        let declaration = match module.abi() {
            Abi::Berth => module.declaration().clone(),
            Abi::Protobuf => protobuf_abi::declaration(&program, &module, &settings)?,
        };
        let pool = Pool::new(Arc::new(program), module.clone(), settings.clone())?;
        let declaration = pool.lease()?.interests()?.narrow(declaration);
        Ok(Self { module, settings, declaration, pool: Mutex::new(pool) })
    }

    /// Serves later cycles compiled, if `cache` now has the artifact. Tells whether the plugin switched.
    pub fn switch_to_compiled(&self, cache: &Cache) -> Result<bool, Fault> {
        let Some(program) = compiled(&self.module, &self.settings, cache) else { return Ok(false) };
        let pool = Pool::new(Arc::new(program), self.module.clone(), self.settings.clone())?;
        let interpreted = std::mem::replace(&mut *self.pool.lock(), pool);
        // Freeing the old instances takes a while, so that is done outside the lock.
        drop(interpreted);
        Ok(true)
    }

    /// While this is set, the interpreter's slowness does not count against the timeout.
    pub(crate) fn set_being_compiled(&self, is_being_compiled: bool) {
        self.pool.lock().set_being_compiled(is_being_compiled);
    }

    /// The same plugin in its current tier, with instances of its own. What those keep then serves another snapshot.
    pub fn with_own_instances(&self) -> Result<Self, Fault> {
        let pool = self.pool.lock().clone();
        Ok(Self {
            module: Arc::clone(&self.module),
            settings: Arc::clone(&self.settings),
            declaration: self.declaration.clone(),
            pool: Mutex::new(pool.twin()?),
        })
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

    /// With its config: the plugin's hooks, the kinds that it reads, and the cluster events that requeue its pods.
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
    let artifact = cache.best(module.digest())?;
    match Program::compiled(&artifact) {
        Ok(program) => Some(program),
        Err(error) => {
            tracing::warn!(plugin = settings.name, %error, "its artifact is not used");
            None
        }
    }
}
