//! Kubernetes events. They yield to bindings, which cost the API server about as much.

use std::hash::BuildHasher;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::time::{Duration, Instant};

use http::Method;
use rustc_hash::{FxBuildHasher, FxHashMap};
use serde_json::json;
use tokio::runtime::Handle;
use tokio::sync::{Semaphore, mpsc};

use super::api::Api;
use super::lease::{hostname, micro_time};
use berth_scheduler::PodRef;
use berth_scheduler::text::printable;

const QUEUE: usize = 50_000;
const WRITERS: u32 = 8;
/// With this many bindings in flight, events wait, though not for longer than `MAX_DELAY`.
const BUSY: usize = 16;
const MAX_DELAY: Duration = Duration::from_secs(30);
/// An event that repeats one from this recently is not written again.
const REPEAT: Duration = Duration::from_secs(600);

pub struct Event {
    pub pod: PodRef,
    pub is_warning: bool,
    pub reason: String,
    pub action: &'static str,
    pub note: String,
}

/// When each event was last written, by its hash.
struct Recent {
    written: FxHashMap<u64, Instant>,
    swept: Instant,
}

impl Recent {
    fn is_repeat(&mut self, key: u64, now: Instant) -> bool {
        if now - self.swept >= REPEAT {
            self.written.retain(|_, last| now - *last < REPEAT);
            self.swept = now;
        }
        if self.written.len() >= QUEUE {
            self.written.clear();
        }
        let is_repeat = self.written.get(&key).is_some_and(|last| now - *last < REPEAT);
        if !is_repeat {
            self.written.insert(key, now);
        }
        is_repeat
    }
}

pub struct Recorder {
    queue: mpsc::Sender<(Event, String, Instant)>,
    recent: Recent,
    api: Api,
    /// The bindings in flight.
    pub load: Arc<AtomicUsize>,
    /// Ends once the recorder is dropped and its queue is written.
    pub task: tokio::task::JoinHandle<()>,
}

impl Recorder {
    pub fn start(api: &Api, runtime: &Handle) -> Self {
        let ((queue, events), load) = (mpsc::channel(QUEUE), Arc::<AtomicUsize>::default());
        let task = runtime.spawn(write_all(api.throttled_apart(), events, load.clone()));
        let recent = Recent { written: FxHashMap::default(), swept: Instant::now() };
        Self { queue, recent, api: api.clone(), load, task }
    }

    pub fn record(&mut self, event: Event) {
        let now = Instant::now();
        let key = || FxBuildHasher.hash_one((&event.pod.uid, &event.reason, &event.note));
        if event.action != "Binding" && self.recent.is_repeat(key(), now) {
            return;
        }
        if self.queue.try_send((event, micro_time(), now)).is_err() {
            self.api.metrics.dropped_events.inc();
        }
    }
}

async fn write_all(api: Api, mut events: mpsc::Receiver<(Event, String, Instant)>, load: Arc<AtomicUsize>) {
    let (writers, host, failures) =
        (Arc::new(Semaphore::new(WRITERS as usize)), hostname(), Arc::new(AtomicUsize::new(0)));
    while let Some((Event { pod, is_warning, reason, action, note }, time, queued)) = events.recv().await {
        while load.load(Ordering::Relaxed) >= BUSY && queued.elapsed() < MAX_DELAY && events.len() < QUEUE / 2 {
            tokio::time::sleep(Duration::from_millis(20)).await;
        }
        let Ok(writer) = writers.clone().acquire_owned().await else { return };
        let prefix = pod.name[..pod.name.floor_char_boundary(230)].trim_end_matches(['.', '-']);
        let body = json!({
            "metadata": {"name": format!("{prefix}.{:016x}", fastrand::u64(..))},
            "eventTime": time,
            "reportingController": pod.scheduler,
            "reportingInstance": printable(&format!("{}-{host}", pod.scheduler), 128),
            "type": if is_warning { "Warning" } else { "Normal" },
            "action": action,
            "reason": reason,
            "note": printable(&note, 1024),
            "regarding": {"apiVersion": "v1", "kind": "Pod", "namespace": pod.namespace, "name": pod.name, "uid": pod.uid},
        });
        let (api, failures) = (api.clone(), failures.clone());
        tokio::spawn(async move {
            let path = format!("/apis/events.k8s.io/v1/namespaces/{}/events", pod.namespace);
            for tries in 0.. {
                api.throttle().await;
                match api.call(Method::POST, &path, Some(&body)).await {
                    Err(error) if error.is_transient() && tries < 5 => error.pause(tries).await,
                    // A conflict means that an earlier try got through.
                    Err(error) if error.code != Some(409) => {
                        api.metrics.dropped_events.inc();
                        if (failures.fetch_add(1, Ordering::Relaxed) + 1).is_power_of_two() {
                            tracing::warn!(%error, "an event could not be written");
                        }
                        break;
                    }
                    _ => break,
                }
            }
            drop(writer);
        });
    }
    drop(writers.acquire_many(WRITERS).await);
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_event_is_a_repeat_for_a_while_and_then_forgotten() {
        let start = Instant::now();
        let mut recent = Recent { written: FxHashMap::default(), swept: start };
        let answers = [0, 1, 2, 3].map(|halves| recent.is_repeat(0, start + REPEAT / 2 * halves));
        assert_eq!(answers, [false, true, false, true]);
        assert!((4..1000).all(|halves| !recent.is_repeat(halves.into(), start + REPEAT / 2 * halves)));
        assert!(recent.written.len() <= 4);
    }
}
