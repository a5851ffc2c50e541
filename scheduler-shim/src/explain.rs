//! `explain`: why a pod is Pending, or why it is where it is. It only reads from the cluster.

use std::io::{self, Write};
use std::sync::Arc;
use std::time::{Duration, Instant};

use anyhow::{Context, anyhow, bail, ensure};
use berth_abi::Kind;
use berth_client::Verb;
use berth_scheduler::ingest::Change;
use berth_scheduler::text::printable;
use berth_scheduler::{Explanation, Mode, NodeReport};
use serde::Serialize;
use serde_json::Value;

use crate::bad_input::BadInput;
use crate::cluster::{ClusterArgs, Session, pod_path};
use crate::plugin_args::PluginArgs;
use crate::simulate::{Format, nodes_table};

const LOAD_TIMEOUT: Duration = Duration::from_secs(300);

#[derive(clap::Args)]
pub struct Args {
    /// The pod; without a namespace, it is in default
    #[arg(value_name = "NAMESPACE/POD")]
    pod: String,
    #[command(flatten)]
    plugins: PluginArgs,
    #[command(flatten)]
    cluster: ClusterArgs,
    #[arg(short, long, value_enum, default_value_t)]
    output: Format,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct Report<'a> {
    namespace: &'a str,
    name: &'a str,
    scheduler_name: &'a str,
    bound_to: Option<&'a str>,
    /// Where the pod would go now.
    node: Option<String>,
    /// Why the pod would go nowhere.
    message: Option<String>,
    /// Where the pod would wait while `victims` are evicted.
    nominated_node: Option<String>,
    victims: Vec<String>,
    nodes: Vec<NodeReport>,
    #[serde(skip)]
    phase: &'a str,
    #[serde(skip)]
    has_profile: bool,
}

pub fn main(args: &Args) -> anyhow::Result<()> {
    let (namespace, name) = args.pod.split_once('/').unwrap_or(("default", &args.pod));
    if !is_name(namespace) || !is_name(name) {
        return Err(anyhow!("{:?} is not NAMESPACE/POD", args.pod).context(BadInput));
    }
    let (_loader, loaded) = args.plugins.load()?;
    let mut session = Session::new(Mode::Simulate { explain: true }, &args.cluster, &loaded)?;
    let pod = get_pod(&session, namespace, name)?;
    load_cluster(&mut session)?;
    let Explanation { outcome, nodes, preemption } = explain_as_pending(&mut session, &pod)?;
    if args.plugins.config.is_none() {
        tracing::warn!(
            "no --config was given, and the running scheduler may have other plugins and so decide otherwise; \
             pass the config that it runs with"
        );
    }

    let scheduler_name = pod["spec"]["schedulerName"].as_str().unwrap_or_default();
    let report = Report {
        namespace,
        name,
        scheduler_name,
        bound_to: pod["spec"]["nodeName"].as_str(),
        node: outcome.clone().ok(),
        message: outcome.err(),
        nominated_node: preemption.as_ref().map(|preemption| preemption.node.clone()),
        victims: preemption.map(|preemption| preemption.victims).unwrap_or_default(),
        nodes,
        phase: pod["status"]["phase"].as_str().unwrap_or("Pending"),
        has_profile: loaded.config.profiles.iter().any(|profile| profile.scheduler_name == scheduler_name),
    };
    args.output.print(&report, |out| report.write_text(out))
}

/// Whether `text` is safe as one segment of a request's path.
fn is_name(text: &str) -> bool {
    let is_allowed = |byte: u8| byte.is_ascii_alphanumeric() || b"-.".contains(&byte);
    text.starts_with(char::is_alphanumeric) && text.bytes().all(is_allowed)
}

fn get_pod(session: &Session, namespace: &str, name: &str) -> anyhow::Result<Value> {
    match session.runtime().block_on(session.api().call(Verb::Get, &pod_path(namespace, name))) {
        Ok(reply) => Ok(berth_objects::parse_free_form(&String::from_utf8_lossy(&reply))?),
        Err(error) if error.is_not_found() => Err(anyhow!("there is no pod {namespace}/{name}").context(BadInput)),
        Err(error) => Err(error.into()),
    }
}

fn load_cluster(session: &mut Session) -> anyhow::Result<()> {
    session.watch();
    let started = Instant::now();
    while !session.is_settled() {
        session.pump(None)?;
        ensure!(!session.is_stopping() && started.elapsed() < LOAD_TIMEOUT, "the cluster was not loaded");
        if let Some(reason) = session.scheduler().refusal() {
            bail!("{reason}");
        }
    }
    Ok(())
}

/// In our copy of the cluster, the pod becomes pending again.
fn explain_as_pending(session: &mut Session, pod: &Value) -> anyhow::Result<Explanation> {
    let mut pending = pod.clone();
    remove(&mut pending, "spec", "nodeName");
    remove(&mut pending, "metadata", "deletionTimestamp");
    remove(&mut pending, "status", "phase");
    if pod["spec"]["nodeName"].is_string() {
        remove(&mut pending, "status", "nominatedNodeName");
    }
    let kind = Arc::new(Kind::POD.into());
    let uid = pod["metadata"]["uid"].as_str().unwrap_or_default();
    let addition = Change::parse(&kind, session.watched_kinds().form(Kind::POD), &pending.to_string())?;

    let scheduler = session.scheduler_mut();
    scheduler.apply(Change::Deleted { kind, key: uid.into() })?;
    scheduler.apply(addition)?;
    scheduler.explain(uid).context("the pod could not be read")
}

fn remove(manifest: &mut Value, parent: &str, field: &str) {
    if let Some(Value::Object(parent)) = manifest.get_mut(parent) {
        parent.remove(field);
    }
}

impl Report<'_> {
    fn write_text(&self, out: &mut dyn Write) -> io::Result<()> {
        let Self { namespace, name, scheduler_name, phase, .. } = self;
        let mut say = |line: String| writeln!(out, "{}", printable(&line, 16 << 10));
        match self.bound_to {
            Some(node) => say(format!("{namespace}/{name} is bound to {node}."))?,
            None => say(format!("{namespace}/{name} is {phase}."))?,
        }
        if !self.has_profile {
            say(format!(
                "It names the scheduler {scheduler_name}, which this config lacks; below is the first profile's view."
            ))?;
        }
        if let Some(node) = &self.node {
            say(format!("Placed now, it would go to {node}."))?;
        }
        if let Some(message) = &self.message {
            say(format!("Placed now, it would fail: {message}"))?;
        }
        if let Some(node) = &self.nominated_node {
            say(format!("It would preempt {} and then go to {node}.", self.victims.join(", ")))?;
        }
        writeln!(out)?;
        nodes_table(out, &self.nodes, self.node.as_deref())
    }
}
