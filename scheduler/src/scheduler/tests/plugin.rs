//! A sandboxed plugin that does what a pod's labels say, and keeps a ledger for the tests to check.
//!
//! `hang`, `trap`, `error` and `reject` name the hook at which it does that. `hold` waits in Permit,
//! and `waiting` is what it does to the pods that wait there: `allow` or `reject`.

use std::cell::Cell;
use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;
use std::time::Duration;

use berth_abi::OwnedKind;
use berth_abi::declaration::Declaration;
use berth_abi::frame::{Call, Reply, Tag, put_record};
use berth_abi::{ABI_VERSION, Cluster, Code, Events, Hook, Hooks, Pod};
use berth_snapshot::Snapshot;
use parking_lot::Mutex;

use crate::configuration::{Implementation, PluginSpec, SandboxPolicy};
use crate::ingest::{Form, Keep};
use crate::plugin::{Cause, Fault, Plugin};

pub const TIMEOUT: Duration = Duration::from_secs(1);
pub const FALLIBLE_HOOKS: [Hook; 6] =
    [Hook::PreEnqueue, Hook::Filter, Hook::PreFilter, Hook::Reserve, Hook::Permit, Hook::PreBind];

thread_local!(static CLOCK: Cell<Duration> = const { Cell::new(Duration::ZERO) });

pub fn read_clock() -> Duration {
    CLOCK.get()
}

pub fn pass_time(time: Duration) {
    CLOCK.set(CLOCK.get() + time);
}

#[derive(Default)]
pub struct Ledger {
    /// While it is set, the labels are ignored.
    pub is_calm: bool,
    /// The UIDs of the pods between Reserve and Unreserve or PostBind.
    pub reserved: BTreeSet<String>,
    /// The cycles, dry runs included, whose state has been neither released nor lost.
    pub states: BTreeSet<u64>,
    /// The cycles that hold an instance.
    pub leases: BTreeSet<u64>,
    pub hangs: u32,
}

pub fn spec(ledger: &Arc<Mutex<Ledger>>, reads: Vec<OwnedKind>) -> PluginSpec {
    let hooks = FALLIBLE_HOOKS.into_iter().chain([Hook::Unreserve, Hook::PostBind]).fold(Hooks::NONE, Hooks::with);
    let ledger = Arc::clone(ledger);
    let factory = move || -> anyhow::Result<Box<dyn Plugin>> {
        Ok(Box::new(Scripted {
            ledger: Arc::clone(&ledger),
            instance: 0,
            instances: BTreeMap::new(),
            states: Vec::new(),
        }))
    };
    PluginSpec {
        name: "scripted".into(),
        declaration: Declaration {
            abi: ABI_VERSION,
            hooks,
            events: Events::NODE_LABELS,
            reads,
            ..Declaration::default()
        },
        form: Form { document: Keep::Whole, protobuf: false },
        sandbox: Some(SandboxPolicy { timeout: TIMEOUT, ignores_failure: false }),
        implementation: Implementation::Plugin(Arc::new(factory)),
    }
}

/// All cycles share one instance, which a fault replaces.
struct Scripted {
    ledger: Arc<Mutex<Ledger>>,
    instance: u32,
    /// By cycle.
    instances: BTreeMap<u64, u32>,
    /// The ledger's states that are in the current instance.
    states: Vec<u64>,
}

impl Scripted {
    fn record(&mut self, cycle: u64, call: &Call, pod: Pod) {
        let mut ledger = self.ledger.lock();
        ledger.leases.insert(cycle);
        match call.hook {
            Hook::PreEnqueue => {}
            Hook::Release => {
                ledger.states.remove(&call.cycle);
            }
            _ => {
                ledger.states.insert(call.cycle);
                self.states.push(call.cycle);
            }
        }
        match call.hook {
            Hook::Reserve => assert!(ledger.reserved.insert(pod.uid().into()), "{} is reserved twice", pod.name()),
            Hook::PostBind => assert!(ledger.reserved.remove(pod.uid()), "{} was not reserved", pod.name()),
            Hook::Unreserve => {
                ledger.reserved.remove(pod.uid());
            }
            _ => {}
        }
    }

    fn lose_instance(&mut self, cause: Cause) -> Fault {
        self.instance += 1;
        let mut ledger = self.ledger.lock();
        for state in self.states.drain(..) {
            ledger.states.remove(&state);
        }
        if cause == Cause::Timeout {
            ledger.hangs += 1;
            pass_time(TIMEOUT);
        }
        Fault::new(cause, "as scripted")
    }
}

fn permit(cluster: Cluster, pod: Pod, reply: &mut Reply) {
    for waiting in cluster.waiting_pods() {
        match pod.label("waiting") {
            Some("allow") => put_record(&mut reply.output, Tag::Allow, &[waiting.uid().as_bytes()]),
            Some("reject") => put_record(&mut reply.output, Tag::Reject, &[waiting.uid().as_bytes(), b"sent back"]),
            _ => {}
        }
    }
    if pod.label("hold").is_some() {
        reply.status = Code::Wait as i32;
        reply.values[0] = 5000;
    }
}

impl Plugin for Scripted {
    fn call(&mut self, cycle: u64, snapshot: &Snapshot, call: &Call, reply: &mut Reply) -> Result<(), Fault> {
        let instance = *self.instances.entry(cycle).or_insert(self.instance);
        if instance != self.instance {
            return Err(Fault::new(Cause::Lost, "its instance is lost"));
        }
        let cluster = snapshot.cluster();
        let pod = cluster.pod_at(call.pod);
        assert!(!pod.document().is_null(), "the pod that it is asked about is hidden in {}", call.hook);
        let others = cluster.nodes().flat_map(|node| node.pods()).filter(|other| other.id() != pod.id());
        for other in others {
            assert!(
                other.document().is_null(),
                "the manifest of {} shows while {} is asked about",
                other.name(),
                pod.name()
            );
        }
        self.record(cycle, call, pod);

        reply.status = Code::Success as i32;
        reply.results.fill(0);
        if self.ledger.lock().is_calm {
            return Ok(());
        }
        let is_at = |action: &str| pod.label(action) == Some(call.hook.name());
        if is_at("hang") || is_at("trap") {
            return Err(self.lose_instance(if is_at("hang") { Cause::Timeout } else { Cause::Trap }));
        }
        if is_at("reject") || pod.label("hold").is_some() {
            put_record(&mut reply.output, Tag::RetryAfter, &[b"1000"]);
        }
        if is_at("error") {
            reply.status = Code::Error as i32;
        } else if is_at("reject") && call.hook == Hook::Filter {
            reply.results.fill(Code::UnschedulableAndUnresolvable as i32);
        } else if is_at("reject") {
            reply.status = Code::UnschedulableAndUnresolvable as i32;
        } else if call.hook == Hook::Permit {
            permit(cluster, pod, reply);
        }
        Ok(())
    }

    fn has_lost(&self, cycle: u64) -> bool {
        self.instances.get(&cycle).is_some_and(|instance| *instance != self.instance)
    }

    fn release_instance(&mut self, cycle: u64) {
        self.instances.remove(&cycle);
        self.ledger.lock().leases.remove(&cycle);
    }
}
