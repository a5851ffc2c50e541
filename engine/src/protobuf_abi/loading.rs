//! What is checked and learnt once, when a plugin is loaded.

use std::sync::Arc;

use berth_abi::declaration::Declaration;
use berth_abi::frame::{self, Tag};
use berth_module::{Abi, Module};

use super::host::{Inputs, Process};
use super::imports::Outcome;
use super::session::Session;
use super::{events, imports};
use crate::fault::Fault;
use crate::sandbox::{Program, Sandbox};
use crate::settings::Settings;

const MAX_START_UP_LINES: usize = 32;

pub(crate) fn check_imports(module: &Module) -> Result<(), Fault> {
    imports::resolve(module.imports())?;
    Ok(())
}

/// Asks a throwaway instance which cluster events requeue its pods. Every instance starts alike, so
/// only this instance's start-up is logged.
pub(crate) fn declaration(program: &Program, module: &Module, settings: &Arc<Settings>) -> Result<Declaration, Fault> {
    let mut sandbox = Sandbox::new(program, module, settings.memory_limit, settings.timeout_for(Abi::Protobuf))?;
    let mut process = Process::new(module, settings.clone())?;
    let deadline = settings.start_deadline(Abi::Protobuf);
    let mut session = Session::new(&mut sandbox, &mut process, Inputs::default(), deadline);
    let enqueued = session.start(module).and_then(|()| session.run("enqueue"));
    // What the guest logged may say why it failed.
    log_start_up(&settings.name, session.context().output().records());
    enqueued?;

    let mut declaration = module.declaration().clone();
    events::declare(session.context().outcome(Outcome::ClusterEvents), &mut declaration);
    Ok(declaration)
}

fn log_start_up(plugin: &str, records: &[u8]) {
    let mut lines = frame::records(records).flatten().filter(|record| record.tag == Some(Tag::Log));
    for line in lines.by_ref().take(MAX_START_UP_LINES) {
        let text = String::from_utf8_lossy(line.fields[1]);
        match line.fields[0] {
            b"error" => tracing::error!(plugin, ?text, "logged at start-up"),
            b"warn" => tracing::warn!(plugin, ?text, "logged at start-up"),
            _ => tracing::info!(plugin, ?text, "logged at start-up"),
        }
    }
    if lines.next().is_some() {
        tracing::warn!(plugin, "the rest of what it logged at start-up is dropped");
    }
}
