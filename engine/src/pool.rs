//! The instances of one plugin in one tier.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering};
use std::time::{Duration, Instant};

use berth_abi::Interests;
use berth_abi::frame::{Call, Reply};
use berth_module::{Abi, Module, Tier};
use berth_snapshot::Snapshot;
use crossbeam::queue::ArrayQueue;
use parking_lot::Mutex;

use crate::berth_guest::BerthGuest;
use crate::fault::Fault;
use crate::guest::Guest;
use crate::protobuf_abi::ProtobufGuest;
use crate::sandbox::{Program, Sandbox};
use crate::settings::Settings;

/// An instance takes 8 GiB of address space. Only guests of the protobuf ABI, with an instance per pod, come near.
const MAX_INSTANCES: usize = 1024;
/// Enough for the pods whose bindings are in flight.
const IDLE_PROTOBUF_INSTANCES: usize = 128;

pub(crate) struct Pool {
    program: Arc<Program>,
    module: Arc<Module>,
    settings: Arc<Settings>,
    timeout: Duration,
    is_being_compiled: AtomicBool,
    idle: ArrayQueue<Arc<Instance>>,
    live: Arc<AtomicUsize>,
}

struct Instance {
    /// After a fault, what every later call gives.
    guest: Mutex<Result<Box<dyn Guest>, Fault>>,
    is_lost: AtomicBool,
    live: Arc<AtomicUsize>,
}

impl Instance {
    fn is_lost(&self) -> bool {
        self.is_lost.load(Ordering::Relaxed)
    }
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
    pub fn new(program: Arc<Program>, module: Arc<Module>, settings: Arc<Settings>) -> Result<Arc<Self>, Fault> {
        let most_idle = match module.abi() {
            Abi::Berth => std::thread::available_parallelism().map_or(1, usize::from),
            Abi::Protobuf => IDLE_PROTOBUF_INSTANCES,
        };
        let timeout = settings.timeout_for(module.abi());
        let idle = ArrayQueue::new(most_idle);
        let pool = Arc::new(Self {
            program,
            module,
            settings,
            timeout,
            is_being_compiled: false.into(),
            idle,
            live: Arc::default(),
        });
        pool.lease()?;
        Ok(pool)
    }

    /// Another pool of the same program.
    pub fn twin(&self) -> Result<Arc<Self>, Fault> {
        let twin = Self::new(Arc::clone(&self.program), Arc::clone(&self.module), Arc::clone(&self.settings))?;
        twin.set_being_compiled(self.is_being_compiled.load(Ordering::Relaxed));
        Ok(twin)
    }

    pub fn set_being_compiled(&self, is_being_compiled: bool) {
        self.is_being_compiled.store(is_being_compiled && self.tier() == Tier::Interpreted, Ordering::Relaxed);
    }

    pub fn tier(&self) -> Tier {
        self.program.tier()
    }

    pub fn usage(&self) -> PoolUse {
        let idle = self.idle.len();
        PoolUse { idle, leased: self.live.load(Ordering::Relaxed).saturating_sub(idle) }
    }

    pub fn lease(self: &Arc<Self>) -> Result<Lease, Fault> {
        let instance = match self.take_idle() {
            Some(instance) => instance,
            None => self.instantiate()?,
        };
        Ok(Lease { instance, pool: self.clone(), is_exclusive: true })
    }

    /// An idle instance may have been lost by a cycle that shared it.
    fn take_idle(&self) -> Option<Arc<Instance>> {
        loop {
            let instance = self.idle.pop()?;
            if !instance.is_lost() {
                return Some(instance);
            }
        }
    }

    fn instantiate(&self) -> Result<Arc<Instance>, Fault> {
        if self.live.load(Ordering::Relaxed) >= MAX_INSTANCES {
            return Err(Fault::sandbox(format!("{MAX_INSTANCES} of its instances are in use")));
        }
        let abi = self.module.abi();
        let sandbox = Sandbox::new(&self.program, &self.module, self.settings.memory_limit, self.timeout)?;
        let deadline = self.settings.start_deadline(abi);
        let guest: Box<dyn Guest> = match abi {
            Abi::Berth => Box::new(BerthGuest::start(sandbox, self.module.clone(), &self.settings.config, deadline)?),
            Abi::Protobuf => Box::new(ProtobufGuest::start(sandbox, &self.module, self.settings.clone(), deadline)?),
        };
        self.live.fetch_add(1, Ordering::Relaxed);
        Ok(Arc::new(Instance { guest: Mutex::new(Ok(guest)), is_lost: false.into(), live: self.live.clone() }))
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
        reply.status = 0;
        reply.values = Default::default();
        reply.output.clear();
        reply.results.resize(call.nodes.len(), 0);

        let mut slot = self.instance.guest.lock();
        let guest = slot.as_mut().map_err(|fault| fault.clone())?;
        let outcome = guest.call(snapshot, call, reply, Instant::now() + self.timeout());
        if let Err(fault) = &outcome {
            *slot = Err(fault.for_other_cycles());
            self.instance.is_lost.store(true, Ordering::Relaxed);
        }
        outcome
    }

    /// How long one call may take.
    pub fn timeout(&self) -> Duration {
        let Pool { is_being_compiled, settings, module, timeout, .. } = &*self.pool;
        if is_being_compiled.load(Ordering::Relaxed) {
            settings.timeout_while_compiling(module.abi())
        } else {
            *timeout
        }
    }

    pub(crate) fn interests(&self) -> Result<Interests, Fault> {
        Ok(self.instance.guest.lock().as_ref().map_err(Fault::clone)?.interests())
    }

    /// Lets other cycles use the instance while this cycle waits or binds. This cycle's state stays there.
    /// A guest of the protobuf ABI holds one pod's state, so its instance is not shared.
    pub fn share(&mut self) {
        if self.pool.module.abi() == Abi::Berth {
            self.give_back();
        }
    }

    /// Whether a fault has taken the instance, and this cycle's state with it.
    pub fn is_lost(&self) -> bool {
        self.instance.is_lost()
    }

    pub fn tier(&self) -> Tier {
        self.pool.tier()
    }

    fn give_back(&mut self) {
        if self.is_exclusive && !self.is_lost() {
            // A full pool lets the instance go with its last cycle.
            let _ = self.pool.idle.push(self.instance.clone());
        }
        self.is_exclusive = false;
    }
}

impl Drop for Lease {
    fn drop(&mut self) {
        self.give_back();
    }
}
