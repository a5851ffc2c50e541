//! `extender`: plugins for the stock scheduler's pods, over its extender protocol.

mod rejected;
mod verbs;

use std::net::SocketAddr;
use std::sync::Arc;
use std::time::{Duration, Instant};

use anyhow::{Context, bail};
use berth_abi::Hook;
use berth_module::Abi;
use http::{Method, Request, StatusCode};
use http_body_util::{BodyExt, LengthLimitError, Limited};
use hyper::body::{Body, Incoming};
use parking_lot::Mutex;
use serde_json::json;

use self::rejected::Rejected;
use self::verbs::Exchange;
use crate::bad_input::BadInput;
use crate::cli::Plugins;
use crate::cluster::{ClusterArgs, Inbox, Session, Term, Writer};
use crate::plugins::Loaded;
use crate::reload;
use crate::server::{self, Response};
use crate::tls::TlsArgs;
use berth_scheduler::Mode;
use berth_scheduler::metrics::Metrics;
use berth_scheduler::text::printable;

/// Without `nodeCacheCapable`, a request holds every node whole: about 60 MB for 5,000.
const MAX_BODY_BYTES: usize = 256 << 20;
const BODY_TIMEOUT: Duration = Duration::from_secs(30);

#[derive(clap::Args)]
pub struct Args {
    #[command(flatten)]
    plugins: Plugins,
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

/// The plugins that run at a hook, with their weights.
fn guests_at(loaded: &Loaded, hook: Hook) -> Vec<(&str, &berth_engine::Plugin, i64)> {
    let mut found = Vec::new();
    for (profile, guests) in loaded.configuration.profiles.iter().zip(&loaded.guests_by_profile) {
        for enabled in profile.at(hook) {
            if let Some(guest) = &guests[enabled.plugin] {
                found.push((profile.plugins()[enabled.plugin].name.as_str(), &*guest.plugin, enabled.weight));
            }
        }
    }
    found
}

/// Refuses what cannot work without being told which node was chosen.
fn check(loaded: &Loaded) -> anyhow::Result<()> {
    for hook in
        [Hook::Reserve, Hook::Permit, Hook::QueueSort, Hook::PostFilter, Hook::PreBind, Hook::Bind, Hook::PostBind]
    {
        for (name, plugin, _) in guests_at(loaded, hook) {
            // The peer's SDK can export every hook, used or not.
            let exports_all = plugin.module().abi() == Abi::Protobuf && plugin.declaration().hooks.iter().count() >= 13;
            if matches!(hook, Hook::Reserve | Hook::Permit) && !exports_all {
                bail!(
                    "plugin {name} has a {hook} hook, which an extender is never called for; use `scheduler-shim run`"
                );
            }
            tracing::warn!(plugin = name, "an extender never runs its {hook} hook; `scheduler-shim run` does");
        }
    }
    Ok(())
}

fn scheduler_config(args: &Args, loaded: &Loaded) -> anyhow::Result<String> {
    let weights: i64 = guests_at(loaded, Hook::Score).iter().map(|(.., weight)| weight.abs()).sum();
    let weight = weights / loaded.config.profiles.len().max(1) as i64;
    let (scheme, mut address) = (if args.tls.tls_cert.is_some() { "https" } else { "http" }, args.listen);
    if address.ip().is_unspecified() {
        address.set_ip(std::net::Ipv4Addr::LOCALHOST.into());
    }
    let mut lines = vec![
        "apiVersion: kubescheduler.config.k8s.io/v1".into(),
        "kind: KubeSchedulerConfiguration".into(),
        "# kube-scheduler does not top up a sample of nodes that an extender has rejected.".into(),
        "percentageOfNodesToScore: 100".into(),
        "extenders:".into(),
        format!("  - urlPrefix: {scheme}://{address}"),
        "    nodeCacheCapable: true".into(),
        "    filterVerb: filter".into(),
        "    preemptVerb: preempt".into(),
        "    prioritizeVerb: prioritize".into(),
        format!("    weight: {}", weight.max(1)),
    ];
    if args.tls.tls_cert.is_some() {
        lines.extend(
            ["    enableHTTPS: true", "    tlsConfig:", "      caFile: /etc/kubernetes/berth/ca.crt"].map(String::from),
        );
    }
    if args.tls.client_ca.is_some() {
        lines.extend(
            ["certFile: /etc/kubernetes/berth/client.crt", "keyFile: /etc/kubernetes/berth/client.key"]
                .map(|it| format!("      {it}")),
        );
    }
    Ok(lines.join("\n") + "\n")
}

pub fn main(args: &Args) -> anyhow::Result<()> {
    let (loader, loaded) = args.plugins.load()?;
    check(&loaded).context(BadInput)?;
    if args.print_scheduler_config {
        return Ok(std::io::Write::write_all(&mut std::io::stdout(), scheduler_config(args, &loaded)?.as_bytes())?);
    }
    let tls = args.tls.load().context(BadInput)?;
    let mut session = Session::new(Mode::Extender, &args.cluster, &loaded)?;
    let shared = Arc::new(Mutex::new(Shared { rejected: Rejected::default() }));
    let verbs = Verbs { inbox: session.inbox.clone(), metrics: session.api.metrics.clone(), shared: shared.clone() };
    server::start(&session, args.listen, tls, Some(verbs))?;
    reload::start(&session, args.plugins.clone(), loader, loaded, check)?;
    session.watch();

    let (mut writer, mut wake_at) =
        (Writer::new(&session.api, session.inbox.clone(), &session.runtime, Term::endless()), None);
    while !session.is_stopping {
        session.pump(wake_at)?;
        let Shared { rejected } = &mut *shared.lock();
        if session.is_settled() {
            for pod in rejected.now_fitting(&mut session.scheduler) {
                // Any edit of a pod makes kube-scheduler try it again, and nothing else can.
                let annotations = json!({"berth/retry": jiff::Timestamp::now()});
                writer.patch(pod.clone(), json!({"metadata": {"uid": pod.uid, "annotations": annotations}}));
            }
            wake_at = rejected.next_check();
        }
        session.scheduler.take_actions().into_iter().for_each(|action| writer.perform(action));
    }
    Ok(())
}

/// Used on the scheduling thread alone; the lock lets requests carry it there.
struct Shared {
    rejected: Rejected,
}

/// Takes kube-scheduler's calls.
#[derive(Clone)]
pub struct Verbs {
    inbox: Inbox,
    metrics: Arc<Metrics>,
    shared: Arc<Mutex<Shared>>,
}

impl Verbs {
    pub async fn answer(&self, request: Request<Incoming>, is_trusted: bool) -> Response {
        let verb =
            ["filter", "prioritize"].into_iter().find(|verb| request.uri().path().ends_with(verb)).unwrap_or("preempt");
        let started = Instant::now();
        let (status, body) = match self.exchange(verb, request, is_trusted).await {
            Ok(body) => (StatusCode::OK, body),
            Err((status, error)) => (status, json!({"Error": printable(&error, 2048)}).to_string().into()),
        };
        let labels = [("verb", verb.into()), ("code", status.as_str().to_owned().into())];
        self.metrics.extender_duration.get_or_create(&labels).observe(started.elapsed().as_secs_f64());
        server::reply(status, "application/json", body)
    }

    async fn exchange(
        &self,
        verb: &'static str,
        request: Request<Incoming>,
        is_trusted: bool,
    ) -> Result<Vec<u8>, (StatusCode, String)> {
        let too_large = || (StatusCode::PAYLOAD_TOO_LARGE, "the body is over 256 MiB; set nodeCacheCapable".into());
        if !is_trusted {
            return Err((StatusCode::UNAUTHORIZED, "a client certificate is required".into()));
        } else if request.method() != Method::POST {
            return Err((StatusCode::METHOD_NOT_ALLOWED, "use POST".into()));
        } else if request.body().size_hint().lower() > MAX_BODY_BYTES as u64 {
            return Err(too_large());
        }
        let body = match tokio::time::timeout(BODY_TIMEOUT, Limited::new(request.into_body(), MAX_BODY_BYTES).collect())
            .await
        {
            Ok(Ok(body)) => body.to_bytes(),
            Ok(Err(error)) if error.is::<LengthLimitError>() => return Err(too_large()),
            _ => return Err((StatusCode::BAD_REQUEST, "the body did not arrive whole".into())),
        };
        let (shared, inbox) = (self.shared.clone(), self.inbox.clone());
        let answer = self.inbox.ask(move |scheduler| {
            if let Some(why) = inbox.not_ready().filter(|_| scheduler.refusal().is_none()) {
                return Err((StatusCode::SERVICE_UNAVAILABLE, why));
            }
            let Shared { rejected } = &mut *shared.lock();
            Exchange { scheduler }.answer(verb, &body, rejected)
        });
        answer.await.unwrap_or(Err((StatusCode::SERVICE_UNAVAILABLE, "stopping".into())))
    }
}
