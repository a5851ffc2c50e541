//! One attempt to place one pod, and the hooks that take no list of nodes.

use std::collections::BTreeMap;
use std::rc::Rc;
use std::time::{Duration, Instant};

use berth_abi::frame::{self, Tag};
use berth_abi::{Code, Hook, PodId};
use berth_engine::Lease;

use super::{Framework, Profile, Status};

const MAX_PERMIT_WAIT_MILLIS: i64 = 15 * 60 * 1000;

/// One plugin's part in a cycle.
#[derive(Default)]
pub(super) struct Seat {
    pub lease: Option<Lease>,
    pub has_state: bool,
    pub skips_filter: bool,
    /// It failed under `onFailure: ignore`.
    pub is_ignored: bool,
    pub events: u32,
    /// In this phase, which may take many calls.
    pub spent: Duration,
}

/// Room held for a pod, and who must leave to make it.
#[derive(Clone, Debug, Default)]
pub struct Nomination {
    /// Empty to withdraw an earlier nomination.
    pub node: String,
    pub victims: Vec<PodId>,
}

/// It must end in [`release`](Self::release), or plugins keep its state.
pub struct Cycle {
    pub id: u64,
    pub profile: Rc<Profile>,
    pub pod: PodId,
    /// Nothing that plugins ask for is done.
    pub is_dry: bool,
    pub labels: BTreeMap<String, String>,
    pub annotations: BTreeMap<String, String>,
    pub nomination: Option<Nomination>,
    pub retry_after: Option<i64>,
    pub(super) queued_at: i64,
    pub(super) seats: Vec<Seat>,
    /// Notes, and the chosen node, as records.
    pub(super) input: Vec<u8>,
    /// The nodes that the last PreFilter named.
    pub(super) named_nodes: Vec<String>,
    /// Bytes of notes, labels and annotations.
    pub(super) kept_bytes: usize,
}

impl Cycle {
    pub fn new(framework: &mut Framework, profile: Rc<Profile>, pod: PodId, queued_at: i64) -> Self {
        Self {
            id: framework.next_cycle(),
            seats: profile.plugins.iter().map(|_| Seat::default()).collect(),
            is_dry: false,
            labels: BTreeMap::new(),
            annotations: BTreeMap::new(),
            nomination: None,
            retry_after: None,
            input: Vec::new(),
            named_nodes: Vec::new(),
            kept_bytes: 0,
            profile,
            pod,
            queued_at,
        }
    }

    /// Times an extension point, if any plugin is there.
    pub(super) fn timed<T>(
        &mut self,
        framework: &mut Framework,
        hook: Hook,
        phase: impl FnOnce(&mut Self, &mut Framework, &Profile) -> Result<T, Status>,
    ) -> Result<T, Status> {
        let (profile, started) = (self.profile.clone(), Instant::now());
        self.seats.iter_mut().for_each(|seat| seat.spent = Duration::ZERO);
        let result = phase(self, framework, &profile);
        if !profile.at(hook).is_empty() {
            let code = result.as_ref().map_or_else(|status| status.code, |_| Code::Success);
            let labels = [
                ("extension_point", hook.name().into()),
                ("status", code.name().into()),
                ("profile", profile.label.clone()),
            ];
            framework.metrics.extension_point_duration.get_or_create(&labels).observe(started.elapsed().as_secs_f64());
        }
        result
    }

    /// Runs a hook's plugins until one objects.
    fn all(&mut self, framework: &mut Framework, hook: Hook) -> Result<(), Status> {
        self.timed(framework, hook, |cycle, framework, profile| {
            profile.at(hook).iter().try_for_each(|(plugin, _)| cycle.call(framework, *plugin, hook, &[]).map(drop))
        })
    }

    pub fn pre_enqueue(&mut self, framework: &mut Framework) -> Result<(), Status> {
        self.all(framework, Hook::PreEnqueue)
    }

    /// Gives the pod's place in the queue, or the status that keeps it out.
    pub fn enqueue(&mut self, framework: &mut Framework) -> Result<[i64; 4], Status> {
        self.pre_enqueue(framework)?;
        let sorter = self.profile.at(Hook::QueueSort).first().copied();
        match sorter.map(|(plugin, _)| self.call(framework, plugin, Hook::QueueSort, &[])).transpose()? {
            Some(Code::Success) => Ok(framework.reply.values),
            _ => Ok([-i64::from(framework.snapshot.cluster().pod_at(self.pod).priority()), self.queued_at, 0, 0]),
        }
    }

    /// Runs Reserve and Permit. Gives the plugins that hold the pod, and for how long at most.
    pub fn reserve(&mut self, framework: &mut Framework, node: &str) -> Result<Vec<(usize, i64)>, Status> {
        frame::put_record(&mut self.input, Tag::NodeName, &[node.as_bytes()]);
        self.all(framework, Hook::Reserve)?;
        let holds = self.timed(framework, Hook::Permit, |cycle, framework, profile| {
            let mut holds = Vec::new();
            for &(plugin, _) in profile.at(Hook::Permit) {
                if cycle.call(framework, plugin, Hook::Permit, &[])? == Code::Wait {
                    holds.push((plugin, framework.reply.values[0].clamp(0, MAX_PERMIT_WAIT_MILLIS)));
                }
            }
            Ok(holds)
        });
        self.seats.iter_mut().filter_map(|seat| seat.lease.as_mut()).for_each(Lease::share);
        holds
    }

    /// Runs the PreBind plugins from position `from`. Gives the position of one that waits.
    pub fn pre_bind(&mut self, framework: &mut Framework, from: usize) -> Result<Option<usize>, Status> {
        self.timed(framework, Hook::PreBind, |cycle, framework, profile| {
            for (position, (plugin, _)) in profile.at(Hook::PreBind).iter().enumerate().skip(from) {
                if cycle.call(framework, *plugin, Hook::PreBind, &[])? == Code::Wait {
                    return Ok(Some(position));
                }
            }
            Ok(None)
        })
    }

    /// Whether any plugin wants the pod bound.
    pub fn bind(&mut self, framework: &mut Framework) -> Result<bool, Status> {
        self.timed(framework, Hook::Bind, |cycle, framework, profile| {
            for (plugin, _) in profile.at(Hook::Bind) {
                if cycle.call(framework, *plugin, Hook::Bind, &[])? == Code::Success {
                    return Ok(true);
                }
            }
            Ok(false)
        })
    }

    /// Runs Unreserve, in reverse, or PostBind. A failure has been logged, and changes nothing.
    pub fn conclude(&mut self, framework: &mut Framework, is_bound: bool) {
        let hook = if is_bound { Hook::PostBind } else { Hook::Unreserve };
        let _ = self.timed(framework, hook, |cycle, framework, profile| {
            let plugins = profile.at(hook);
            for position in 0..plugins.len() {
                let (plugin, _) = plugins[if is_bound { position } else { plugins.len() - 1 - position }];
                let seat = &mut cycle.seats[plugin];
                seat.lease.take_if(|lease| lease.is_lost());
                seat.is_ignored &= is_bound;
                let _ = cycle.call(framework, plugin, hook, &[]);
            }
            Ok(())
        });
    }

    /// The plugin, if any, whose state for this cycle went down with another cycle's fault.
    pub fn lost_plugin(&self) -> Option<usize> {
        self.seats.iter().position(|seat| seat.has_state && seat.lease.as_ref().is_some_and(Lease::is_lost))
    }

    /// The latest note that a plugin left under `key`.
    pub fn note(&self, plugin: usize, key: &str) -> Option<&[u8]> {
        let author = self.profile.plugins[plugin].name.as_bytes();
        let notes = frame::records(&self.input).flatten().filter(|record| record.tag == Some(Tag::Note));
        notes
            .filter(|note| note.fields[0] == key.as_bytes() && note.fields[2] == author)
            .last()
            .map(|note| note.fields[1])
    }

    pub fn release(mut self, framework: &mut Framework) {
        for plugin in 0..self.seats.len() {
            let seat = &mut self.seats[plugin];
            if seat.has_state && !seat.lease.as_ref().is_some_and(Lease::is_lost) {
                seat.is_ignored = false;
                let _ = self.call(framework, plugin, Hook::Release, &[]);
            }
        }
    }
}
