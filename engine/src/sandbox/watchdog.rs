//! Stops compiled guests that run past their deadline. Arming an alarm is one store.
//!
//! The watchdog is an ordinary thread. While it waits for a core, or for the kernel's lock on the process's mappings,
//! a guest on another core runs on.

use std::io;
use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{Arc, LazyLock};
use std::thread::JoinHandle;
use std::time::{Duration, Instant};

use parking_lot::{Condvar, Mutex};

use super::memory::PollPage;

const DISARMED: u64 = u64::MAX;
const RUNG: u64 = u64::MAX - 1;

struct Watched {
    /// Nanoseconds since the watchdog's epoch.
    deadline: Arc<AtomicU64>,
    page: PollPage,
    /// How often the deadline is looked at.
    tick: Duration,
}

impl Watched {
    /// Tells whether the deadline has passed, and if so marks it for `disarm` to see.
    fn ring_if_due(&self, now: u64) -> bool {
        let ring = |deadline| (deadline <= now || deadline == RUNG).then_some(RUNG);
        self.deadline.fetch_update(Ordering::SeqCst, Ordering::SeqCst, ring).is_ok()
    }
}

struct Watchdog {
    epoch: Instant,
    watched: Mutex<Vec<Watched>>,
    changed: Condvar,
}

static WATCHDOG: LazyLock<Watchdog> =
    LazyLock::new(|| Watchdog { epoch: Instant::now(), watched: Mutex::default(), changed: Condvar::new() });
static THREAD: LazyLock<io::Result<JoinHandle<()>>> =
    LazyLock::new(|| std::thread::Builder::new().name("watchdog".into()).spawn(|| WATCHDOG.run()));

impl Watchdog {
    fn stamp(&self, time: Instant) -> u64 {
        time.saturating_duration_since(self.epoch).as_nanos().min((RUNG - 1).into()) as u64
    }

    fn run(&self) {
        let mut watched = self.watched.lock();
        loop {
            let now = self.stamp(Instant::now());
            for guest in watched.iter() {
                if guest.ring_if_due(now)
                    && let Err(error) = guest.page.revoke()
                {
                    tracing::error!(%error, "a plugin could not be stopped; trying again");
                }
            }
            let tick = watched.iter().map(|each| each.tick).min().unwrap_or(Duration::from_secs(3600));
            self.changed.wait_for(&mut watched, tick);
        }
    }
}

pub struct Alarm(Arc<AtomicU64>);

impl Alarm {
    /// The watchdog looks at the alarm four times in each `timeout`, but at most once a millisecond.
    pub fn new(page: PollPage, timeout: Duration) -> Result<Self, &'static io::Error> {
        THREAD.as_ref()?;
        let tick = (timeout / 4).clamp(Duration::from_millis(1), Duration::from_millis(100));
        let deadline = Arc::new(AtomicU64::new(DISARMED));
        WATCHDOG.watched.lock().push(Watched { deadline: deadline.clone(), page, tick });
        WATCHDOG.changed.notify_one();
        Ok(Self(deadline))
    }

    pub fn arm(&self, deadline: Instant) {
        self.0.store(WATCHDOG.stamp(deadline), Ordering::Release);
    }

    /// Tells whether the alarm rang, after which the guest cannot run again.
    pub fn disarm(&self) -> bool {
        self.0.swap(DISARMED, Ordering::SeqCst) == RUNG
    }
}

impl Drop for Alarm {
    /// The lock makes sure that the page is not touched once its memory is gone.
    fn drop(&mut self) {
        WATCHDOG.watched.lock().retain(|watched| !Arc::ptr_eq(&watched.deadline, &self.0));
    }
}
