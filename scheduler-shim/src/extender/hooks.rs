//! The plugins and hooks that an extender cannot run.

use anyhow::{bail, ensure};
use berth_abi::{Hook, InExtender};
use berth_module::Abi;

use crate::plugins::{Guest, Loaded};

/// How many hooks a guest of the protobuf ABI has if its SDK exports them all, used or not.
const EVERY_PROTOBUF_HOOK: usize = 13;

pub fn check(loaded: &Loaded) -> anyhow::Result<()> {
    if let Some(guest) = loaded.guests().find(|guest| guest.plugin.declaration().counts_pods) {
        let name = guest.name();
        bail!(
            "plugin {name} counts a node's pods, and an extender learns of bindings too late for that; use `scheduler-shim run`"
        );
    }
    for &hook in Hook::ALL.iter().filter(|hook| hook.spec().in_extender != InExtender::Accepted) {
        for enabled in loaded.guests_at(hook) {
            let name = enabled.guest.name();
            ensure!(
                hook.spec().in_extender != InExtender::Refused || exports_every_hook(enabled.guest),
                "plugin {name} has a {hook} hook, which an extender is never called for; use `scheduler-shim run`"
            );
            tracing::warn!(plugin = name, "an extender never runs its {hook} hook; `scheduler-shim run` does");
        }
    }
    Ok(())
}

fn exports_every_hook(guest: &Guest) -> bool {
    let plugin = &guest.plugin;
    plugin.module().abi() == Abi::Protobuf && plugin.declaration().hooks.iter().count() >= EVERY_PROTOBUF_HOOK
}
