//! The command, and the scheduling thread's loop.

use std::io::Write;
use std::net::SocketAddr;
use std::rc::{Rc, Weak};
use std::sync::Arc;

use anyhow::Context;
use berth_client::Term;
use berth_scheduler::framework::Profile;
use berth_scheduler::{Mode, PodRef, Scheduler};
use parking_lot::Mutex;
use serde_json::json;

use super::routes::Verbs;
use super::unschedulable::UnschedulablePods;
use super::{hooks, scheduler_config};
use crate::bad_input::BadInput;
use crate::cluster::{ClusterArgs, Session, Writer};
use crate::plugin_args::PluginArgs;
use crate::tls::TlsArgs;
use crate::{reload, server};

#[derive(clap::Args)]
pub struct Args {
    #[command(flatten)]
    plugins: PluginArgs,
    #[command(flatten)]
    cluster: ClusterArgs,
    /// Where to serve the verbs, /livez, /readyz and /metrics
    #[arg(long, default_value = "127.0.0.1:10271", value_name = "ADDR", value_parser = server::address)]
    listen: SocketAddr,
    #[command(flatten)]
    tls: TlsArgs,
    /// Print the KubeSchedulerConfiguration that calls this extender, and exit
    #[arg(long, visible_alias = "print-config")]
    print_scheduler_config: bool,
}

pub fn main(args: &Args) -> anyhow::Result<()> {
    let (loader, loaded) = args.plugins.load()?;
    hooks::check(&loaded).context(BadInput)?;
    if args.print_scheduler_config {
        let config = scheduler_config::render(&loaded, args.listen, &args.tls);
        return Ok(std::io::stdout().write_all(config.as_bytes())?);
    }
    let tls = args.tls.load().context(BadInput)?;
    let mut session = Session::new(Mode::Extender, &args.cluster, &loaded)?;
    let unschedulable = Arc::default();
    server::start(&session, args.listen, tls, Some(Verbs::new(&session, Arc::clone(&unschedulable))))?;
    reload::start(&session, args.plugins.clone(), loader, loaded, hooks::check)?;
    session.watch();
    serve(&mut session, &unschedulable)
}

/// kube-scheduler's calls arrive as messages, among the changes to the cluster.
fn serve(session: &mut Session, unschedulable: &Mutex<UnschedulablePods>) -> anyhow::Result<()> {
    let mut writer = session.writer(Term::endless(), None);
    let mut live_profile = first_profile(session.scheduler());
    let mut next_round = None;
    while !session.is_stopping() {
        session.pump(next_round)?;
        let mut unschedulable = unschedulable.lock();
        let profile = first_profile(session.scheduler());
        if !profile.ptr_eq(&live_profile) {
            live_profile = profile;
            unschedulable.check_all(session.scheduler().now());
        }
        next_round = None;
        if session.is_settled() {
            for pod in unschedulable.take_schedulable(session.scheduler_mut()) {
                request_retry(&mut writer, pod);
            }
            next_round = unschedulable.next_round();
        }
        for action in session.scheduler_mut().take_actions() {
            writer.perform(action);
        }
    }
    Ok(())
}

/// A reload replaces the profile, so a new pointer shows that there was a reload.
fn first_profile(scheduler: &Scheduler) -> Weak<Profile> {
    scheduler.profiles().first().map(Rc::downgrade).unwrap_or_default()
}

/// Any edit of a pod makes kube-scheduler try it again, and nothing else can.
fn request_retry(writer: &mut Writer, pod: PodRef) {
    let patch = json!({"metadata": {"uid": pod.uid, "annotations": {"berth/retry": jiff::Timestamp::now()}}});
    writer.patch(pod, patch);
}
