//! Acting on the records in a plugin's reply.

use berth_abi::Hook;
use berth_abi::frame::{self, Call, Tag};

use super::context::Framework;
use super::cycle::Nomination;
use super::effects::{PluginRequest, Request};
use super::profile::ProfilePlugin;
use super::reply::{protocol_fault, rejection_text};
use crate::clock::Millis;
use crate::configuration::PluginIndex;
use crate::plugin::{Cause, Fault};
use crate::text::printable;

const MAX_EVENTS: u32 = 16;
const MAX_KEPT_BYTES: usize = 256 << 10;
/// What a note, label or annotation costs beyond its text.
const RECORD_OVERHEAD: usize = 32;

/// A record whose tag this release knows.
#[derive(Clone, Copy)]
struct Record<'a> {
    tag: Tag,
    fields: [&'a [u8]; 3],
}

impl<'a> Record<'a> {
    fn text(self, field: usize) -> Result<&'a str, Fault> {
        str::from_utf8(self.fields[field]).map_err(|_| protocol_fault(format!("its {} record is not UTF-8", self.tag)))
    }

    fn printable(self, field: usize, limit: usize) -> String {
        printable(&String::from_utf8_lossy(self.fields[field]), limit)
    }
}

impl Framework<'_> {
    pub(super) fn apply_records(&mut self, plugin: PluginIndex, call: &Call) -> Result<(), Fault> {
        if self.runtime.reply.output.is_empty() {
            return Ok(());
        }
        let output = std::mem::take(&mut self.runtime.reply.output);
        let outcome = self.apply_each(plugin, call, &output);
        self.runtime.reply.output = output;
        outcome
    }

    fn apply_each(&mut self, index: PluginIndex, call: &Call, output: &[u8]) -> Result<(), Fault> {
        let plugin = &self.profile.plugins()[index];
        let is_dry_run = call.cycle != self.cycle.id;
        for record in frame::records(output) {
            let record = record.map_err(|_| protocol_fault("its records are cut short"))?;
            let Some(tag) = record.tag else { continue };
            let record = Record { tag, fields: record.fields };
            if tag == Tag::Log {
                self.log(plugin, record);
            } else if !is_dry_run {
                self.apply_to_cycle(plugin, call.hook, record)?;
                if !self.cycle.is_dry {
                    self.apply_beyond_cycle(index, call.hook, record)?;
                }
            }
        }
        Ok(())
    }

    fn log(&self, plugin: &ProfilePlugin, record: Record) {
        if !plugin.log_limit.borrow_mut().admit(self.now()) {
            return;
        }
        let plugin = &*plugin.name;
        let pod = self.pod_ref().to_string();
        let line = record.printable(1, 4096);
        match record.fields[0] {
            b"error" => tracing::error!(target: "plugin", plugin, pod, "{line}"),
            b"warn" => tracing::warn!(target: "plugin", plugin, pod, "{line}"),
            b"debug" => tracing::debug!(target: "plugin", plugin, pod, "{line}"),
            _ => tracing::info!(target: "plugin", plugin, pod, "{line}"),
        }
    }

    /// What only this cycle sees.
    fn apply_to_cycle(&mut self, plugin: &ProfilePlugin, hook: Hook, record: Record) -> Result<(), Fault> {
        let [key, value, _] = record.fields;
        if matches!(record.tag, Tag::Note | Tag::Label | Tag::Annotation) {
            self.cycle.kept_bytes += key.len() + value.len() + plugin.name.len() + RECORD_OVERHEAD;
            if self.cycle.kept_bytes > MAX_KEPT_BYTES {
                return Err(protocol_fault("a cycle's notes, labels and annotations are limited to 256 KiB"));
            }
        }
        match record.tag {
            Tag::Note => frame::put_record(&mut self.cycle.input, Tag::Note, &[key, value, plugin.name.as_bytes()]),
            Tag::NodeName if hook == Hook::PreFilter => self.cycle.named_nodes.push(record.text(0)?.into()),
            Tag::ConditionReason if hook == Hook::PreFilter => {
                let reason = record.text(0)?;
                if !(1..=64).contains(&reason.len()) || !reason.bytes().all(|byte| byte.is_ascii_alphanumeric()) {
                    return Err(protocol_fault("its reason for the condition is not one word of letters and digits"));
                }
                self.cycle.condition_reason = Some(reason.into());
            }
            Tag::RetryAfter => {
                let Ok(delay) = record.text(0)?.parse::<u128>() else {
                    return Err(protocol_fault("its RetryAfter record is not a number"));
                };
                let delay = Millis::from(u32::try_from(delay).unwrap_or(u32::MAX));
                self.cycle.retry_after = Some(self.cycle.retry_after.map_or(delay, |earlier| earlier.min(delay)));
            }
            _ => {}
        }
        Ok(())
    }

    /// What changes the store, the cluster or other pods' cycles.
    fn apply_beyond_cycle(&mut self, index: PluginIndex, hook: Hook, record: Record) -> Result<(), Fault> {
        let plugin = &self.profile.plugins()[index];
        match record.tag {
            Tag::StoreSet | Tag::StoreRemove => {
                let value = (record.tag == Tag::StoreSet).then_some(record.fields[1]);
                let written = self.cache.write_store(*plugin.store, record.text(0)?, value);
                written.map_err(|full| Fault::new(Cause::Store, full.to_string()))?;
            }
            Tag::Event => self.request_event(index, record),
            Tag::Allow => self.request(plugin, Request::Allow { uid: record.text(0)?.into() }),
            Tag::Activate => self.request(plugin, Request::Activate { uid: record.text(0)?.into() }),
            Tag::Reject => {
                let reason = rejection_text(Some(record.fields[1]), plugin);
                self.request(plugin, Request::Reject { uid: record.text(0)?.into(), reason });
            }
            Tag::Label => {
                self.cycle.edits.labels.insert(record.text(0)?.into(), record.text(1)?.into());
            }
            Tag::Annotation => {
                self.cycle.edits.annotations.insert(record.text(0)?.into(), record.text(1)?.into());
            }
            Tag::Nominate if hook == Hook::PostFilter => self.nominate(record.text(0)?)?,
            Tag::Evict if hook == Hook::PostFilter => self.add_victim(index, record.text(0)?)?,
            _ => {}
        }
        Ok(())
    }

    fn request(&mut self, plugin: &ProfilePlugin, request: Request) {
        self.effects.requests.push(PluginRequest { plugin: plugin.name.clone(), request });
    }

    fn request_event(&mut self, index: PluginIndex, record: Record) {
        let state = &mut self.cycle.plugins[index];
        if state.events >= MAX_EVENTS {
            return;
        }
        state.events += 1;
        let reason = record.printable(1, 128);
        let event = Request::Event {
            pod: self.cycle.pod,
            is_warning: record.fields[0] == b"Warning",
            reason: if reason.is_empty() { "Plugin".into() } else { reason },
            note: record.printable(2, 1024),
        };
        self.request(&self.profile.plugins()[index], event);
    }

    /// An empty name withdraws the pod's nomination.
    fn nominate(&mut self, name: &str) -> Result<(), Fault> {
        let node = (!name.is_empty()).then(|| name.to_owned());
        if node.is_some() && self.cluster().node(name).is_none() {
            return Err(protocol_fault("it nominated a node that does not exist"));
        }
        self.cycle.nomination = Some(Nomination { node, ..Nomination::default() });
        Ok(())
    }

    fn add_victim(&mut self, plugin: PluginIndex, uid: &str) -> Result<(), Fault> {
        let cluster = self.cache.cluster();
        let preemptor = cluster.pod_at(self.cycle.pod);
        let node = self.cycle.nomination.as_ref().and_then(|nomination| cluster.node(nomination.node.as_deref()?));
        let victim = node.and_then(|node| node.pods().find(|pod| pod.uid() == uid));
        let allowed = victim.filter(|victim| preemptor.may_preempt() && self.may_evict(plugin, *victim));
        let Some(victim) = allowed else {
            return Err(protocol_fault("it chose a victim that this pod may not preempt on that node"));
        };
        let nomination = self.cycle.nomination.get_or_insert_default();
        nomination.is_firm |= victim.priority() >= preemptor.priority();
        if !nomination.victims.contains(&victim.id()) {
            nomination.victims.push(victim.id());
        }
        Ok(())
    }
}
