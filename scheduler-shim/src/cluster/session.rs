//! A scheduler that is kept current from a live cluster: what `run`, `extender` and `explain` share.

use std::sync::Arc;
use std::time::{Duration, Instant};

use berth_abi::Kind;
use berth_client::{Access, Api, LeaderClient, Term, identity};
use berth_objects::NodeSelector;
use berth_scheduler::ingest::{Change, WatchedKinds};
use berth_scheduler::metrics::Metrics;
use berth_scheduler::moves::{Plan, Request};
use berth_scheduler::shadow::{Findings, Shadow};
use berth_scheduler::{Installation, Millis, Mode, Scheduler};
use crossbeam::channel::Receiver;
use tokio::runtime::Handle;

use super::batch::{Batch, Progress};
use super::connection::{self, ClusterArgs};
use super::health::Health;
use super::inbox::{Inbox, Message};
use super::planner::Planner;
use super::watches::Watches;
use super::writer::Writer;
use crate::plugins::Loaded;

/// An idle scheduling thread wakes this often, which shows that it is not stuck.
const MAX_WAIT: Millis = 1000;
const LOG_FULL_EVERY: Duration = Duration::from_secs(60);

/// The wall clock is read once, so that timers do not follow its jumps.
struct Clock {
    started: Instant,
    started_at: Millis,
}

impl Clock {
    fn start() -> Self {
        Self { started: Instant::now(), started_at: jiff::Timestamp::now().as_millisecond() }
    }

    fn now(&self) -> Millis {
        self.started_at + self.started.elapsed().as_millis() as Millis
    }
}

fn planned_with(mode: Mode, loaded: &Loaded) -> Option<Loaded> {
    (mode == Mode::Run && loaded.configuration.moves_pods()).then(|| loaded.clone())
}

pub struct Session {
    scheduler: Scheduler,
    /// In `Mode::Shadow`, changes reach the scheduler through the shadow.
    shadow: Option<Shadow>,
    /// What planning needs. `None` unless this scheduler moves pods.
    planned_with: Option<Loaded>,
    mode: Mode,
    installation: Installation,
    api: Api,
    health: Arc<Health>,
    metrics: Arc<Metrics>,
    runtime: Handle,
    inbox: Inbox,
    messages: Receiver<Message>,
    watches: Watches,
    clock: Clock,
    /// A term that has begun, for the driver to take.
    new_term: Option<Arc<Term>>,
    lease_refused: Option<String>,
    /// Scores depend on the cluster's version, so no pod is judged before the first try at reading it.
    awaits_version: bool,
    is_stopping: bool,
    last_batch: Instant,
    last_logged_full: Option<Instant>,
}

impl Session {
    /// Nothing is watched until [`watch`](Self::watch).
    pub fn new(mode: Mode, args: &ClusterArgs, loaded: &Loaded) -> anyhow::Result<Self> {
        Self::with_guard(mode, args, loaded, false)
    }

    pub fn with_guard(mode: Mode, args: &ClusterArgs, loaded: &Loaded, has_guard: bool) -> anyhow::Result<Self> {
        Self::with_access(mode, args, args.access(&loaded.config.client)?, loaded, has_guard)
    }

    /// For a command that has read the kubeconfig already, which a pipe allows only once.
    pub fn with_access(
        mode: Mode,
        args: &ClusterArgs,
        access: Access,
        loaded: &Loaded,
        has_guard: bool,
    ) -> anyhow::Result<Self> {
        let selector = args.node_selector()?;
        // An extender runs no default plugin, so nothing in it counts the pods of other nodes.
        let watched_nodes = selector.as_ref().filter(|_| mode == Mode::Extender).map(ToString::to_string);
        let installation = Installation {
            node_selector: selector.map(NodeSelector::into_selector),
            own_namespaces: [loaded.config.leader_election.namespace.clone()]
                .into_iter()
                .chain(identity::own_namespace())
                .collect(),
            has_guard,
        };
        let metrics = Arc::<Metrics>::default();
        let (inbox, messages) = Inbox::new();
        let runtime = connection::start_io_thread()?;
        let api = connection::connect(&runtime, access, &loaded.config.client, metrics.clone())?;
        connection::stop_on_signals(&runtime, &inbox)?;
        connection::follow_version(&runtime, &api, &inbox);
        let scheduler = loaded.installed_scheduler(mode, installation.clone(), metrics.clone())?;
        let health = Arc::new(Health::new(api.clone(), loaded.config.leader_election.lease_duration));
        Ok(Self {
            scheduler,
            shadow: (mode == Mode::Shadow).then(Shadow::default),
            watches: Watches::new(api.clone(), inbox.clone(), runtime.clone(), watched_nodes),
            planned_with: planned_with(mode, loaded),
            mode,
            installation,
            api,
            health,
            metrics,
            runtime,
            inbox,
            messages,
            clock: Clock::start(),
            new_term: None,
            lease_refused: None,
            awaits_version: true,
            is_stopping: false,
            last_batch: Instant::now(),
            last_logged_full: None,
        })
    }

    pub fn scheduler(&self) -> &Scheduler {
        &self.scheduler
    }

    pub fn scheduler_mut(&mut self) -> &mut Scheduler {
        &mut self.scheduler
    }

    pub fn api(&self) -> &Api {
        &self.api
    }

    pub fn runtime(&self) -> &Handle {
        &self.runtime
    }

    pub fn inbox(&self) -> &Inbox {
        &self.inbox
    }

    pub fn metrics(&self) -> &Arc<Metrics> {
        &self.metrics
    }

    pub fn health(&self) -> &Arc<Health> {
        &self.health
    }

    pub fn watched_kinds(&self) -> &WatchedKinds {
        self.scheduler.watched_kinds()
    }

    /// `field_manager` marks the bindings and updates as this installation's.
    pub fn writer(&self, term: Arc<Term>, field_manager: Option<&str>) -> Writer {
        let client = LeaderClient::new(self.api.clone(), term, field_manager);
        Writer::new(&self.api, client, self.inbox.clone(), &self.runtime, self.metrics.clone())
    }

    /// Has a plan made on another thread, which then hands it to the scheduler.
    pub fn plan(&mut self, id: u64, request: Box<Request>) {
        let Some(loaded) = self.planned_with.clone() else { return };
        let planner = Planner {
            loaded,
            installation: self.installation.clone(),
            mirrors: self.watches.mirrors(),
            kubernetes_minor: self.scheduler.cluster().kubernetes_minor(),
            now: self.scheduler.now(),
        };
        if let Err(error) = planner.start(id, request, self.inbox.clone()) {
            tracing::warn!(%error, "no plan could be made");
            self.scheduler.adopt_plan(id, Plan::default());
        }
    }

    pub fn take_new_term(&mut self) -> Option<Arc<Term>> {
        self.new_term.take()
    }

    pub fn is_stopping(&self) -> bool {
        self.is_stopping
    }

    /// Starts and stops watches to match what the plugins read.
    pub fn watch(&mut self) {
        self.watches.follow(self.scheduler.watched_kinds(), self.planned_with.is_some());
        self.publish_readiness();
    }

    /// Lists the pods and the resource claims again, so that nothing bound or allocated before now is unknown.
    pub fn refresh_placements(&mut self) {
        self.watches.stop(Kind::POD);
        self.watches.stop(berth_devices::api::CLAIMS);
        self.watch();
    }

    /// Whether every kind has been listed, or is known to be missing or refused.
    pub fn is_settled(&self) -> bool {
        !self.awaits_version && self.watches.are_settled()
    }

    /// Whether pods can be placed. Halfway through a list, a new pod may be known and the pod that
    /// took its room not yet.
    pub fn is_whole(&self) -> bool {
        !self.awaits_version && self.watches.are_whole()
    }

    /// Lets the shadow judge a binding, and tells when the shadow has more to do.
    pub fn step_shadow(&mut self, findings: &mut Findings) -> Option<Millis> {
        self.shadow.as_mut()?.step(&mut self.scheduler, findings)
    }

    /// Handles the messages that have arrived, first waiting for a message until `until` on the
    /// scheduler's clock, or for a second.
    pub fn pump(&mut self, until: Option<Millis>) -> anyhow::Result<()> {
        self.health.note_progress();
        let first = self.wait_for_message(until);
        self.scheduler.set_time(self.clock.now());
        self.metrics().snapshot_age.set(self.last_batch.elapsed().as_secs_f64());
        if let Some(message) = first {
            self.handle(message)?;
        }
        // Messages that arrive meanwhile wait for the next call, so that a busy cluster cannot hold up scheduling.
        for _ in 0..self.messages.len() {
            let Ok(message) = self.messages.try_recv() else { break };
            self.handle(message)?;
        }
        Ok(())
    }

    fn wait_for_message(&self, until: Option<Millis>) -> Option<Message> {
        let wait = until.map_or(MAX_WAIT, |until| until.saturating_sub(self.clock.now()).min(MAX_WAIT));
        if wait <= 0 {
            return None;
        }
        self.messages.recv_timeout(Duration::from_millis(wait as u64)).ok()
    }

    fn handle(&mut self, message: Message) -> anyhow::Result<()> {
        match message {
            Message::Changes(batch) => self.apply_batch(batch),
            Message::Task(task) => task(&mut self.scheduler),
            Message::Reloaded(loaded) => self.reload(&loaded)?,
            Message::Version(minor) => self.set_version(minor),
            Message::Elected(term) => self.new_term = Some(term),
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
        self.health.note_progress();
        Ok(())
    }

    fn set_version(&mut self, minor: Option<u32>) {
        if let Some(minor) = minor
            && self.scheduler.cluster().kubernetes_minor() != Some(minor)
        {
            tracing::info!("the cluster runs Kubernetes 1.{minor}");
            self.apply(Change::Version { minor });
        }
        if std::mem::take(&mut self.awaits_version) {
            self.publish_readiness();
        }
    }

    fn apply_batch(&mut self, batch: Batch) {
        if !self.watches.is_running(batch.watch) {
            return;
        }
        for change in batch.changes {
            self.apply(change);
        }
        self.watches.note(batch.watch, &batch.progress);
        if !matches!(batch.progress, Progress::Failed(_)) {
            self.last_batch = Instant::now();
        }
        if !matches!(batch.progress, Progress::Events) {
            self.publish_readiness();
        }
    }

    /// A full snapshot is no reason to stop: the object counts as unreadable until there is room.
    fn apply(&mut self, change: Change) {
        let outcome = match &mut self.shadow {
            Some(shadow) if !self.awaits_version && self.watches.are_settled() => {
                return shadow.observe(&mut self.scheduler, change);
            }
            _ => self.scheduler.apply(change),
        };
        let Err(full) = outcome else { return };
        if self.last_logged_full.is_none_or(|logged| logged.elapsed() >= LOG_FULL_EVERY) {
            tracing::error!("{full}");
            self.last_logged_full = Some(Instant::now());
        }
    }

    fn reload(&mut self, loaded: &Loaded) -> anyhow::Result<()> {
        self.scheduler.configure(&loaded.configuration)?;
        self.planned_with = planned_with(self.mode, loaded);
        self.watch();
        self.metrics().reloads.get_or_create(&[("result", "applied".into())]).inc();
        tracing::info!("the new config and plugins are live");
        Ok(())
    }

    fn publish_readiness(&self) {
        let was_loaded = self.health.not_loaded().is_none();
        let not_loaded = self.why_not_loaded();
        if !was_loaded && not_loaded.is_none() {
            tracing::info!(nodes = self.scheduler.cluster().nodes().len(), "the cluster is loaded");
            if self.scheduler.selects_no_node() {
                tracing::warn!("--node-selector matches no node");
            }
        }
        self.health.set_not_loaded(not_loaded);
    }

    fn why_not_loaded(&self) -> Option<String> {
        if self.is_stopping {
            return Some("stopping".into());
        }
        let refusal = self.lease_refused.as_deref().or(self.scheduler.refusal());
        let why = refusal.map(String::from).or_else(|| self.watches.why_unsettled());
        why.or_else(|| self.awaits_version.then(|| "reading the cluster's version".into()))
    }
}
