//! Each binding cycle, its stage, and the order in which they go on.

use std::cell::Cell;
use std::collections::{BTreeSet, VecDeque};
use std::rc::Rc;
use std::time::Duration;

use berth_abi::PodId;
use rustc_hash::FxHashMap;

use crate::action::Ticket;
use crate::clock::Millis;
use crate::configuration::PluginIndex;
use crate::events::EventSet;
use crate::framework::Cycle;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Stage {
    /// The pod is among the waiting pods.
    Permit,
    /// The pod waits for its turn at the API server.
    Permitted,
    /// The PreBind plugin at this position waits for its writes to take effect.
    PreBind { position: usize, poll_at: Millis },
    /// The pod has passed PreBind, and waits until the rest of its group has.
    Prepared,
    /// The whole group has passed PreBind, and the pod waits for its turn at the API server.
    Ready,
    /// The API server has been asked, and only its answer or the watch can end this.
    Sent,
}

impl Stage {
    /// Whether a plugin or another pod holds the binding up.
    fn is_held_up(self) -> bool {
        matches!(self, Self::Permit | Self::PreBind { .. } | Self::Prepared)
    }
}

/// Whether the pod's status names its node before the binding does, so that autoscalers keep the node.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Announcement {
    Never,
    /// If the binding is held up at this time or later.
    DueAt(Millis),
    Made,
}

pub(super) struct Binding {
    pub cycle: Cycle,
    pub node: String,
    pub stage: Stage,
    /// On the stopwatch, when the attempt began.
    pub started: Duration,
    /// What has happened since the pod was reserved.
    pub events: EventSet,
    pub group: Option<Rc<BindingGroup>>,
    pub announcement: Announcement,
}

/// The bindings that one attempt began for a group. They stand or fall together, until the first is sent.
pub(super) struct BindingGroup {
    /// The plugin that formed the group.
    plugin: PluginIndex,
    /// Other members had their nodes before the attempt, and do no work without these.
    completes: bool,
    tickets: Vec<Ticket>,
    /// How many have yet to pass PreBind.
    unprepared: Cell<usize>,
    is_decided: Cell<bool>,
}

impl BindingGroup {
    pub fn new(plugin: PluginIndex, completes: bool, tickets: Vec<Ticket>) -> Self {
        Self { plugin, completes, unprepared: Cell::new(tickets.len()), tickets, is_decided: Cell::new(false) }
    }

    pub fn has_several(&self) -> bool {
        self.tickets.len() > 1
    }

    /// Whether other members are bound already, and wait for these.
    pub fn completes(&self) -> bool {
        self.completes
    }

    pub fn plugin(&self) -> PluginIndex {
        self.plugin
    }

    pub fn pods(&self) -> impl Iterator<Item = PodId> {
        self.tickets.iter().map(|ticket| ticket.pod)
    }

    /// One more member has passed PreBind. Gives the bindings that may go on: all, if it was the last.
    fn prepare_one(&self) -> &[Ticket] {
        self.unprepared.update(|count| count.saturating_sub(1));
        if self.unprepared.get() == 0 { &self.tickets } else { &[] }
    }

    /// One member has been sent or has failed. Gives the bindings that share its fate: all, the first time.
    pub fn decide(&self) -> &[Ticket] {
        if self.is_decided.replace(true) { &[] } else { &self.tickets }
    }
}

impl Binding {
    pub fn new(cycle: Cycle, node: String, started: Duration, group: Option<Rc<BindingGroup>>) -> Self {
        Self {
            cycle,
            node,
            stage: Stage::Permit,
            started,
            events: EventSet::NONE,
            group,
            announcement: Announcement::Never,
        }
    }

    fn announcement_time(&self) -> Option<Millis> {
        match self.announcement {
            Announcement::DueAt(time) if self.stage.is_held_up() => Some(time),
            _ => None,
        }
    }

    /// Whether the pod's status should name the node now.
    pub fn is_announced(&self) -> bool {
        self.announcement == Announcement::Made && self.stage.is_held_up()
    }

    pub fn ticket(&self) -> Ticket {
        self.cycle.ticket()
    }
}

/// A binding changes stage by being removed and inserted again, which keeps the indexes true.
#[derive(Default)]
pub(super) struct Bindings {
    by_pod: FxHashMap<PodId, Binding>,
    /// In order of turn. The list may name bindings that have ended since.
    permitted: VecDeque<Ticket>,
    polls: BTreeSet<(Millis, PodId)>,
    announcements: BTreeSet<(Millis, PodId)>,
    sent: usize,
}

impl Bindings {
    pub fn insert(&mut self, binding: Binding) {
        let pod = binding.cycle.pod();
        match binding.stage {
            Stage::Permit | Stage::Prepared => {}
            Stage::Permitted | Stage::Ready => self.permitted.push_back(binding.ticket()),
            Stage::PreBind { poll_at, .. } => {
                self.polls.insert((poll_at, pod));
            }
            Stage::Sent => self.sent += 1,
        }
        if let Some(time) = binding.announcement_time() {
            self.announcements.insert((time, pod));
        }
        self.by_pod.insert(pod, binding);
    }

    pub fn remove(&mut self, pod: PodId) -> Option<Binding> {
        let binding = self.by_pod.remove(&pod)?;
        match binding.stage {
            Stage::Permit | Stage::Permitted | Stage::Prepared | Stage::Ready => {}
            Stage::PreBind { poll_at, .. } => {
                self.polls.remove(&(poll_at, pod));
            }
            Stage::Sent => self.sent -= 1,
        }
        if let Some(time) = binding.announcement_time() {
            self.announcements.remove(&(time, pod));
        }
        Some(binding)
    }

    /// Takes a group's member that has passed PreBind. None is bound while another's claims or volumes may still fail.
    pub fn insert_prepared(&mut self, binding: Binding, group: &BindingGroup) {
        self.insert(Binding { stage: Stage::Prepared, ..binding });
        for ticket in group.prepare_one() {
            if self.of_ticket(*ticket).is_some()
                && let Some(member) = self.remove(ticket.pod)
            {
                self.insert(Binding { stage: Stage::Ready, ..member });
            }
        }
    }

    pub fn get(&self, pod: PodId) -> Option<&Binding> {
        self.by_pod.get(&pod)
    }

    /// The binding that the ticket was given for, unless it has ended.
    pub fn of_ticket(&self, ticket: Ticket) -> Option<&Binding> {
        self.get(ticket.pod).filter(|binding| binding.ticket() == ticket)
    }

    /// Removes the binding that has waited longest for its turn.
    pub fn pop_permitted(&mut self) -> Option<Binding> {
        while let Some(ticket) = self.permitted.pop_front() {
            if self.of_ticket(ticket).is_some() {
                return self.remove(ticket.pod);
            }
        }
        None
    }

    /// Removes a binding whose PreBind plugin is to be asked again by now.
    pub fn pop_due(&mut self, now: Millis) -> Option<Binding> {
        let &(_, pod) = self.polls.first().filter(|(poll_at, _)| *poll_at <= now)?;
        self.remove(pod)
    }

    /// Gives a pod whose announcement is due by now, and counts the announcement as made.
    pub fn announce_due(&mut self, now: Millis) -> Option<PodId> {
        let &(time, pod) = self.announcements.first().filter(|(time, _)| *time <= now)?;
        self.announcements.remove(&(time, pod));
        self.by_pod.get_mut(&pod)?.announcement = Announcement::Made;
        Some(pod)
    }

    /// When the next poll or announcement is due.
    pub fn next_due(&self) -> Option<Millis> {
        self.polls.first().into_iter().chain(self.announcements.first()).map(|(time, _)| *time).min()
    }

    /// How many await the API server's answer.
    pub fn in_flight(&self) -> usize {
        self.sent
    }

    pub fn record_events(&mut self, events: EventSet) {
        for binding in self.by_pod.values_mut() {
            binding.events |= events;
        }
    }

    /// The pods whose bindings pass the test, oldest cycle first.
    pub fn pods_where(&self, test: impl Fn(&Binding) -> bool) -> Vec<PodId> {
        let mut bindings: Vec<_> = self.by_pod.values().filter(|binding| test(binding)).collect();
        bindings.sort_by_key(|binding| binding.cycle.id());
        bindings.into_iter().map(|binding| binding.cycle.pod()).collect()
    }
}
