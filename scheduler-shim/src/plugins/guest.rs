//! A WebAssembly plugin, started.

use std::sync::Arc;

use berth_engine::Compilation;

use crate::config::OnFailure;

pub struct Guest {
    pub plugin: Arc<berth_engine::Plugin>,
    pub on_failure: OnFailure,
    pub(super) compilation: Option<Arc<Compilation>>,
}

impl Guest {
    /// The plugin's name in the config.
    pub fn name(&self) -> &str {
        &self.plugin.settings().name
    }

    /// The module's SHA-256, in hex.
    pub fn digest(&self) -> &str {
        self.plugin.module().digest()
    }
}
