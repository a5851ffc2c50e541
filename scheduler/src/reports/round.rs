//! One plugin's round of Report calls.

use std::rc::Rc;

use berth_abi::frame::{self, Tag};
use berth_abi::report::{GaugeRecord, MAX_OBJECTS, MAX_STATUS_BYTES, StatusRecord, SubjectRecord};
use berth_abi::{Cluster, Hook, OwnedKind, PodId, Value};

use super::gauges::Gauges;
use super::patch;
use super::status_writes::StatusWrites;
use crate::action::ObjectRef;
use crate::clock::Millis;
use crate::configuration::PluginIndex;
use crate::framework::{self, Cycle, Environment, Profile, report};

pub(super) fn uid_of(object: Value<'_>) -> &str {
    object.path("metadata.uid").as_str().unwrap_or_default()
}

fn document_of<'a>(object: &ObjectRef, cluster: Cluster<'a>) -> Option<Value<'a>> {
    let document = cluster.objects(object.kind.as_kind()).get(&object.namespace, &object.name)?.document();
    (uid_of(document) == object.uid).then_some(document)
}

pub(super) enum Progress {
    GoesOn,
    Ended,
    Failed,
}

pub(super) struct Round {
    profile: Rc<Profile>,
    plugin: PluginIndex,
    began_at: Millis,
    /// The records that every call gets.
    input: Vec<u8>,
    /// The objects that are yet to be asked about. `None` before the first call.
    objects: Option<Vec<ObjectRef>>,
    gauges: Gauges,
    /// When the plugin wants another round.
    again_at: Option<Millis>,
    /// The first rule that the plugin's records have broken.
    complaint: Option<&'static str>,
}

impl Round {
    /// One round for each plugin name. `waiting_jobs` are records.
    pub fn of_each_plugin(waiting_jobs: &[u8], env: &Environment) -> Vec<Self> {
        let mut rounds: Vec<Self> = Vec::new();
        for profile in env.profiles.current() {
            for enabled in profile.at(Hook::Report) {
                let known = rounds.iter().position(|round| round.plugin_name() == profile.plugin_name(enabled.plugin));
                let position = known.unwrap_or(rounds.len());
                if known.is_none() {
                    rounds.push(Self::new(profile, enabled.plugin, waiting_jobs, env.now()));
                }
                frame::put_record(&mut rounds[position].input, Tag::SchedulerName, &[profile.name().as_bytes()]);
            }
        }
        rounds
    }

    fn new(profile: &Rc<Profile>, plugin: PluginIndex, waiting_jobs: &[u8], now: Millis) -> Self {
        Self {
            profile: Rc::clone(profile),
            plugin,
            began_at: now,
            input: waiting_jobs.into(),
            objects: None,
            gauges: Gauges::default(),
            again_at: None,
            complaint: None,
        }
    }

    fn plugin_name(&self) -> &str {
        self.profile.plugin_name(self.plugin)
    }

    /// Makes one call.
    pub fn advance(&mut self, writes: &mut StatusWrites, env: &mut Environment) -> Progress {
        let batch = self.next_batch(env.cluster());
        let mut input = self.input.clone();
        for ObjectRef { kind: OwnedKind { api_version, kind, .. }, namespace, name, uid } in &batch {
            SubjectRecord { api_version, kind, namespace, name, was_reported: writes.is_tracked(uid) }.put(&mut input);
        }

        let mut cycle =
            Cycle::new(env.ids.next_cycle(), Rc::clone(&self.profile), PodId::default(), None, self.began_at);
        let output = framework::run(&mut cycle, env, |framework| report::report(framework, self.plugin, &input));
        let again_at = cycle.retry_after().map(|delay| env.now() + delay);
        self.again_at = self.again_at.into_iter().chain(again_at).min();
        framework::end_cycle(cycle, env);

        let Some(output) = output else { return Progress::Failed };
        for record in frame::records(&output).flatten() {
            let outcome = match record.tag {
                Some(Tag::ObjectStatus) => set_status(StatusRecord::decode(record), &batch, writes, env.cluster()),
                Some(Tag::Gauge) => self.set_gauge(GaugeRecord::decode(record)),
                _ => Ok(()),
            };
            self.complaint = self.complaint.or(outcome.err());
        }
        if self.objects.as_ref().is_some_and(Vec::is_empty) { Progress::Ended } else { Progress::GoesOn }
    }

    /// The first batch is empty.
    fn next_batch(&mut self, cluster: Cluster) -> Vec<ObjectRef> {
        if let Some(objects) = &mut self.objects {
            return objects.split_off(objects.len().saturating_sub(MAX_OBJECTS));
        }
        let objects = self.objects.insert(Vec::new());
        for kind in self.profile.kinds_written_by(self.plugin) {
            objects.extend(cluster.objects(kind.as_kind()).iter().map(|object| ObjectRef {
                kind: kind.clone(),
                namespace: object.namespace().into(),
                name: object.name().into(),
                uid: uid_of(object.document()).into(),
            }));
        }
        Vec::new()
    }

    fn set_gauge(&mut self, record: Option<GaugeRecord>) -> Result<(), &'static str> {
        self.gauges.set(self.profile.plugin_name(self.plugin), record.ok_or("its Gauge record is malformed")?)
    }

    /// Publishes the gauges, and tells when the plugin wants another round.
    pub fn finish(self, env: &Environment) -> Option<Millis> {
        let plugin = self.profile.plugin_name(self.plugin);
        if let Some(complaint) = self.complaint {
            tracing::warn!(plugin, "part of a report is dropped: {complaint}");
        }
        env.metrics.plugin_gauges.replace(plugin, self.gauges.into_series());
        self.again_at
    }
}

fn set_status(
    record: Option<StatusRecord>,
    batch: &[ObjectRef],
    writes: &mut StatusWrites,
    cluster: Cluster,
) -> Result<(), &'static str> {
    let record = record.filter(|record| record.json.len() <= MAX_STATUS_BYTES);
    let record = record.ok_or("its ObjectStatus record is malformed, or longer than 32 KiB")?;
    let object = batch.get(record.position as usize).ok_or("it set the status of an object that it was not given")?;
    let desired = serde_json::from_slice(record.json).map_err(|_| "a status is not a JSON mapping")?;
    if let Some(document) = document_of(object, cluster) {
        let patch = patch::between(&patch::to_json(document.get("status")), desired);
        writes.set(object.clone(), patch, record.is_urgent);
    }
    Ok(())
}
