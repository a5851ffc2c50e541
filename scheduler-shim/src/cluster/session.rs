//! A scheduler that is kept current from a live cluster: what `run`, `extender` and `explain` share.

use std::collections::BTreeMap;
use std::path::PathBuf;
use std::sync::Arc;
use std::time::{Duration, Instant};

use anyhow::Context;
use berth_abi::Kind;
use berth_abi::declaration::Read;
use crossbeam::channel::{Receiver, Sender};
use parking_lot::Mutex;
use tokio::runtime::Handle;
use tokio::signal::unix::{SignalKind, signal};
use tokio::sync::{OwnedSemaphorePermit, Semaphore, oneshot};
use tokio::task::AbortHandle;

use super::watch::{Progress, Watch};
use super::{Api, Term};
use crate::bad_input::BadInput;
use crate::plugins::Loaded;
use berth_scheduler::ingest::{Change, Form, WatchedKinds};
use berth_scheduler::metrics::Metrics;
use berth_scheduler::{Mode, Scheduler};

/// Batches of one watch that may wait for the scheduling thread.
const BACKLOG: usize = 256;

#[derive(clap::Args)]
pub struct ClusterArgs {
    /// The cluster [default: $KUBECONFIG, ~/.kube/config, or the pod's service account]
    #[arg(long, value_name = "FILE")]
    kubeconfig: Option<PathBuf>,
    /// See only the nodes with these labels, such as pool=gpu
    #[arg(long, value_name = "SELECTOR")]
    node_selector: Option<String>,
}

pub enum Message {
    Changes {
        watch: u64,
        changes: Vec<Change>,
        progress: Progress,
        _room: Option<OwnedSemaphorePermit>,
    },
    Task(Box<dyn FnOnce(&mut Scheduler) + Send>),
    Reloaded(Box<Loaded>),
    Elected(Arc<Term>),
    /// Why this replica cannot use the lease, or that it can again.
    LeaseRefused(Option<String>),
    Failed(anyhow::Error),
    Stop,
}

/// The way to the scheduling thread.
#[derive(Clone)]
pub struct Inbox {
    sender: Sender<Message>,
    not_ready: Arc<Mutex<Option<String>>>,
}

impl Inbox {
    pub fn send(&self, message: Message) {
        // It is closed only while the process exits.
        let _ = self.sender.send(message);
    }

    /// Has the scheduling thread run `task` between cycles.
    pub fn run(&self, task: impl FnOnce(&mut Scheduler) + Send + 'static) {
        self.send(Message::Task(Box::new(task)));
    }

    /// As [`run`](Self::run), with its result. It is skipped if the asker has gone by then.
    pub async fn ask<T: Send + 'static>(&self, task: impl FnOnce(&mut Scheduler) -> T + Send + 'static) -> Option<T> {
        let (reply, answer) = oneshot::channel();
        self.run(move |scheduler| drop((!reply.is_closed()).then(|| reply.send(task(scheduler)))));
        answer.await.ok()
    }

    /// Why the cluster is not loaded, if it is not.
    pub fn not_ready(&self) -> Option<String> {
        self.not_ready.lock().clone()
    }
}

struct Watching {
    id: u64,
    form: Form,
    is_settled: bool,
    /// False while what is held of the kind is part old and part new, or is no longer kept current.
    is_whole: bool,
    last_failure: Option<String>,
    task: AbortHandle,
}

pub struct Session {
    pub scheduler: Scheduler,
    pub api: Api,
    pub runtime: Handle,
    pub inbox: Inbox,
    /// A term that has begun, for the driver to take.
    pub elected: Option<Arc<Term>>,
    pub is_stopping: bool,
    messages: Receiver<Message>,
    lease_refused: Option<String>,
    node_selector: Option<String>,
    watches: BTreeMap<Read, Watching>,
    watch_ids: u64,
    /// The wall clock is read once, so that timers do not follow its jumps.
    started: (Instant, i64),
    last_report: Instant,
}

impl Session {
    /// Nothing is watched until [`watch`](Self::watch).
    pub fn new(mode: Mode, args: &ClusterArgs, loaded: &Loaded) -> anyhow::Result<Self> {
        let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build()?;
        let (metrics, (sender, messages)) = (Arc::<Metrics>::default(), crossbeam::channel::unbounded());
        let inbox = Inbox { sender, not_ready: Arc::new(Some("starting".into()).into()) };
        let connect = Api::connect(args.kubeconfig.as_deref(), &loaded.config.client, metrics.clone());
        let api = runtime.block_on(connect).context(BadInput)?;
        for kind in [SignalKind::terminate(), SignalKind::interrupt()] {
            let (mut signal, inbox) = (runtime.block_on(async { signal(kind) })?, inbox.clone());
            runtime.spawn(async move { signal.recv().await.map(|()| inbox.send(Message::Stop)) });
        }
        let handle = runtime.handle().clone();
        std::thread::Builder::new().name("io".into()).spawn(move || runtime.block_on(std::future::pending::<()>()))?;
        Ok(Self {
            scheduler: loaded.scheduler(mode, metrics)?,
            runtime: handle,
            elected: None,
            is_stopping: false,
            lease_refused: None,
            node_selector: args.node_selector.clone(),
            watches: BTreeMap::new(),
            watch_ids: 0,
            started: (Instant::now(), jiff::Timestamp::now().as_millisecond()),
            last_report: Instant::now(),
            api,
            inbox,
            messages,
        })
    }

    pub fn watched_kinds(&self) -> &WatchedKinds {
        self.scheduler.watched_kinds()
    }

    /// Starts and stops watches to match what the plugins read.
    pub fn watch(&mut self) {
        let kinds = self.scheduler.watched_kinds();
        for (_, unwanted) in self.watches.extract_if(.., |kind, watching| kinds.get(kind) != Some(watching.form)) {
            unwanted.task.abort();
        }
        for (kind, form) in kinds.iter() {
            self.watches.entry(kind.clone()).or_insert_with(|| {
                self.watch_ids += 1;
                let (id, api, inbox, room) =
                    (self.watch_ids, self.api.clone(), self.inbox.clone(), Arc::new(Semaphore::new(BACKLOG)));
                let label_selector = self.node_selector.clone().filter(|_| kind.as_kind() == Kind::NODE);
                let watch = Watch { id, api, kind: kind.clone().into(), form, label_selector, inbox, room };
                let task = self.runtime.spawn(watch.run()).abort_handle();
                Watching { id, form, is_settled: false, is_whole: false, last_failure: None, task }
            });
        }
        self.publish_readiness();
    }

    /// Lists the pods again, so that nothing bound before now is unknown.
    pub fn refresh_pods(&mut self) {
        self.watches.remove(&Kind::POD.into()).inspect(|watching| watching.task.abort());
        self.watch();
    }

    /// Whether every kind has been listed, or is known to be missing or refused.
    pub fn is_settled(&self) -> bool {
        self.watches.values().all(|watching| watching.is_settled)
    }

    /// Whether pods can be placed. Halfway through a list, a new pod may be known and the pod that
    /// took its room not yet.
    pub fn is_whole(&self) -> bool {
        self.watches.values().all(|watching| watching.is_whole)
    }

    fn publish_readiness(&self) {
        let loading = self.watches.iter().find(|(_, watching)| !watching.is_settled).map(|(kind, watching)| {
            watching.last_failure.clone().unwrap_or_else(|| format!("loading {}", kind.resource))
        });
        let not_ready = self.lease_refused.as_deref().or(self.scheduler.refusal()).map(String::from).or(loading);
        let not_ready = self.is_stopping.then(|| "stopping".into()).or(not_ready);
        if std::mem::replace(&mut *self.inbox.not_ready.lock(), not_ready.clone()).is_some() && not_ready.is_none() {
            tracing::info!(nodes = self.scheduler.cluster().nodes().len(), "the cluster is loaded");
        }
    }

    fn read_clock(&mut self) {
        self.scheduler.set_time(self.started.1 + self.started.0.elapsed().as_millis() as i64);
    }

    /// Handles the messages that have arrived, first waiting for one until `until` on the
    /// scheduler's clock, or for a second.
    pub fn pump(&mut self, until: Option<i64>) -> anyhow::Result<()> {
        self.read_clock();
        let wait = until.map_or(1000, |until| until.saturating_sub(self.scheduler.now()).clamp(0, 1000));
        let first = (wait > 0).then(|| self.messages.recv_timeout(Duration::from_millis(wait as u64)).ok()).flatten();
        self.read_clock();
        self.api.metrics.snapshot_age.set(self.last_report.elapsed().as_secs_f64());
        first.map(|message| self.handle(message)).transpose()?;
        for _ in 0..self.messages.len() {
            self.messages.try_recv().ok().map(|message| self.handle(message)).transpose()?;
        }
        Ok(())
    }

    fn handle(&mut self, message: Message) -> anyhow::Result<()> {
        match message {
            Message::Changes { watch, changes, progress, _room } => {
                let Some(watching) = self.watches.values_mut().find(|watching| watching.id == watch) else {
                    return Ok(());
                };
                let is_news = !matches!(progress, Progress::Events);
                match progress {
                    Progress::Events => {}
                    Progress::Partial => (watching.is_whole, watching.last_failure) = (false, None),
                    Progress::Settled => (watching.is_settled, watching.is_whole) = (true, true),
                    Progress::Failed(why) => {
                        watching.last_failure = Some(why);
                        self.publish_readiness();
                        return Ok(());
                    }
                }
                let mut refusal = None;
                for change in changes {
                    refusal = self.scheduler.apply(change).err().or(refusal);
                }
                if let Some(full) = refusal {
                    tracing::error!("{full}");
                }
                self.last_report = Instant::now();
                if is_news {
                    self.publish_readiness();
                }
            }
            Message::Task(task) => task(&mut self.scheduler),
            Message::Reloaded(loaded) => {
                self.scheduler.configure(&loaded.configuration)?;
                self.watch();
                self.api.metrics.reloads.get_or_create(&[("result", "applied".into())]).inc();
                tracing::info!("the new config and plugins are live");
            }
            Message::Elected(term) => self.elected = Some(term),
            Message::LeaseRefused(why) => {
                self.lease_refused = why;
                self.publish_readiness();
            }
            Message::Failed(error) => return Err(error),
            Message::Stop => {
                self.is_stopping = true;
                self.publish_readiness();
            }
        }
        Ok(())
    }
}
