//! `run`: a second scheduler, for the pods that name it.

use std::net::SocketAddr;
use std::sync::Arc;
use std::time::{Duration, Instant};

use berth_client::{Election, Term};
use berth_scheduler::{Action, Millis, Mode, metrics};

use crate::cluster::{Campaign, ClusterArgs, Session, Writer};
use crate::config::LeaderElection;
use crate::guard::{self, Guard, GuardArgs};
use crate::plugin_args::PluginArgs;
use crate::questions::{Desk, announce};
use crate::{reload, server, shadow};

/// Enough to keep an API server busy. More would only put stale decisions in a queue.
const MAX_BINDINGS_IN_FLIGHT: usize = 64;
/// The time allowed for each step of a clean shutdown.
const GRACE: Duration = Duration::from_secs(3);
/// How often a shutdown looks whether the writes have finished.
const SHUTDOWN_POLL: Millis = 10;

#[derive(clap::Args)]
pub struct Args {
    #[command(flatten)]
    plugins: PluginArgs,
    #[command(flatten)]
    cluster: ClusterArgs,
    #[command(flatten)]
    guard: GuardArgs,
    /// Where to serve /livez, /readyz and /metrics, and the answers for explain
    #[arg(long, default_value = "127.0.0.1:10270", value_name = "ADDR", value_parser = server::address)]
    listen: SocketAddr,
    /// Write nothing, and report at /shadow how Berth judges another scheduler's bindings
    #[arg(long)]
    shadow: bool,
}

pub fn main(args: &Args) -> anyhow::Result<()> {
    if args.shadow {
        return shadow::follow(&args.plugins, &args.cluster, args.listen);
    }
    let (loader, loaded) = args.plugins.load()?;
    let settings = loaded.config.leader_election.clone();
    let mut election = settings.election(args.cluster.node_selector()?.as_ref());
    if args.guard.only_prints() {
        return args.guard.print_config(&election);
    }
    let session = Session::with_guard(Mode::Run, &args.cluster, &loaded, args.guard.is_enabled())?;
    let desk = Desk::new(session.inbox().clone());
    let address = server::start(&session, args.listen, None, Some(desk.clone()))?;
    announce(&mut election, address);
    let guard = args.guard.start(&session, &mut election)?;
    if guard.is_none() {
        tracing::info!("the guard is not in effect without --guard-listen, so Berth gives way to other schedulers");
    }
    reload::start(&session, args.plugins.clone(), loader, loaded, |_| Ok(()))?;

    let mut replica = Replica::start(session, desk, guard, &settings, election);
    let mut outcome = replica.schedule_until_stopped();
    tracing::info!("stopping");
    if outcome.is_ok() {
        outcome = replica.finish_writes();
    }
    // The Lease is handed on after a failure too.
    replica.leave();
    outcome
}

struct Replica {
    session: Session,
    desk: Desk,
    /// `None` on a standby.
    writer: Option<Writer>,
    campaign: Option<Campaign>,
    guard: Option<Guard>,
    /// Set if there is a guard, which lets the writes with this mark pass unasked.
    field_manager: Option<String>,
}

impl Replica {
    fn start(
        session: Session,
        desk: Desk,
        guard: Option<Guard>,
        settings: &LeaderElection,
        election: Election,
    ) -> Self {
        let labels = [("name", metrics::label(&election.name))];
        let is_leader = session.metrics().is_leader.get_or_create(&labels).clone();
        let lease = format!("{}/{}", election.namespace, election.name);
        let field_manager = guard.is_some().then(|| guard::field_manager(&election));
        let mut replica = Self { session, desk, writer: None, campaign: None, guard, field_manager };
        let session = &replica.session;
        let first_term = if settings.enabled {
            // A Lease that is won before the first list needs no second list.
            let (campaign, term) = Campaign::start(session, election, is_leader);
            replica.campaign = Some(campaign);
            term
        } else {
            is_leader.set(1);
            Some(Term::endless())
        };
        tracing::info!(lease, "starting as {}", if first_term.is_some() { "the leader" } else { "a standby" });
        match first_term {
            Some(term) => replica.lead(term),
            None => replica.warn_of_shared_lease(settings),
        }
        replica.session.watch();
        replica
    }

    fn schedule_until_stopped(&mut self) -> anyhow::Result<()> {
        let mut next_step = None;
        while !self.session.is_stopping() {
            self.session.pump(next_step)?;
            self.follow_election();
            next_step = self.step();
            self.perform_actions();
        }
        Ok(())
    }

    fn follow_election(&mut self) {
        if let Some(writer) = self.writer.take_if(|writer| writer.is_term_over()) {
            tracing::warn!("the lease is lost; now a standby");
            writer.stop();
            self.session.scheduler_mut().stand_down();
        }
        if let Some(term) = self.session.take_new_term() {
            tracing::info!("now the leader");
            self.session.scheduler_mut().stand_down();
            self.session.refresh_placements();
            self.lead(term);
        }
    }

    fn lead(&mut self, term: Arc<Term>) {
        self.writer = Some(self.session.writer(Arc::clone(&term), self.field_manager.as_deref()));
        self.desk.set_term(Arc::clone(&term));
        if let Some(guard) = &self.guard {
            guard.set_term(Some(term));
        }
    }

    /// A second installation that keeps the default Lease would wait for ever.
    fn warn_of_shared_lease(&self, settings: &LeaderElection) {
        let has_default_profile = self.session.scheduler().profiles().iter().any(|profile| profile.name() == "berth");
        if settings.name.is_none() && !has_default_profile {
            tracing::warn!("if the Lease's holder is another installation of Berth, set leaderElection.resourceName");
        }
    }

    /// Tries a pod if this replica may, and tells when to step again if no message comes first.
    fn step(&mut self) -> Option<Millis> {
        if self.writer.is_none() || !self.session.is_whole() || self.session.is_stopping() {
            return None;
        }
        let scheduler = self.session.scheduler_mut();
        let has_worked = scheduler.step(MAX_BINDINGS_IN_FLIGHT);
        if has_worked { Some(0) } else { scheduler.next_timer() }
    }

    /// A standby has no writer, and drops the actions.
    fn perform_actions(&mut self) {
        let actions = self.session.scheduler_mut().take_actions();
        let Some(writer) = &mut self.writer else { return };
        writer.set_bindings_in_flight(self.session.scheduler().in_flight());
        for action in actions {
            match action {
                Action::Plan { id, request } => self.session.plan(id, request),
                action => writer.perform(action),
            }
        }
    }

    fn finish_writes(&mut self) -> anyhow::Result<()> {
        let deadline = Instant::now() + GRACE;
        let mut was_busy = true;
        // One more round runs after the writer is idle, since the last write's result is still in the inbox.
        while was_busy && Instant::now() < deadline {
            was_busy = self.writer.as_mut().is_some_and(Writer::is_busy);
            self.session.pump(Some(self.session.scheduler().now() + SHUTDOWN_POLL))?;
            self.perform_actions();
        }
        Ok(())
    }

    /// Hands the Lease on, and writes the events that are queued.
    fn leave(mut self) {
        if let Some(guard) = &self.guard {
            guard.set_term(None);
        }
        let binding_may_land = self.session.scheduler().in_flight() > 0;
        self.session.scheduler_mut().stand_down();
        let mut tasks = Vec::from_iter(self.writer.map(Writer::stop));
        match self.campaign {
            // The Lease expires instead, which gives the binding time.
            Some(campaign) if binding_may_land => campaign.let_lease_expire(),
            Some(campaign) => tasks.push(campaign.release_lease()),
            None => {}
        }
        self.session.runtime().block_on(async {
            let _ = tokio::time::timeout(GRACE, futures::future::join_all(tasks)).await;
        });
    }
}
