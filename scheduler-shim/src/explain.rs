//! `explain`: why a pod is Pending, or why it is where it is. It only reads from the cluster.

use std::sync::Arc;
use std::time::{Duration, Instant};

use anyhow::{Context, anyhow, bail, ensure};
use berth_abi::Kind;
use serde_json::{Value, json};

use crate::bad_input::BadInput;
use crate::cli::Plugins;
use crate::cluster::{ClusterArgs, Session, pod_path};
use crate::simulate::{Format, nodes_table};
use berth_scheduler::ingest::Change;
use berth_scheduler::text::printable;
use berth_scheduler::{Explanation, Mode};

const LOAD_TIMEOUT: Duration = Duration::from_secs(300);

#[derive(clap::Args)]
pub struct Args {
    /// The pod; without a namespace, it is in default
    #[arg(value_name = "NAMESPACE/POD")]
    pod: String,
    #[command(flatten)]
    plugins: Plugins,
    #[command(flatten)]
    cluster: ClusterArgs,
    #[arg(short, long, value_enum, default_value_t)]
    output: Format,
}

fn take(manifest: &mut Value, parent: &str, field: &str) -> Option<Value> {
    manifest.get_mut(parent)?.as_object_mut()?.remove(field)
}

pub fn main(args: &Args) -> anyhow::Result<()> {
    let (namespace, name) = args.pod.split_once('/').unwrap_or(("default", &args.pod));
    let is_name = |name: &str| {
        name.starts_with(char::is_alphanumeric) && name.bytes().all(|c| c.is_ascii_alphanumeric() || b"-.".contains(&c))
    };
    if !is_name(namespace) || !is_name(name) {
        return Err(anyhow!("{:?} is not NAMESPACE/POD", args.pod).context(BadInput));
    }
    let (_loader, loaded) = args.plugins.load()?;
    let mut session = Session::new(Mode::Simulate { explain: true }, &args.cluster, &loaded)?;
    let mut manifest = match session.runtime.block_on(session.api.get_json(&pod_path(namespace, name))) {
        Err(error) if error.code == Some(404) => {
            return Err(anyhow!("there is no pod {namespace}/{name}").context(BadInput));
        }
        manifest => manifest?,
    };
    session.watch();
    let started = Instant::now();
    while !session.is_settled() {
        session.pump(None)?;
        ensure!(!session.is_stopping && started.elapsed() < LOAD_TIMEOUT, "the cluster was not loaded");
        if let Some(reason) = session.scheduler.refusal() {
            bail!("{reason}");
        }
    }

    // In our copy of the cluster, the pod becomes pending again.
    let bound_to = take(&mut manifest, "spec", "nodeName").and_then(|node| node.as_str().map(String::from));
    take(&mut manifest, "metadata", "deletionTimestamp");
    let phase = take(&mut manifest, "status", "phase");
    let phase = phase.as_ref().and_then(Value::as_str).unwrap_or("Pending");
    bound_to.as_ref().and_then(|_| take(&mut manifest, "status", "nominatedNodeName"));
    let (kind, uid) = (Arc::new(Kind::POD.into()), manifest["metadata"]["uid"].as_str().unwrap_or_default());
    let pending = Change::parse(&kind, session.watched_kinds().form(Kind::POD), &manifest.to_string())?;
    session.scheduler.apply(Change::Deleted { kind, key: uid.into() })?;
    session.scheduler.apply(pending)?;
    let Explanation { outcome, nodes } = session.scheduler.explain(uid).context("the pod could not be read")?;

    let scheduler = manifest["spec"]["schedulerName"].as_str().unwrap_or_default();
    let is_ours = loaded.config.profiles.iter().any(|profile| profile.scheduler_name == scheduler);
    let (node, message) = (outcome.as_ref().ok(), outcome.as_ref().err());
    let report = json!({
        "namespace": namespace, "name": name, "schedulerName": scheduler,
        "boundTo": bound_to, "node": node, "message": message, "nodes": nodes,
    });
    args.output.print(&report, |out| {
        let mut say = |line: String| writeln!(out, "{}", printable(&line, 16 << 10));
        say(format!(
            "{namespace}/{name} {}.",
            bound_to.as_ref().map_or(format!("is {phase}"), |node| format!("is bound to {node}"))
        ))?;
        if !is_ours {
            say(format!(
                "It names the scheduler {scheduler}, which this config lacks; below is the first profile's view."
            ))?;
        }
        say(outcome.as_ref().map_or_else(
            |message| format!("Placed now, it would fail: {message}"),
            |node| format!("Placed now, it would go to {node}."),
        ))?;
        writeln!(out)?;
        nodes_table(out, &nodes, node.map(String::as_str))
    })
}
