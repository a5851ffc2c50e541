//! The instances of one plugin in one tier.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering};
use std::time::{Duration, Instant};

use berth_abi::frame::{Call, Reply};
use berth_abi::host::Snapshot;
use berth_module::{Abi, Module, Tier};
use crossbeam::queue::ArrayQueue;
use parking_lot::Mutex;

use crate::guest::{BerthGuest, Guest};
use crate::protobuf_abi::ProtobufGuest;
use crate::sandbox::{Program, Sandbox};
use crate::{Fault, Settings};

/// Each takes 8 GiB of address space. Only the peer's guests, which hold one per pod, come near.
const MAX_INSTANCES: usize = 1024;
/// Enough for the pods whose bindings are in flight.
const IDLE_PEER_INSTANCES: usize = 128;
/// Starting a language's runtime may take longer than any hook should.
pub(crate) const START_TIMEOUT: Duration = Duration::from_secs(2);

pub(crate) struct Pool {
    program: Program,
    module: Arc<Module>,
    settings: Arc<Settings>,
    idle: ArrayQueue<Arc<Instance>>,
    live: Arc<AtomicUsize>,
}

struct Instance {
    /// `None` after a fault.
    guest: Mutex<Option<Box<dyn Guest>>>,
    is_lost: AtomicBool,
    live: Arc<AtomicUsize>,
}

impl Drop for Instance {
    fn drop(&mut self) {
        self.live.fetch_sub(1, Ordering::Relaxed);
    }
}

/// How many instances a plugin has in its current tier.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct PoolUse {
    pub idle: usize,
    pub leased: usize,
}

impl Pool {
    /// Starts one instance, so that a bad module or config is refused now.
    pub fn new(program: Program, module: Arc<Module>, settings: Arc<Settings>) -> Result<Arc<Self>, Fault> {
        let cores = std::thread::available_parallelism().map_or(1, usize::from);
        let idle = ArrayQueue::new(if module.abi() == Abi::Protobuf { IDLE_PEER_INSTANCES } else { cores });
        let pool = Arc::new(Self { program, module, settings, idle, live: Arc::default() });
        pool.lease()?;
        Ok(pool)
    }

    pub fn tier(&self) -> Tier {
        self.program.tier()
    }

    pub fn usage(&self) -> PoolUse {
        let idle = self.idle.len();
        PoolUse { idle, leased: self.live.load(Ordering::Relaxed).saturating_sub(idle) }
    }

    pub fn lease(self: &Arc<Self>) -> Result<Lease, Fault> {
        let idle = std::iter::from_fn(|| self.idle.pop()).find(|instance| !instance.is_lost.load(Ordering::Relaxed));
        Ok(Lease { instance: idle.map_or_else(|| self.instantiate(), Ok)?, pool: self.clone(), is_exclusive: true })
    }

    fn instantiate(&self) -> Result<Arc<Instance>, Fault> {
        if self.live.load(Ordering::Relaxed) >= MAX_INSTANCES {
            return Err(Fault::sandbox(format!("{MAX_INSTANCES} of its instances are in use")));
        }
        let (module, settings) = (self.module.clone(), &self.settings);
        let timeout = settings.timeout_for(module.abi());
        let sandbox = Sandbox::new(&self.program, &module, settings.memory_limit, timeout)?;
        let deadline = Instant::now() + timeout.max(START_TIMEOUT);
        let guest: Box<dyn Guest> = match module.abi() {
            Abi::Berth => Box::new(BerthGuest::start(sandbox, module, &settings.config, deadline)?),
            Abi::Protobuf => Box::new(ProtobufGuest::start(sandbox, module, settings.clone(), deadline)?),
        };
        self.live.fetch_add(1, Ordering::Relaxed);
        Ok(Arc::new(Instance { guest: Mutex::new(Some(guest)), is_lost: false.into(), live: self.live.clone() }))
    }
}

/// One cycle's hold on the instance that has its state.
pub struct Lease {
    instance: Arc<Instance>,
    pool: Arc<Pool>,
    is_exclusive: bool,
}

impl Lease {
    /// Runs one hook under the plugin's timeout. For PostFilter, fill `reply.results` first.
    pub fn call(&self, snapshot: &Snapshot, call: &Call, reply: &mut Reply) -> Result<(), Fault> {
        (reply.status, reply.values) = Default::default();
        reply.output.clear();
        reply.results.resize(call.nodes.len(), 0);
        let mut guest = self.instance.guest.lock();
        let deadline = Instant::now() + self.pool.settings.timeout_for(self.pool.module.abi());
        guest.as_mut().ok_or(Fault::Lost)?.call(snapshot, call, reply, deadline).inspect_err(|_| {
            *guest = None;
            self.instance.is_lost.store(true, Ordering::Relaxed);
        })
    }

    /// Lets other cycles use the instance while this one waits or binds. Its state stays there.
    /// A guest of the peer's ABI holds one pod's state, so it is kept.
    pub fn share(&mut self) {
        if self.pool.module.abi() == Abi::Berth {
            self.give_back();
        }
    }

    /// Whether a fault has taken the instance, and this cycle's state with it.
    pub fn is_lost(&self) -> bool {
        self.instance.is_lost.load(Ordering::Relaxed)
    }

    pub fn tier(&self) -> Tier {
        self.pool.tier()
    }

    fn give_back(&mut self) {
        if std::mem::take(&mut self.is_exclusive) && !self.is_lost() {
            // A full pool lets the instance go with its last cycle.
            let _ = self.pool.idle.push(self.instance.clone());
        }
    }
}

impl Drop for Lease {
    fn drop(&mut self) {
        self.give_back();
    }
}
