//! A WebAssembly plugin, started.

use std::sync::Arc;

use berth_engine::Compilation;

use crate::config::OnFailure;

pub struct Guest {
    pub plugin: Arc<berth_engine::Plugin>,
    pub on_failure: OnFailure,
    pub(super) compilation: Option<Arc<Compilation>>,
}
