//! One call of the plugin, made and answered as in a scheduler.

use berth_abi::frame::{self, Call, Reply, Tag};
use berth_abi::victim::SYSTEM_CRITICAL_PRIORITY;
use berth_abi::{Code, Hook, Hooks, NodeId, Pod, PodId};
use serde_json::Value as Json;

use super::pod_cycle::{Edit, PodCycle};
use super::reply::{check_size, checked_status, text};
use super::world::World;
use crate::plugin::Plugin;
use crate::runner::{Dispatch, Runner};
use crate::status::Status;

/// The plugin's name, and so the author of its notes, until a test [sets another](super::Harness::set_name).
pub const NOTE_AUTHOR: &str = "plugin";

/// The note with which the built-in VolumeBinding says what its PreBind waits for. The host reads no other
/// plugin's, so the note tells that plugin from one that would be sandboxed.
const BUILT_IN_NOTE: &str = "writes";

pub(super) struct Host {
    plugin: Box<dyn Dispatch>,
    hooks: Hooks,
    evicts_any_priority: bool,
    reads_pod_document: bool,
    name: String,
    world: World,
    now: i64,
    cycles: u64,
    requests: Vec<Request>,
}

/// What goes into a call, beyond what the cycle holds.
#[derive(Clone, Copy)]
pub(super) struct Question<'a> {
    pub hook: Hook,
    pub nodes: &'a [NodeId],
    /// For PostFilter, the code that rejected each node.
    pub rejections: &'a [i32],
    pub input: &'a [u8],
    /// The id of a dry run's copy of the state.
    pub dry_run: Option<u64>,
    pub other_pod: PodId,
}

impl<'a> Question<'a> {
    pub fn new(hook: Hook, nodes: &'a [NodeId]) -> Self {
        Self { hook, nodes, rejections: &[], input: &[], dry_run: None, other_pod: PodId::default() }
    }
}

pub(super) struct Answer {
    /// An Error if the host would refuse the reply.
    pub status: Status,
    pub reply: Reply,
}

impl Answer {
    /// `Ok` for Success, Skip and Wait.
    pub fn accepted(self) -> Result<Self, Status> {
        let code = self.status.code();
        if code == Code::Error || code.is_rejection() { Err(self.status) } else { Ok(self) }
    }
}

/// A record that the host would act on.
pub(super) struct Request {
    /// The pod in whose cycle the plugin made the request.
    pub pod: PodId,
    pub tag: Tag,
    pub fields: [String; 3],
}

impl Request {
    /// The record's name, and its fields up to the last that is not empty.
    pub fn words(&self) -> Vec<String> {
        let mut words = vec![self.tag.to_string()];
        words.extend(self.fields.clone());
        while words.last().is_some_and(String::is_empty) {
            words.pop();
        }
        words
    }
}

impl Host {
    pub fn new<P: Plugin>(config: &str) -> Result<Self, String> {
        Ok(Self {
            plugin: Box::new(Runner::<P>::new(config.as_bytes())?),
            hooks: P::HOOKS,
            evicts_any_priority: P::EVICTS_ANY_PRIORITY,
            reads_pod_document: P::READS_POD_DOCUMENT,
            name: NOTE_AUTHOR.into(),
            world: World::new([P::READS, P::OPTIONAL_READS].concat())?,
            now: 0,
            cycles: 0,
            requests: Vec::new(),
        })
    }

    pub fn world(&self) -> &World {
        &self.world
    }

    pub fn world_mut(&mut self) -> &mut World {
        &mut self.world
    }

    pub fn has(&self, hook: Hook) -> bool {
        self.hooks.contains(hook)
    }

    pub fn set_name(&mut self, name: &str) {
        self.name = name.into();
    }

    pub fn now(&self) -> i64 {
        self.now
    }

    pub fn set_time(&mut self, now: i64) {
        self.now = now;
    }

    pub fn requests(&self) -> &[Request] {
        &self.requests
    }

    pub fn take_requests(&mut self) -> Vec<Request> {
        std::mem::take(&mut self.requests)
    }

    pub fn may_evict(&self, preemptor: PodId, victim: Pod) -> bool {
        let is_lower = victim.priority() < self.world.pod(preemptor).priority();
        is_lower || (self.evicts_any_priority && victim.priority() < SYSTEM_CRITICAL_PRIORITY)
    }

    pub fn evicts_any_priority(&self) -> bool {
        self.evicts_any_priority
    }

    /// Applies a pod that the plugin will be asked about.
    pub fn add_pending(&mut self, manifest: &Json) -> PodId {
        self.world.apply(manifest);
        if self.reads_pod_document {
            self.world.keep_document(manifest);
        }
        self.world.pod_id(manifest)
    }

    pub fn next_cycle_id(&mut self) -> u64 {
        self.cycles += 1;
        self.cycles
    }

    pub fn begin_cycle(&mut self, pod: PodId) -> PodCycle {
        PodCycle::new(self.next_cycle_id(), pod)
    }

    pub fn end_cycle(&mut self, mut cycle: PodCycle) {
        self.ask_plainly(&mut cycle, Hook::Release);
    }

    /// Calls a hook that takes no nodes and no records.
    pub fn ask_plainly(&mut self, cycle: &mut PodCycle, hook: Hook) -> Answer {
        self.ask(cycle, Question::new(hook, &[]))
    }

    /// Calls one of the hooks from Reserve on.
    pub fn ask_on_node(&mut self, cycle: &mut PodCycle, hook: Hook, node: &str) -> Answer {
        let mut input = Vec::new();
        frame::put_record(&mut input, Tag::NodeName, &[node.as_bytes()]);
        self.ask(cycle, Question { input: &input, ..Question::new(hook, &[]) })
    }

    pub fn ask(&mut self, cycle: &mut PodCycle, question: Question) -> Answer {
        let reply = self.call(cycle, question);
        let status = self.judge(cycle, question, &reply).unwrap_or_else(Status::error);
        Answer { status, reply }
    }

    fn call(&mut self, cycle: &PodCycle, question: Question) -> Reply {
        // A pod's claims are read after it has left the queue.
        let is_queued = matches!(question.hook, Hook::PreEnqueue | Hook::QueueSort | Hook::QueueShare);
        let device_requests = if is_queued { &[] } else { self.world.device_requests() };
        let input = [device_requests, cycle.notes(), question.input].concat();
        let call = Call {
            source_cycle: cycle.id(),
            now: self.now,
            queued_at: self.now,
            pod: cycle.pod(),
            other_pod: question.other_pod,
            store: self.world.store(),
            nodes: question.nodes,
            input: &input,
            ..Call::new(question.hook, question.dry_run.unwrap_or(cycle.id()))
        };
        let mut results = question.rejections.to_vec();
        results.resize(question.nodes.len(), 0);
        let mut output = Vec::new();
        self.world.show_document(cycle.pod());
        let (status, values) = self.plugin.call(self.world.cluster(), &call, &mut results, &mut output);
        Reply { status, values, results, output }
    }

    /// Acts on the reply's records in order, and then checks its status.
    fn judge(&mut self, cycle: &mut PodCycle, question: Question, reply: &Reply) -> Result<Status, String> {
        check_size(reply)?;
        for record in frame::records(&reply.output).flatten() {
            let Some(tag) = record.tag else { continue };
            let counts = if question.dry_run.is_some() { tag == Tag::Log } else { question.hook.honours(tag) };
            if counts {
                self.honour(cycle, tag, record.fields)?;
            }
        }
        checked_status(reply, question.hook, cycle.has_note(BUILT_IN_NOTE))
    }

    fn honour(&mut self, cycle: &mut PodCycle, tag: Tag, fields: [&[u8]; 3]) -> Result<(), String> {
        let [key, value, _] = fields;
        let edit = |field| Edit { field, key: text(key), value: text(value) };
        match tag {
            Tag::StoreSet => return self.world.write_store(&text(key), Some(value)),
            Tag::StoreRemove => return self.world.write_store(&text(key), None),
            Tag::Note => cycle.add_note(key, value, &self.name)?,
            Tag::Label => cycle.add_edit(edit("labels"), &self.name)?,
            Tag::Annotation => cycle.add_edit(edit("annotations"), &self.name)?,
            Tag::Event if cycle.admit_event() => {}
            Tag::ConditionReason => check_condition_reason(key)?,
            Tag::Nominate => self.check_nomination(&text(key))?,
            Tag::Evict => self.check_victim(cycle.pod(), &text(key))?,
            Tag::Log | Tag::NodeName | Tag::Allow | Tag::Reject | Tag::Activate | Tag::RetryAfter => {}
            // An event past the limit is dropped. Any other record is part of the hook's answer, and no request.
            _ => return Ok(()),
        }
        self.requests.push(Request { pod: cycle.pod(), tag, fields: fields.map(text) });
        Ok(())
    }

    /// An empty name withdraws the pod's nomination.
    fn check_nomination(&self, node: &str) -> Result<(), String> {
        if !node.is_empty() && self.world.cluster().node(node).is_none() {
            return Err("it nominated a node that does not exist".into());
        }
        Ok(())
    }

    fn check_victim(&self, preemptor: PodId, uid: &str) -> Result<(), String> {
        let nomination = self.requests.iter().rfind(|request| request.tag == Tag::Nominate);
        let node = nomination.and_then(|nomination| self.world.cluster().node(&nomination.fields[0]));
        let victim = node.and_then(|node| node.pods().find(|pod| pod.uid() == uid));
        if self.world.pod(preemptor).may_preempt() && victim.is_some_and(|victim| self.may_evict(preemptor, victim)) {
            return Ok(());
        }
        Err("it chose a victim that this pod may not preempt on that node".into())
    }
}

fn check_condition_reason(reason: &[u8]) -> Result<(), String> {
    if (1..=64).contains(&reason.len()) && reason.iter().all(u8::is_ascii_alphanumeric) {
        return Ok(());
    }
    Err("its reason for the condition is not one word of letters and digits".into())
}
