//! One call of one plugin. Nothing that it returns is used before it has been checked here.

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::time::{Duration, Instant};

use berth_abi::frame::{self, Call, Tag};
use berth_abi::{Code, Hook, NodeId};
use berth_engine::Fault;

use super::profile::{Body, Plugin};
use super::{Cycle, Framework, Nomination, Request, Status};
use berth_scheduler::text::printable;

const MAX_REASON_BYTES: usize = 1024;
const MAX_REASON_LINES: usize = 32;
const MAX_EVENTS: u32 = 16;
const MAX_KEPT_BYTES: usize = 256 << 10;
/// What a fault that did not use up the timeout is taken to cost: about a new instance.
const QUICK_FAULT: Duration = Duration::from_millis(10);

/// A label for the metrics, and what happened.
type Failure = (&'static str, String);

fn nonsense(text: impl Into<String>) -> Failure {
    ("protocol", text.into())
}

fn is_legal(hook: Hook, code: Code, is_guest: bool) -> bool {
    use Hook::{Bind, Permit, PostFilter, PreBind, PreEnqueue, PreFilter, PreScore, Reserve};
    match code {
        Code::Success => true,
        Code::Skip => matches!(hook, PreFilter | PreScore | Bind),
        // VolumeBinding waits for its claims.
        Code::Wait => hook == Permit || hook == PreBind && !is_guest,
        code => {
            code.is_rejection()
                && matches!(hook, PreEnqueue | PreFilter | PostFilter | Reserve | Permit | PreBind | Bind)
        }
    }
}

/// The reasons in a reply, in the order that verdicts count them.
pub(super) fn reasons(output: &[u8]) -> impl Iterator<Item = &[u8]> {
    frame::records(output).flatten().filter(|record| record.tag == Some(Tag::Reason)).map(|record| record.fields[0])
}

pub(super) fn reason_text(bytes: Option<&[u8]>, plugin: &Plugin, code: Code) -> String {
    let text = String::from_utf8_lossy(bytes.unwrap_or_default());
    let lines = text.lines().filter(|line| !line.is_empty()).take(MAX_REASON_LINES);
    let text = Vec::from_iter(lines.map(|line| printable(line, MAX_REASON_BYTES))).join("\n");
    if text.is_empty() && code.is_rejection() {
        format!("node(s) were rejected by plugin {}", printable(&plugin.name, 253))
    } else {
        text
    }
}

fn check_results(hook: Hook, results: &[i32]) -> Result<(), Failure> {
    let is_verdict = |result: &i32| matches!(result & 0xff, 0 | 2 | 3);
    // Folding lets the compiler check many at once.
    match hook {
        Hook::Filter if !results.iter().fold(true, |all, result| all & is_verdict(result)) => {
            let code = results.iter().find(|result| !is_verdict(result)).map_or(0, |result| result & 0xff);
            let name = Code::from_number(code as u32).map_or(code.to_string(), |code| code.to_string());
            Err(nonsense(format!("it gave a node the status {name}, which Filter may not")))
        }
        Hook::Score if results.iter().fold(false, |any, score| any | (*score as u32 > 100)) => {
            let score = results.iter().find(|score| **score as u32 > 100).unwrap_or(&0);
            Err(nonsense(format!("it gave the score {score}, which is outside 0 to 100")))
        }
        _ => Ok(()),
    }
}

impl Cycle {
    /// `Ok` is Success, Skip or Wait; a failure that is ignored gives Skip. After Success, results
    /// are in the framework's reply.
    pub(super) fn call(
        &mut self,
        framework: &mut Framework,
        plugin: usize,
        hook: Hook,
        nodes: &[NodeId],
    ) -> Result<Code, Status> {
        self.send(framework, plugin, Call { nodes, ..Call::new(hook, self.id) })
    }

    /// A call under another cycle id than this one's is part of a dry run.
    pub(super) fn send(&mut self, framework: &mut Framework, index: usize, call: Call) -> Result<Code, Status> {
        if self.seats[index].is_ignored {
            return Ok(Code::Skip);
        }
        let profile = self.profile.clone();
        let (plugin, hook) = (&profile.plugins[index], call.hook);
        let is_sampled = self.id % 10 == 1 && hook > Hook::Release;
        let started = (is_sampled || plugin.guest().is_some()).then(Instant::now);
        let outcome =
            self.run(framework, index, plugin, call).and_then(|()| self.read_reply(framework, index, plugin, &call));

        let elapsed = started.map_or(Duration::ZERO, |started| started.elapsed());
        self.seats[index].spent += elapsed;
        if is_sampled {
            let status = outcome.as_ref().map_or(Code::Error, |(code, _)| *code);
            let labels = [
                ("plugin", plugin.label.clone()),
                ("extension_point", hook.name().into()),
                ("status", status.name().into()),
            ];
            framework.metrics.plugin_duration.get_or_create(&labels).observe(elapsed.as_secs_f64());
        }
        match outcome {
            Ok((code, reason)) if code.is_rejection() => Err(Status { code, reason, plugin: index }),
            Ok((code, _)) => Ok(code),
            Err(failure) => self.fail(framework, index, hook, failure),
        }
    }

    fn fail(
        &mut self,
        framework: &Framework,
        index: usize,
        hook: Hook,
        (cause, text): Failure,
    ) -> Result<Code, Status> {
        let plugin = &self.profile.plugins[index];
        let labels =
            [("plugin", plugin.label.clone()), ("profile", self.profile.label.clone()), ("cause", cause.into())];
        framework.metrics.plugin_failures.get_or_create(&labels).inc();
        let reason =
            printable(&format!("running {hook} plugin \"{}\": {}", plugin.name, text.replace('\n', " ")), 2048);
        if cause != "backoff" && plugin.health.borrow_mut().may_log(framework.now) {
            let pod = framework.snapshot.cluster().pod_at(self.pod);
            tracing::warn!(
                pod = format!("{}/{}", pod.namespace(), pod.name()),
                ignored = plugin.ignores_failure(),
                "{reason}"
            );
        }
        self.seats[index].is_ignored = plugin.ignores_failure();
        if plugin.ignores_failure() { Ok(Code::Skip) } else { Err(Status { code: Code::Error, reason, plugin: index }) }
    }

    fn run(&mut self, framework: &mut Framework, index: usize, plugin: &Plugin, call: Call) -> Result<(), Failure> {
        let Framework { snapshot, reply, now, refused, .. } = framework;
        let hook = call.hook;
        if !refused.is_empty()
            && !matches!(hook, Hook::Release | Hook::Unreserve | Hook::PostBind)
            && let Some(reason) = plugin.declaration.reads.iter().find_map(|kind| refused.get(kind))
        {
            return Err(("forbidden", reason.clone()));
        }
        if let Some(counter) = &plugin.evaluations[hook as usize] {
            counter.inc();
        }
        let call = Call {
            pod: self.pod,
            now: *now,
            queued_at: self.queued_at,
            store: *plugin.store,
            input: &self.input,
            ..call
        };
        let seat = &mut self.seats[index];
        let keeps_state = !matches!(hook, Hook::PreEnqueue | Hook::QueueSort) && call.cycle == self.id;
        let guest = match &plugin.body {
            Body::Guest(guest) => &guest.plugin,
            Body::Preemption(_) => return Err(nonsense("it has no such hook")),
            Body::Native(runner) => {
                seat.has_state |= keeps_state;
                reply.output.clear();
                reply.results.resize(call.nodes.len(), 0);
                let run = || runner.borrow_mut().call(snapshot.cluster(), &call, &mut reply.results, &mut reply.output);
                (reply.status, reply.values) =
                    catch_unwind(AssertUnwindSafe(run)).map_err(|_| ("trap", "it panicked".into()))?;
                return Ok(());
            }
        };

        let mut health = plugin.health.borrow_mut();
        if let Some(fault) = health.excuse(hook, *now) {
            return Err(("backoff", format!("it is backed off after repeated failures; the last: {fault}")));
        }
        // Samples and dry runs take many calls, which share the phase's timeout.
        if matches!(hook, Hook::Fork | Hook::AddPod | Hook::RemovePod | Hook::Filter) && seat.spent > guest.timeout() {
            return Err(("timeout", format!("its calls together ran past its timeout of {:?}", guest.timeout())));
        }
        let started = Instant::now();
        let lease = match &mut seat.lease {
            Some(lease) => Ok(&*lease),
            empty => guest.lease().map(|lease| &*empty.insert(lease)),
        };
        let Err(fault) = lease.and_then(|lease| lease.call(snapshot, &call, reply)) else {
            seat.has_state |= keeps_state;
            health.succeeded(hook);
            return Ok(());
        };
        (seat.has_state, framework.lost_instance) = (false, true);
        let is_slow = started.elapsed() > guest.timeout() / 2;
        if fault != Fault::Lost && (is_slow || framework.backs_off_quick_failures) {
            health.faulted(hook, *now, if is_slow { guest.timeout() } else { QUICK_FAULT }, &fault.to_string());
        }
        let cause = match fault {
            Fault::Timeout(_) => "timeout",
            Fault::OutOfMemory(_) => "memory",
            Fault::Protocol(_) => "protocol",
            _ => "trap",
        };
        Err((cause, fault.to_string()))
    }

    fn read_reply(
        &mut self,
        framework: &mut Framework,
        index: usize,
        plugin: &Plugin,
        call: &Call,
    ) -> Result<(Code, String), Failure> {
        let (code, reason) = frame::split_verdict(framework.reply.status);
        if !framework.reply.output.is_empty() {
            let output = std::mem::take(&mut framework.reply.output);
            let obeyed = frame::records(&output).try_for_each(|record| {
                let record = record.map_err(|_| nonsense("its records are cut short"))?;
                record.tag.map_or(Ok(()), |tag| self.obey(framework, index, plugin, call, tag, record.fields))
            });
            framework.reply.output = output;
            obeyed?;
        }
        let code = Code::from_number(code).ok_or_else(|| nonsense(format!("it returned the unknown status {code}")))?;
        let text = || {
            let bytes = reason.checked_sub(1).and_then(|reason| reasons(&framework.reply.output).nth(reason as usize));
            // An empty answer from PostFilter adds nothing to the pod's message.
            reason_text(bytes, plugin, if call.hook == Hook::PostFilter { Code::Success } else { code })
        };
        match code {
            Code::Error => {
                Err(("error", Some(text()).filter(|text| !text.is_empty()).unwrap_or("it returned Error".into())))
            }
            code if !is_legal(call.hook, code, plugin.guest().is_some()) => {
                Err(nonsense(format!("it returned the status {code}, which this hook may not")))
            }
            code if code.is_rejection() => Ok((code, text())),
            code => check_results(call.hook, &framework.reply.results).map(|()| (code, String::new())),
        }
    }

    /// Acts on one record.
    fn obey(
        &mut self,
        framework: &mut Framework,
        index: usize,
        plugin: &Plugin,
        call: &Call,
        tag: Tag,
        fields: [&[u8]; 3],
    ) -> Result<(), Failure> {
        let text =
            |at: usize| str::from_utf8(fields[at]).map_err(|_| nonsense(format!("its {tag} record is not UTF-8")));
        let shown = |at: usize, limit| printable(&String::from_utf8_lossy(fields[at]), limit);
        let mut request = |request| framework.requests.push((plugin.name.clone(), request));
        if matches!(tag, Tag::Note | Tag::Label | Tag::Annotation) && call.cycle == self.id {
            self.kept_bytes += fields[0].len() + fields[1].len() + plugin.name.len() + 32;
            if self.kept_bytes > MAX_KEPT_BYTES {
                return Err(nonsense("a cycle's notes, labels and annotations are limited to 256 KiB"));
            }
        }
        match tag {
            Tag::Log if plugin.health.borrow_mut().may_log(framework.now) => {
                let (pod, line, plugin) =
                    (framework.snapshot.cluster().pod_at(self.pod), shown(1, 4096), &*plugin.name);
                let pod = format!("{}/{}", pod.namespace(), pod.name());
                match fields[0] {
                    b"error" => tracing::error!(target: "plugin", plugin, pod, "{line}"),
                    b"warn" => tracing::warn!(target: "plugin", plugin, pod, "{line}"),
                    b"debug" => tracing::debug!(target: "plugin", plugin, pod, "{line}"),
                    _ => tracing::info!(target: "plugin", plugin, pod, "{line}"),
                }
            }
            _ if call.cycle != self.id => {}
            Tag::Note => frame::put_record(&mut self.input, Tag::Note, &[fields[0], fields[1], plugin.name.as_bytes()]),
            Tag::NodeName if call.hook == Hook::PreFilter => self.named_nodes.push(text(0)?.into()),
            Tag::RetryAfter => {
                let delay = text(0)?.parse::<u128>().map_err(|_| nonsense("its RetryAfter record is not a number"))?;
                self.retry_after = Some(self.retry_after.unwrap_or(i64::MAX).min(delay.min(u32::MAX.into()) as i64));
            }
            _ if self.is_dry => {}
            Tag::StoreSet | Tag::StoreRemove => {
                let value = (tag == Tag::StoreSet).then_some(fields[1]);
                framework
                    .snapshot
                    .write_store(*plugin.store, text(0)?, value)
                    .map_err(|full| ("store", full.to_string()))?;
            }
            Tag::Event if self.seats[index].events < MAX_EVENTS => {
                self.seats[index].events += 1;
                let reason = Some(shown(1, 128)).filter(|reason| !reason.is_empty()).unwrap_or("Plugin".into());
                request(Request::Event {
                    pod: self.pod,
                    is_warning: fields[0] == b"Warning",
                    reason,
                    note: shown(2, 1024),
                });
            }
            Tag::Allow => request(Request::Allow { uid: text(0)?.into() }),
            Tag::Activate => request(Request::Activate { uid: text(0)?.into() }),
            Tag::Reject => request(Request::Reject {
                uid: text(0)?.into(),
                reason: reason_text(Some(fields[1]), plugin, Code::Unschedulable),
            }),
            Tag::Label => drop(self.labels.insert(text(0)?.into(), text(1)?.into())),
            Tag::Annotation => drop(self.annotations.insert(text(0)?.into(), text(1)?.into())),
            Tag::Nominate if call.hook == Hook::PostFilter => {
                let node = text(0)?;
                if !node.is_empty() && framework.snapshot.cluster().node(node).is_none() {
                    return Err(nonsense("it nominated a node that does not exist"));
                }
                self.nomination = Some(Nomination { node: node.into(), victims: Vec::new() });
            }
            Tag::Evict if call.hook == Hook::PostFilter => {
                let (cluster, uid) = (framework.snapshot.cluster(), text(0)?);
                let (pod, nomination) = (cluster.pod_at(self.pod), self.nomination.get_or_insert_default());
                let victim =
                    cluster.node(&nomination.node).and_then(|node| node.pods().find(|victim| victim.uid() == uid));
                let victim = victim.filter(|victim| pod.may_preempt() && victim.priority() < pod.priority());
                let victim = victim
                    .ok_or_else(|| nonsense("it chose a victim that this pod may not preempt on that node"))?
                    .id();
                nomination.victims.extend(Some(victim).filter(|victim| !nomination.victims.contains(victim)));
            }
            _ => {}
        }
        Ok(())
    }
}
