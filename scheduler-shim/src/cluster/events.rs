//! Kubernetes events. They yield to bindings, which cost the API server about as much.

use std::hash::BuildHasher;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::time::{Duration, Instant};

use berth_client::identity::{hostname, micro_time};
use berth_client::{Api, ApiError, Verb, with_retries};
use berth_scheduler::PodRef;
use berth_scheduler::metrics::Metrics;
use berth_scheduler::text::printable;
use parking_lot::Mutex;
use rustc_hash::{FxBuildHasher, FxHashMap};
use serde_json::{Value, json};
use tokio::runtime::Handle;
use tokio::sync::mpsc;
use tokio::task::{JoinHandle, JoinSet};

const QUEUE: usize = 50_000;
const MAX_IN_FLIGHT: usize = 8;
/// With this many bindings in flight, events wait, though not for longer than `MAX_DELAY`.
const BUSY: usize = 16;
const MAX_DELAY: Duration = Duration::from_secs(30);
/// The same event is written at most once in this time.
const REPEAT: Duration = Duration::from_secs(600);

/// The object that an event is about.
#[derive(Hash)]
struct Regarding {
    kind: &'static str,
    namespace: Option<String>,
    name: String,
    uid: String,
}

#[derive(Hash)]
pub struct Event {
    regarding: Regarding,
    /// The scheduler's name.
    reporter: String,
    is_warning: bool,
    action: &'static str,
    reason: String,
    note: String,
}

impl Event {
    pub fn on_pod(pod: PodRef, action: &'static str, reason: &str, note: String) -> Self {
        let regarding = Regarding { kind: "Pod", namespace: Some(pod.namespace), name: pod.name, uid: pod.uid };
        Self { regarding, reporter: pod.scheduler, is_warning: false, action, reason: reason.into(), note }
    }

    /// A node belongs to no profile, so the reporter is the program.
    pub fn on_node(name: String, uid: String, reason: &str, note: String) -> Self {
        let regarding = Regarding { kind: "Node", namespace: None, name, uid };
        Self {
            regarding,
            reporter: "berth".into(),
            is_warning: false,
            action: "Scheduling",
            reason: reason.into(),
            note,
        }
    }

    pub fn warning(self) -> Self {
        Self { is_warning: true, ..self }
    }
}

struct Queued {
    event: Event,
    event_time: String,
    queued_at: Instant,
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

#[derive(Clone)]
pub struct Recorder {
    metrics: Arc<Metrics>,
    queue: mpsc::Sender<Queued>,
    recent: Arc<Mutex<Recent>>,
    bindings_in_flight: Arc<AtomicUsize>,
}

impl Recorder {
    /// The task ends once every clone of the recorder is dropped and the queue is written.
    pub fn start(api: &Api, runtime: &Handle, metrics: Arc<Metrics>) -> (Self, JoinHandle<()>) {
        let (sender, receiver) = mpsc::channel(QUEUE);
        let recent = Recent { written: FxHashMap::default(), swept: Instant::now() };
        let recorder = Self {
            metrics: metrics.clone(),
            queue: sender,
            recent: Arc::new(Mutex::new(recent)),
            bindings_in_flight: Arc::default(),
        };
        // Events must not use up the allowance of bindings.
        let api = api.throttled_apart();
        let task = runtime.spawn(write_all(api, metrics, receiver, recorder.bindings_in_flight.clone()));
        (recorder, task)
    }

    pub fn set_bindings_in_flight(&self, count: usize) {
        self.bindings_in_flight.store(count, Ordering::Relaxed);
    }

    pub fn record(&self, event: Event) {
        let queued = Queued { event, event_time: micro_time(), queued_at: Instant::now() };
        if self.queue.try_send(queued).is_err() {
            self.metrics.dropped_events.inc();
        }
    }

    /// For an event that each attempt may raise again.
    pub fn record_unless_repeat(&self, event: Event) {
        let is_repeat = self.recent.lock().is_repeat(FxBuildHasher.hash_one(&event), Instant::now());
        if !is_repeat {
            self.record(event);
        }
    }
}

async fn write_all(
    api: Api,
    metrics: Arc<Metrics>,
    mut queue: mpsc::Receiver<Queued>,
    bindings_in_flight: Arc<AtomicUsize>,
) {
    let host = hostname();
    let failures = Arc::new(AtomicUsize::new(0));
    let mut writes = JoinSet::new();
    while let Some(queued) = queue.recv().await {
        while bindings_in_flight.load(Ordering::Relaxed) >= BUSY
            && queued.queued_at.elapsed() < MAX_DELAY
            && queue.len() < QUEUE / 2
        {
            tokio::time::sleep(Duration::from_millis(20)).await;
        }
        if writes.len() >= MAX_IN_FLIGHT {
            writes.join_next().await;
        }
        let api = api.clone();
        let metrics = metrics.clone();
        let failures = failures.clone();
        let path = queued.path();
        let manifest = queued.manifest(&host);
        writes.spawn(async move {
            let Err(error) = write(&api, &path, &manifest).await else { return };
            metrics.dropped_events.inc();
            let failures = failures.fetch_add(1, Ordering::Relaxed) + 1;
            if failures.is_power_of_two() {
                tracing::warn!(%error, "an event could not be written");
            }
        });
    }
    while writes.join_next().await.is_some() {}
}

async fn write(api: &Api, path: &str, manifest: &Value) -> Result<(), ApiError> {
    match with_retries(|| api.call(Verb::Create(manifest), path)).await {
        // A conflict means that an earlier try got through.
        Err(error) if !error.is_conflict() => Err(error),
        _ => Ok(()),
    }
}

impl Queued {
    fn path(&self) -> String {
        let namespace = self.event.regarding.namespace.as_deref().unwrap_or("default");
        format!("/apis/events.k8s.io/v1/namespaces/{namespace}/events")
    }

    fn manifest(&self, host: &str) -> Value {
        let event = &self.event;
        let Regarding { kind, namespace, name, uid } = &event.regarding;
        let prefix = name[..name.floor_char_boundary(230)].trim_end_matches(['.', '-']);
        json!({
            "metadata": {"name": format!("{prefix}.{:016x}", fastrand::u64(..))},
            "eventTime": self.event_time,
            "reportingController": event.reporter,
            "reportingInstance": printable(&format!("{}-{host}", event.reporter), 128),
            "type": if event.is_warning { "Warning" } else { "Normal" },
            "action": event.action,
            "reason": event.reason,
            "note": printable(&event.note, 1024),
            "regarding": {"apiVersion": "v1", "kind": kind, "namespace": namespace, "name": name, "uid": uid},
        })
    }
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
