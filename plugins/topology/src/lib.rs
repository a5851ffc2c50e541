//! NUMA-aware placement, from the NodeResourceTopology objects that node agents publish.
//!
//! ```text
//! object ─▶ report ─┬─▶ cache (what each zone has left) ─▶ align, score ◀─ request ◀─ pod
//! pods, store ─▶ ledger (who is still charged) ◀─ fingerprint
//! ```

mod align;
mod cache;
mod config;
mod fingerprint;
mod least_numa;
mod ledger;
mod report;
mod request;
mod room;
mod score;

use std::cell::{Cell, OnceCell, RefCell};
use std::rc::Rc;
use std::time::Duration;

use berth_sdk::{Cycle, Events, Kind, MAX_NODE_SCORE, Node, Plugin, Qos, Status, plugin};

use crate::cache::Cache;
pub use crate::config::Config;
use crate::least_numa::ZoneSets;
use crate::report::REPORTS;
use crate::request::Request;
use crate::score::Strategy;

pub struct Topology {
    config: Config,
    cache: RefCell<Cache>,
    zone_sets: RefCell<ZoneSets>,
    /// A copy of a node's amounts to deduct containers from.
    scratch: RefCell<Vec<i64>>,
}

#[derive(Clone, Default)]
pub struct State {
    /// The request, made on first use: a profile may enable Score alone.
    prepared: OnceCell<Rc<Request>>,
    retry_at: Cell<Option<i64>>,
}

impl Topology {
    #[inline]
    fn prepare<'s>(&self, cycle: &Cycle, state: &'s State) -> &'s Request {
        state.prepared.get_or_init(|| {
            self.cache.borrow_mut().begin(cycle.cluster());
            Rc::new(Request::new(cycle.pod(), &self.config.weights))
        })
    }
}

#[plugin]
impl Plugin for Topology {
    type Config = Config;
    type State = State;

    const READS: &'static [Kind<'static>] = &[REPORTS];
    /// A pod's change of phase can make a fingerprint match.
    const EVENTS: Events =
        Events::NODE_ADDED.union(Events::NODE_ALLOCATABLE).union(Events::POD_CHANGED).union(Events::POD_REMOVED);

    fn new(config: Config) -> Result<Self, String> {
        let cache = RefCell::new(Cache::new(&config));
        Ok(Self { config, cache, zone_sets: RefCell::default(), scratch: RefCell::default() })
    }

    fn pre_filter(&self, cycle: &Cycle, state: &mut State) -> Status {
        if request::is_exempt(cycle.pod()) {
            return Status::SKIP;
        }
        let request = self.prepare(cycle, state);
        let mut cache = self.cache.borrow_mut();
        cache.save_pending(cycle);
        if cache.could_reject(request) { Status::SUCCESS } else { Status::SKIP }
    }

    fn filter(&self, cycle: &Cycle, state: &State, node: Node) -> Status {
        let request = self.prepare(cycle, state);
        let mut cache = self.cache.borrow_mut();
        if request.is_exempt || !cache.report(cycle, node).is_some_and(|report| report.single_numa_node) {
            return Status::SUCCESS;
        }
        let Some(room) = cache.room(cycle, node) else { return Status::SUCCESS };
        let Err(reason) = align::check(request, node, &room, &mut self.scratch.borrow_mut()) else {
            return Status::SUCCESS;
        };
        if let Some(time) = room.may_grow_at.filter(|time| state.retry_at.get().is_none_or(|known| *time < known)) {
            state.retry_at.set(Some(time));
            cycle.retry_after(Duration::from_millis(time.abs_diff(cycle.now())));
        }
        Status::unschedulable(reason)
    }

    fn score(&self, cycle: &Cycle, state: &State, node: Node) -> Result<i64, Status> {
        if cycle.pod().qos() != Qos::Guaranteed {
            return Ok(MAX_NODE_SCORE);
        }
        let request = self.prepare(cycle, state);
        let mut cache = self.cache.borrow_mut();
        let Some(room) = cache.room(cycle, node) else { return Ok(0) };
        Ok(match self.config.strategy {
            Strategy::LeastAllocated => score::by_zone(request, &room, score::least_allocated),
            Strategy::MostAllocated => score::by_zone(request, &room, score::most_allocated),
            Strategy::BalancedAllocation => score::by_zone(request, &room, score::balanced_allocation),
            Strategy::LeastNumaNodes => {
                self.zone_sets.borrow_mut().score(request, &room, &mut self.scratch.borrow_mut())
            }
        })
    }

    /// The charge comes from the snapshot. This only notes the pod's name, which a report may
    /// still cover after the pod is gone.
    fn reserve(&self, cycle: &Cycle, _: &mut State, node: &str) -> Status {
        let mut cache = self.cache.borrow_mut();
        cache.begin(cycle.cluster());
        cache.save(cycle, node);
        Status::SUCCESS
    }

    fn unreserve(&self, cycle: &Cycle, _: &mut State, node: &str) {
        ledger::forget(cycle, node);
    }
}
