//! The extension points from Reserve to PostBind.

use berth_abi::frame::{self, Tag};
use berth_abi::{Code, Hook};

use super::context::Framework;
use super::cycle::PodEdits;
use super::health::PodShape;
use super::status::Status;
use crate::action::Write;
use crate::clock::Millis;
use crate::configuration::PluginIndex;

pub(super) const MAX_PERMIT_WAIT: Millis = 15 * 60 * 1000;

/// A Permit plugin's wish that the pod wait.
#[derive(Clone, Copy)]
pub(crate) struct Hold {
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

impl Framework<'_> {
    pub(crate) fn reserve(&mut self, node: &str) -> Result<(), Status> {
        frame::put_record(&mut self.cycle.input, Tag::NodeName, &[node.as_bytes()]);
        self.call_all(Hook::Reserve)?;
        self.share_instances();
        Ok(())
    }

    /// Other cycles may run before this one goes on.
    pub(crate) fn share_instances(&mut self) {
        for plugin in self.profile.plugins().iter().filter_map(|plugin| plugin.sandboxed()) {
            plugin.borrow_mut().share_instance(self.cycle.id);
        }
    }

    /// Gives the holds on the pod.
    pub(crate) fn permit(&mut self) -> Result<Vec<Hold>, Status> {
        let holds = self.extension_point(Hook::Permit, Self::run_permits);
        self.share_instances();
        if holds.is_ok() {
            self.record_placement();
        }
        holds
    }

    fn record_placement(&self) {
        let mut shape = None;
        for (plugin, state) in self.profile.plugins().iter().zip(&self.cycle.plugins) {
            if plugin.sandbox.is_some() && !state.is_ignored {
                let shape = *shape.get_or_insert_with(|| PodShape::of(self.pod()));
                plugin.health.borrow_mut().record_placement(shape);
            }
        }
    }

    fn run_permits(&mut self) -> Result<Vec<Hold>, Status> {
        let mut holds = Vec::new();
        for enabled in self.profile.at(Hook::Permit) {
            if self.call(enabled.plugin, Hook::Permit, &[])? == Code::Wait {
                let timeout = self.runtime.reply.values[0].clamp(0, MAX_PERMIT_WAIT);
                holds.push(Hold { plugin: enabled.plugin, timeout });
            }
        }
        Ok(holds)
    }

    /// Runs the PreBind plugins from position `first` on.
    pub(crate) fn pre_bind(&mut self, first: usize) -> Result<PreBindOutcome, Status> {
        self.extension_point(Hook::PreBind, |framework| {
            for (position, enabled) in framework.profile.at(Hook::PreBind).iter().enumerate().skip(first) {
                if framework.call(enabled.plugin, Hook::PreBind, &[])? == Code::Wait {
                    return Ok(PreBindOutcome::Waiting { position });
                }
            }
            Ok(PreBindOutcome::Done)
        })
    }

    /// What the PreBind plugin at this position waits for, from its latest note.
    pub(crate) fn writes_of(&self, position: usize) -> Vec<Write> {
        let author = self.profile.plugin_name(self.profile.at(Hook::PreBind)[position].plugin);
        let notes = frame::records(&self.cycle.input).flatten().filter(|record| record.tag == Some(Tag::Note));
        let latest = notes.filter(|note| note.fields[0] == b"writes" && note.fields[2] == author.as_bytes()).last();
        latest.and_then(|note| serde_json::from_slice(note.fields[1]).ok()).unwrap_or_default()
    }

    /// Runs the Bind plugins until one wants the pod bound.
    pub(crate) fn bind(&mut self) -> Result<PodEdits, Status> {
        let is_taken = self.extension_point(Hook::Bind, |framework| {
            for enabled in framework.profile.at(Hook::Bind) {
                if framework.call(enabled.plugin, Hook::Bind, &[])? == Code::Success {
                    return Ok(true);
                }
            }
            Ok(false)
        })?;
        if !is_taken {
            return Err(Status::of_berth(Code::Error, "no Bind plugin took the pod; enable DefaultBinder"));
        }
        Ok(std::mem::take(&mut self.cycle.edits))
    }

    pub(crate) fn post_bind(&mut self) {
        let plugins = self.profile.at(Hook::PostBind).iter().map(|enabled| enabled.plugin);
        self.notify(Hook::PostBind, plugins);
    }

    /// A plugin that was ignored may have reserved something before, so it is called too.
    pub(crate) fn unreserve(&mut self) {
        let plugins = self.profile.at(Hook::Unreserve).iter().rev().map(|enabled| enabled.plugin);
        for plugin in plugins.clone() {
            self.cycle.plugins[plugin].is_ignored = false;
        }
        self.notify(Hook::Unreserve, plugins);
    }

    /// Calls hooks whose failure is logged and changes nothing.
    fn notify(&mut self, hook: Hook, plugins: impl Iterator<Item = PluginIndex>) {
        let _ = self.extension_point(hook, |framework| {
            for index in plugins {
                let plugin = &framework.profile.plugins()[index];
                if plugin.has_lost(framework.cycle.id) {
                    plugin.release_instance(framework.cycle.id);
                }
                let _ = framework.call(index, hook, &[]);
            }
            Ok(())
        });
    }
}
