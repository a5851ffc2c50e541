//! Acting on the records in a plugin's reply.

use berth_abi::Hook;
use berth_abi::frame::{self, Call, MAX_EVENTS, MAX_KEPT_BYTES, RECORD_OVERHEAD, Tag};

use super::cycle::{Cycle, DeviceLimit, Nomination};
use super::effects::{PluginRequest, Request};
use super::environment::Environment;
use super::profile_plugin::ProfilePlugin;
use super::reply::{protocol_fault, rejection_text};
use crate::clock::Millis;
use crate::configuration::PluginIndex;
use crate::plugin::{Cause, Fault};
use crate::text::printable;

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

/// Acts on one plugin's records.
pub(super) struct RecordReader<'a> {
    plugin: &'a ProfilePlugin,
    index: PluginIndex,
    cycle: &'a mut Cycle,
    env: &'a mut Environment,
}

impl<'a> RecordReader<'a> {
    pub fn new(plugin: &'a ProfilePlugin, index: PluginIndex, cycle: &'a mut Cycle, env: &'a mut Environment) -> Self {
        Self { plugin, index, cycle, env }
    }

    pub fn apply_reply_to(mut self, call: &Call) -> Result<(), Fault> {
        if self.env.reply.output.is_empty() {
            return Ok(());
        }
        let output = std::mem::take(&mut self.env.reply.output);
        let outcome = self.apply_each(call, &output);
        self.env.reply.output = output;
        outcome
    }

    fn apply_each(&mut self, call: &Call, output: &[u8]) -> Result<(), Fault> {
        let is_dry_run = call.cycle != self.cycle.id();
        for record in frame::records(output) {
            let record = record.map_err(|_| protocol_fault("its records are cut short"))?;
            let Some(tag) = record.tag else { continue };
            let record = Record { tag, fields: record.fields };
            if tag == Tag::Log {
                self.log(record);
            } else if !is_dry_run {
                self.apply_to_cycle(call.hook, record)?;
                if !self.cycle.is_dry() {
                    self.apply_beyond_cycle(call.hook, record)?;
                }
            }
        }
        Ok(())
    }

    fn log(&self, record: Record) {
        if !self.plugin.may_log(self.env.now()) {
            return;
        }
        let plugin: &str = self.plugin.name();
        let pod = self.env.cache.pod_ref(self.cycle.pod()).to_string();
        let line = record.printable(1, 4096);
        match record.fields[0] {
            b"error" => tracing::error!(target: "plugin", plugin, pod, "{line}"),
            b"warn" => tracing::warn!(target: "plugin", plugin, pod, "{line}"),
            b"debug" => tracing::debug!(target: "plugin", plugin, pod, "{line}"),
            _ => tracing::info!(target: "plugin", plugin, pod, "{line}"),
        }
    }

    /// Acts on a record that only this cycle sees.
    fn apply_to_cycle(&mut self, hook: Hook, record: Record) -> Result<(), Fault> {
        let [key, value, _] = record.fields;
        let author = self.plugin.name().as_bytes();
        if matches!(record.tag, Tag::Note | Tag::Label | Tag::Annotation) {
            let kept_bytes = self.cycle.count_kept(key.len() + value.len() + author.len() + RECORD_OVERHEAD);
            if kept_bytes > MAX_KEPT_BYTES {
                return Err(protocol_fault("a cycle's notes, labels and annotations are limited to 256 KiB"));
            }
        }
        let is_for_hook = hook.spec().records.contains(&record.tag);
        match record.tag {
            Tag::Note => frame::put_record(self.cycle.input_mut(), Tag::Note, &[key, value, author]),
            Tag::NodeName if is_for_hook => self.cycle.wishes_mut().named_nodes.push(record.text(0)?.into()),
            Tag::ConditionReason if is_for_hook => {
                let reason = record.text(0)?;
                if !(1..=64).contains(&reason.len()) || !reason.bytes().all(|byte| byte.is_ascii_alphanumeric()) {
                    return Err(protocol_fault("its reason for the condition is not one word of letters and digits"));
                }
                self.cycle.wishes_mut().condition_reason = Some(reason.into());
            }
            Tag::UseSavedRoom if is_for_hook && self.plugin.evicts_any_priority() => {
                self.cycle.wishes_mut().uses_saved_room = true;
            }
            Tag::ForgoGrant if is_for_hook && self.cycle.may_use_grant(self.index) => {
                self.cycle.wishes_mut().forgone_grants.push(self.index);
            }
            Tag::Blocker if is_for_hook => {
                let blocker = self.env.cache.pod_by_uid(record.text(0)?);
                self.cycle.wishes_mut().blockers.extend(blocker);
            }
            Tag::DeviceLimit if is_for_hook => self.limit_devices(record)?,
            Tag::RetryAfter => {
                let Ok(delay) = record.text(0)?.parse::<u128>() else {
                    return Err(protocol_fault("its RetryAfter record is not a number"));
                };
                self.cycle.ask_to_retry_after(Millis::from(u32::try_from(delay).unwrap_or(u32::MAX)));
            }
            _ => {}
        }
        Ok(())
    }

    fn limit_devices(&mut self, record: Record) -> Result<(), Fault> {
        let class = record.text(0)?;
        let most = record.fields[1].first_chunk();
        let most = most.ok_or_else(|| protocol_fault("its DeviceLimit record has no number"))?;
        let most = u32::from_le_bytes(*most) as usize;
        let is_preempting = self.cycle.scope().is_some_and(|scope| scope.is_preempting);
        if record.fields[2] == b"preempting" && !is_preempting {
            self.cycle.wishes_mut().preemption_limits.push(DeviceLimit { class: class.into(), most });
        } else {
            self.cycle.claims_mut().limit(class, most);
        }
        Ok(())
    }

    /// Acts on a record that changes the store, the cluster or other pods' cycles.
    fn apply_beyond_cycle(&mut self, hook: Hook, record: Record) -> Result<(), Fault> {
        let is_for_hook = hook.spec().records.contains(&record.tag);
        match record.tag {
            Tag::StoreSet | Tag::StoreRemove => {
                let value = (record.tag == Tag::StoreSet).then_some(record.fields[1]);
                let written = self.env.cache.write_store(self.plugin.store(), record.text(0)?, value);
                written.map_err(|full| Fault::new(Cause::Store, full.to_string()))?;
            }
            Tag::Event => self.request_event(record),
            Tag::Allow => self.request(Request::Allow { uid: record.text(0)?.into() }),
            Tag::Activate => self.request(Request::Activate { uid: record.text(0)?.into() }),
            Tag::Reject => {
                let reason = rejection_text(Some(record.fields[1]), self.plugin);
                self.request(Request::Reject { uid: record.text(0)?.into(), reason });
            }
            Tag::Label => {
                self.cycle.wishes_mut().edits.labels.insert(record.text(0)?.into(), record.text(1)?.into());
            }
            Tag::Annotation => {
                self.cycle.wishes_mut().edits.annotations.insert(record.text(0)?.into(), record.text(1)?.into());
            }
            Tag::Nominate if is_for_hook => self.nominate(record.text(0)?)?,
            Tag::Evict if is_for_hook => self.add_victim(record.text(0)?)?,
            _ => {}
        }
        Ok(())
    }

    fn request(&mut self, request: Request) {
        self.env.effects.requests.push(PluginRequest { plugin: self.plugin.name().clone(), request });
    }

    fn request_event(&mut self, record: Record) {
        let state = self.cycle.plugin_mut(self.index);
        if state.events >= MAX_EVENTS {
            return;
        }
        state.events += 1;
        let reason = record.printable(1, 128);
        self.request(Request::Event {
            pod: self.cycle.pod(),
            is_warning: record.fields[0] == b"Warning",
            reason: if reason.is_empty() { "Plugin".into() } else { reason },
            note: record.printable(2, 1024),
        });
    }

    /// An empty name withdraws the pod's nomination.
    fn nominate(&mut self, name: &str) -> Result<(), Fault> {
        let node = (!name.is_empty()).then(|| name.to_owned());
        if node.is_some() && !self.env.cluster().node(name).is_some_and(|node| self.env.cache.is_selected(node)) {
            return Err(protocol_fault("it nominated a node that does not exist"));
        }
        self.cycle.wishes_mut().nomination = Some(Nomination { node, ..Nomination::default() });
        Ok(())
    }

    fn add_victim(&mut self, uid: &str) -> Result<(), Fault> {
        let cluster = self.env.cluster();
        let preemptor = cluster.pod_at(self.cycle.pod());
        let nomination = &mut self.cycle.wishes_mut().nomination;
        let node = nomination.as_ref().and_then(|nomination| cluster.node(nomination.node.as_deref()?));
        let victim = node.and_then(|node| node.pods().find(|pod| pod.uid() == uid));
        let victim = victim.filter(|victim| !self.env.installation.is_own_replica(*victim));
        let allowed = victim.filter(|victim| preemptor.may_preempt() && self.plugin.may_evict(*victim, preemptor));
        let Some(victim) = allowed else {
            return Err(protocol_fault("it chose a victim that this pod may not preempt on that node"));
        };
        let nomination = nomination.get_or_insert_default();
        nomination.is_firm |= victim.priority() >= preemptor.priority();
        if !nomination.victims.contains(&victim.id()) {
            nomination.victims.push(victim.id());
        }
        Ok(())
    }
}
