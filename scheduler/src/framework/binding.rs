//! The extension points from Reserve to PostBind.

use berth_abi::frame::{self, MAX_PERMIT_WAIT, Tag};
use berth_abi::{Code, Hook};

use super::cycle::{Cycle, PodEdits};
use super::device_choice::reserve_devices;
use super::health::PodShape;
use super::runner::Framework;
use super::status::Status;
use crate::action::Write;
use crate::clock::Millis;
use crate::configuration::PluginIndex;

/// A Permit plugin's wish that the pod wait.
#[derive(Clone, Copy)]
pub(crate) struct PermitWait {
    pub plugin: PluginIndex,
    pub timeout: Millis,
}

pub(crate) enum PreBindOutcome {
    Done,
    /// The PreBind plugin at this position waits for its writes to take effect.
    Waiting {
        position: usize,
    },
}

/// Runs the Reserve plugins until one objects.
pub(crate) fn reserve(framework: &mut Framework, node: &str) -> Result<(), Status> {
    frame::put_record(framework.cycle_mut().input_mut(), Tag::NodeName, &[node.as_bytes()]);
    framework.extension_point(Hook::Reserve, |framework| {
        for enabled in framework.profile().at(Hook::Reserve) {
            if framework.profile().device_allocator() == Some(enabled.plugin) {
                reserve_devices(framework)?;
            } else {
                framework.call(enabled.plugin, Hook::Reserve, &[])?;
            }
        }
        Ok(())
    })?;
    framework.cycle().share_instances();
    Ok(())
}

/// Runs the Permit plugins, and gives the waits that they ask for.
pub(crate) fn permit(framework: &mut Framework) -> Result<Vec<PermitWait>, Status> {
    let waits = framework.extension_point(Hook::Permit, run_permits);
    framework.cycle().share_instances();
    if waits.is_ok() {
        record_placement(framework);
    }
    waits
}

fn run_permits(framework: &mut Framework) -> Result<Vec<PermitWait>, Status> {
    let mut waits = Vec::new();
    for enabled in framework.profile().at(Hook::Permit) {
        if framework.call(enabled.plugin, Hook::Permit, &[])? == Code::Wait {
            let timeout = framework.reply().values[0].clamp(0, MAX_PERMIT_WAIT);
            waits.push(PermitWait { plugin: enabled.plugin, timeout });
        }
    }
    Ok(waits)
}

/// Notes that the sandboxed plugins have seen a pod of this shape through.
fn record_placement(framework: &Framework) {
    let mut shape = None;
    for (index, plugin) in framework.profile().plugins().iter().enumerate() {
        if plugin.sandbox().is_some() && !framework.cycle().plugin(index).is_ignored {
            let shape = *shape.get_or_insert_with(|| PodShape::of(framework.pod()));
            plugin.health().record_placement(shape);
        }
    }
}

/// Runs the PreBind plugins from position `first` on.
pub(crate) fn pre_bind(framework: &mut Framework, first: usize) -> Result<PreBindOutcome, Status> {
    framework.extension_point(Hook::PreBind, |framework| {
        for (position, enabled) in framework.profile().at(Hook::PreBind).iter().enumerate().skip(first) {
            if framework.call(enabled.plugin, Hook::PreBind, &[])? == Code::Wait {
                return Ok(PreBindOutcome::Waiting { position });
            }
        }
        Ok(PreBindOutcome::Done)
    })
}

/// Runs PreBind past the plugins that wait, and gathers the writes that they wait for.
pub(crate) fn pre_bind_without_waiting(
    framework: &mut Framework,
    writes: &mut Vec<Write>,
) -> Result<PreBindOutcome, Status> {
    let mut first = 0;
    while let PreBindOutcome::Waiting { position } = pre_bind(framework, first)? {
        writes.extend(awaited_writes(framework.cycle(), position));
        first = position + 1;
    }
    Ok(PreBindOutcome::Done)
}

/// The writes that the PreBind plugin at this position waits for, from its latest note.
pub(crate) fn awaited_writes(cycle: &Cycle, position: usize) -> Vec<Write> {
    let author = cycle.profile().plugin_name(cycle.profile().at(Hook::PreBind)[position].plugin);
    let notes = frame::records(cycle.input()).flatten().filter(|record| record.tag == Some(Tag::Note));
    let latest = notes.filter(|note| note.fields[0] == b"writes" && note.fields[2] == author.as_bytes()).last();
    latest.and_then(|note| serde_json::from_slice(note.fields[1]).ok()).unwrap_or_default()
}

/// Runs the Bind plugins until one wants the pod bound.
pub(crate) fn bind(framework: &mut Framework) -> Result<PodEdits, Status> {
    let is_taken = framework.extension_point(Hook::Bind, |framework| {
        for enabled in framework.profile().at(Hook::Bind) {
            if framework.call(enabled.plugin, Hook::Bind, &[])? == Code::Success {
                return Ok(true);
            }
        }
        Ok(false)
    })?;
    if !is_taken {
        return Err(Status::of_berth(Code::Error, "no Bind plugin took the pod; enable DefaultBinder"));
    }
    Ok(std::mem::take(&mut framework.wishes_mut().edits))
}

pub(crate) fn post_bind(framework: &mut Framework) {
    let plugins = framework.profile().at(Hook::PostBind).iter().map(|enabled| enabled.plugin);
    notify(framework, Hook::PostBind, plugins);
}

/// A plugin that was ignored may have reserved something before, so it is called too.
pub(crate) fn unreserve(framework: &mut Framework) {
    let plugins = framework.profile().at(Hook::Unreserve).iter().rev().map(|enabled| enabled.plugin);
    for plugin in plugins.clone() {
        framework.cycle_mut().plugin_mut(plugin).is_ignored = false;
    }
    notify(framework, Hook::Unreserve, plugins);
}

/// Takes back what PreBind has written to the claims of a pod that is known to have no node.
pub(crate) fn undo_claim_writes(framework: &mut Framework) {
    if let Some(mut devices) = framework.dynamic_resources() {
        devices.undo_writes();
    }
}

/// Calls hooks whose failure is logged and changes nothing.
fn notify(framework: &mut Framework, hook: Hook, plugins: impl Iterator<Item = PluginIndex>) {
    let cycle = framework.cycle().id();
    let _ = framework.extension_point(hook, |framework| {
        for index in plugins {
            let plugin = framework.profile().plugin(index);
            if plugin.has_lost(cycle) {
                plugin.release_instance(cycle);
            }
            let _ = framework.call(index, hook, &[]);
        }
        Ok(())
    });
}
