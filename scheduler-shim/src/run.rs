//! `run`: a second scheduler, for the pods that name it.

use std::net::SocketAddr;
use std::time::{Duration, Instant};

use tokio::sync::oneshot;

use crate::cli::Plugins;
use crate::cluster::{ClusterArgs, Elector, Session, Term, Writer};
use crate::{reload, server};
use berth_scheduler::Mode;

/// Enough to keep an API server busy. More would only put stale decisions in a queue.
const MAX_BINDINGS_IN_FLIGHT: usize = 64;
/// For each step of a clean shutdown.
const GRACE: Duration = Duration::from_secs(3);

#[derive(clap::Args)]
pub struct Args {
    #[command(flatten)]
    plugins: Plugins,
    #[command(flatten)]
    cluster: ClusterArgs,
    /// Where to serve /livez, /readyz and /metrics
    #[arg(long, default_value = "127.0.0.1:10270", value_name = "ADDR", value_parser = server::address)]
    listen: SocketAddr,
}

pub fn main(args: &Args) -> anyhow::Result<()> {
    let (loader, loaded) = args.plugins.load()?;
    let mut session = Session::new(Mode::Run, &args.cluster, &loaded)?;
    server::start(&session, args.listen, None, None)?;
    let election = loaded.config.leader_election.clone();
    let is_leader = session
        .api
        .metrics
        .is_leader
        .get_or_create(&[("name", berth_scheduler::metrics::label(&election.name))])
        .clone();
    reload::start(&session, args.plugins.clone(), loader, loaded, |_| Ok(()))?;

    // A lease won before the first list needs no second one.
    let (mut elector, (stop_electing, stop)) = (
        election.enabled.then(|| Elector::new(&session.api, session.inbox.clone(), election)),
        oneshot::channel::<()>(),
    );
    let first_term = elector.as_mut().map_or(Some(Term::endless()), |elector| session.runtime.block_on(elector.step()));
    let electing = elector.map(|elector| session.runtime.spawn(elector.run(stop)));
    let lead = |session: &Session, term| Writer::new(&session.api, session.inbox.clone(), &session.runtime, term);
    let mut writer = first_term.map(|term| lead(&session, term));
    tracing::info!("starting as {}", if writer.is_some() { "the leader" } else { "a standby" });
    session.watch();

    let (mut wake_at, mut outcome) = (None, Ok(()));
    while !session.is_stopping {
        is_leader.set(writer.is_some().into());
        outcome = session.pump(wake_at);
        // A failure too hands the lease on.
        session.is_stopping |= outcome.is_err();
        if writer.take_if(|writer| writer.is_over()).map(Writer::stop).is_some() {
            tracing::warn!("the lease is lost; now a standby");
            session.scheduler.stand_down();
        }
        if let Some(term) = session.elected.take() {
            tracing::info!("now the leader");
            session.scheduler.stand_down();
            session.refresh_pods();
            writer = Some(lead(&session, term));
        }
        let can_work = writer.is_some() && session.is_whole() && !session.is_stopping;
        let scheduler = &mut session.scheduler;
        wake_at = can_work
            .then(|| if scheduler.step(MAX_BINDINGS_IN_FLIGHT) { Some(0) } else { scheduler.next_timer() })
            .flatten();
        let actions = scheduler.take_actions();
        if let Some(writer) = &mut writer {
            writer.set_load(scheduler.in_flight());
            actions.into_iter().for_each(|action| writer.perform(action));
        }
    }

    tracing::info!("stopping");
    let deadline = Instant::now() + GRACE;
    while let Some(writer) = writer.as_mut().filter(|_| outcome.is_ok() && Instant::now() < deadline) {
        let was_busy = writer.is_busy();
        outcome = session.pump(Some(session.scheduler.now() + 10));
        session.scheduler.take_actions().into_iter().for_each(|action| writer.perform(action));
        if !was_busy {
            break;
        }
    }
    // A binding that may still land keeps the lease from being handed on early.
    let is_quiet = session.scheduler.in_flight() == 0;
    session.scheduler.stand_down();
    let events = writer.map(Writer::stop);
    let releasing = electing.inspect(|task| if is_quiet { drop(stop_electing) } else { task.abort() });
    session.runtime.block_on(async {
        tokio::time::timeout(GRACE, futures::future::join_all(releasing.into_iter().chain(events))).await.ok()
    });
    outcome
}
