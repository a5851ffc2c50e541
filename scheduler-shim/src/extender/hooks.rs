//! The hooks that an extender cannot run.

use anyhow::ensure;
use berth_abi::Hook;
use berth_module::Abi;

use crate::plugins::{Guest, Loaded};

/// A plugin with one of these hooks cannot work without being told which node was chosen.
const REFUSED: [Hook; 4] = [Hook::Reserve, Hook::Permit, Hook::FormGroup, Hook::ChooseVictims];
const SKIPPED: [Hook; 7] = [
    Hook::QueueSort,
    Hook::PostFilter,
    Hook::PreBind,
    Hook::Bind,
    Hook::PostBind,
    Hook::ChooseDevices,
    Hook::QueueShare,
];
/// How many hooks a guest of the protobuf ABI has if its SDK exports them all, used or not.
const EVERY_PROTOBUF_HOOK: usize = 13;

pub fn check(loaded: &Loaded) -> anyhow::Result<()> {
    for hook in REFUSED.into_iter().chain(SKIPPED) {
        for enabled in loaded.guests_at(hook) {
            let name = enabled.guest.name();
            ensure!(
                !REFUSED.contains(&hook) || exports_every_hook(enabled.guest),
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
