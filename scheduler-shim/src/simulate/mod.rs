//! `simulate`: the scheduler on files, in virtual time.

mod print;

use std::collections::HashMap;
use std::path::PathBuf;
use std::sync::Arc;

use anyhow::Context;
use berth_abi::Kind;
use berth_abi::declaration::Read;
use serde::Serialize;
use serde_json::{Value, json};

pub use self::print::{Format, nodes_table, table};
use crate::bad_input::BadInput;
use crate::cli::Plugins;
use crate::config::Config;
use crate::plugins::Loaded;
use berth_scheduler::ingest::{Change, Form};
use berth_scheduler::{Action, Mode, NodeReport, Scheduler};
use berth_simulator::input::{self, Manifest};

/// A pod is retried at most this often while no other pod is placed.
const MAX_FRUITLESS_ATTEMPTS: u32 = 4;

#[derive(clap::Args)]
pub struct Args {
    /// Manifests or `kubectl get -o yaml|json` output: files, directories, or - for standard input
    #[arg(required = true, value_name = "FILE")]
    files: Vec<PathBuf>,
    #[command(flatten)]
    plugins: Plugins,
    /// Show each node's verdict and scores
    #[arg(long)]
    explain: bool,
    /// Run again with this config instead, and list the pods that would move
    #[arg(long, value_name = "FILE", conflicts_with = "explain")]
    compare: Option<PathBuf>,
    #[arg(short, long, value_enum, default_value_t)]
    output: Format,
}

/// What became of one pod.
#[derive(Serialize)]
pub struct Outcome {
    pub namespace: String,
    pub name: String,
    pub node: Option<String>,
    pub message: Option<String>,
    pub victims: Vec<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub nodes: Option<Vec<NodeReport>>,
}

pub fn main(args: &Args) -> anyhow::Result<()> {
    let (mut loader, loaded) = args.plugins.load()?;
    let other = args
        .compare
        .as_deref()
        .map(|file| loader.load(Config::load(Some(file), &[])?))
        .transpose()
        .context(BadInput)?;
    other
        .iter()
        .flat_map(|other| &other.config.warnings)
        .for_each(|warning| tracing::warn!("{}", berth_scheduler::text::printable(warning, 4096)));
    let manifests = read(&args.files, &Vec::from_iter([&loaded].into_iter().chain(&other)))?;
    let outcomes = simulate(&loaded, &manifests, args.explain)?;
    match other {
        Some(other) => print::moves(&outcomes, &simulate(&other, &manifests, false)?, args.output),
        None => print::outcomes(&outcomes, args.output),
    }
}

/// The objects in `files` that any of these configs reads.
pub fn read(files: &[PathBuf], configs: &[&Loaded]) -> anyhow::Result<Vec<Manifest>> {
    let wants: Vec<_> = configs.iter().map(|loaded| loaded.configuration.watched_kinds()).collect();
    let wanted = |api_version: &str, kind: &str| wants.iter().any(|wants| wants.find(api_version, kind).is_some());
    let input = input::read(files, &wanted).context(BadInput)?;
    input.warnings.iter().for_each(|warning| tracing::warn!("{}", berth_scheduler::text::printable(warning, 4096)));
    Ok(input.manifests)
}

/// A scheduler that holds these objects, at the latest time that they mention, and the UIDs of the
/// pending pods in the order that they were given.
pub fn load(loaded: &Loaded, manifests: &[Manifest], explain: bool) -> anyhow::Result<(Scheduler, Vec<String>)> {
    let mut scheduler = loaded.scheduler(Mode::Simulate { explain }, Arc::default())?;
    let (wants, mut pending) = (loaded.configuration.watched_kinds(), Vec::new());
    let mut uids = HashMap::new();
    // Nodes go first, so that they are in input order even if a pod names one earlier.
    let (nodes, rest): (Vec<_>, Vec<_>) = manifests.iter().partition(|it| it.kind == Kind::NODE.kind());
    for manifest in nodes.into_iter().chain(rest) {
        let Some((kind, form)) = wants.find(&manifest.api_version, &manifest.kind) else { continue };
        let change = Change::parse(&Arc::new(Read::clone(kind)), form, &manifest.json);
        let change = change.with_context(|| manifest.origin.clone()).context(BadInput)?;
        if let Change::Pod(pod, json) = &change {
            // Copying a pod from a dump to make another is easily done.
            if let Some(first) = uids.insert(pod.uid().to_owned(), &manifest.origin) {
                return Err(
                    anyhow::anyhow!("{}: metadata.uid: {first} has the same one", manifest.origin).context(BadInput)
                );
            }
            scheduler.set_time(scheduler.now().max(pod.latest_time() + 1));
            if json.is_some() {
                pending.push(change);
                continue;
            }
        }
        scheduler.apply(change)?;
    }
    let uids = pending.iter().filter_map(Change::key).map(String::from).collect();
    pending.into_iter().try_for_each(|change| scheduler.apply(change))?;
    Ok((scheduler, uids))
}

/// The outcome for each pending pod, by priority, then age, then input order.
pub fn simulate(loaded: &Loaded, manifests: &[Manifest], explain: bool) -> anyhow::Result<Vec<Outcome>> {
    let (mut scheduler, uids) = load(loaded, manifests, explain)?;
    let cluster = scheduler.cluster();
    let mut pods: Vec<_> = uids.iter().filter_map(|uid| Some(cluster.pod_at(scheduler.pod_by_uid(uid)?))).collect();
    pods.sort_by_key(|pod| (-i64::from(pod.priority()), pod.created_at() == 0, pod.created_at()));
    let mut run = Run { pod_form: loaded.configuration.watched_kinds().form(Kind::POD), ..Run::default() };
    for pod in pods {
        let (namespace, name, nodes) = (pod.namespace().into(), pod.name().into(), explain.then(Vec::new));
        run.positions.insert(pod.uid().into(), run.outcomes.len());
        run.outcomes.push(Outcome { namespace, name, node: None, message: None, victims: Vec::new(), nodes });
    }
    loop {
        let worked = scheduler.step(usize::MAX);
        let actions = scheduler.take_actions();
        if !worked && actions.is_empty() {
            let Some(time) = scheduler.next_timer() else { return Ok(run.outcomes) };
            scheduler.set_time(scheduler.now().max(time));
        }
        actions.into_iter().try_for_each(|action| run.perform(&mut scheduler, action))?;
    }
}

/// Plays the API server.
#[derive(Default)]
struct Run {
    pod_form: Form,
    outcomes: Vec<Outcome>,
    positions: HashMap<String, usize>,
    /// By UID, since the last placement.
    failures: HashMap<String, u32>,
}

impl Run {
    fn update(&mut self, uid: &str, change: impl FnOnce(&mut Outcome)) {
        if let Some(position) = self.positions.get(uid) {
            change(&mut self.outcomes[*position]);
        }
    }

    fn failed(&mut self, scheduler: &mut Scheduler, uid: &str, message: String, is_final: bool) {
        self.update(uid, |outcome| outcome.message = Some(message));
        let failures = self.failures.entry(uid.into()).or_default();
        *failures += 1;
        if let Some(pod) = scheduler.pod_by_uid(uid).filter(|_| is_final || *failures >= MAX_FRUITLESS_ATTEMPTS) {
            scheduler.give_up(pod);
        }
    }

    fn perform(&mut self, scheduler: &mut Scheduler, action: Action) -> anyhow::Result<()> {
        match action {
            Action::Bind { ticket, pod, node, labels, annotations, .. } => {
                scheduler.finish_binding(ticket, Ok(()));
                let mut manifest: Value = serde_json::from_str(&scheduler.pending_json(&pod.uid).unwrap_or_default())?;
                let time = jiff::Timestamp::from_millisecond(scheduler.now()).unwrap_or(jiff::Timestamp::MAX);
                if let Some(part) = ["metadata", "spec", "status"].into_iter().find(|part| manifest[part].is_array()) {
                    return Err(
                        anyhow::anyhow!("Pod {pod}: {part}: it must be a mapping, not a list").context(BadInput)
                    );
                }
                manifest["spec"]["nodeName"] = node.into();
                manifest["status"]["conditions"] =
                    json!([{"type": "PodScheduled", "status": "True", "lastTransitionTime": time}]);
                for (field, pairs) in [("labels", labels), ("annotations", annotations)] {
                    pairs.into_iter().for_each(|(key, value)| manifest["metadata"][field][key] = value.into());
                }
                scheduler.apply(Change::parse(&Arc::new(Kind::POD.into()), self.pod_form, &manifest.to_string())?)?;
            }
            Action::Scheduled { pod, node } => {
                self.failures.clear();
                self.update(&pod.uid, |outcome| (outcome.node, outcome.message) = (Some(node), None));
            }
            Action::Evict { preemptor, victims, .. } => {
                for victim in victims {
                    self.update(&preemptor.uid, |outcome| outcome.victims.push(victim.to_string()));
                    self.update(&victim.uid, |outcome| {
                        (outcome.node, outcome.message) = (None, Some(format!("preempted by {preemptor}")))
                    });
                    scheduler.apply(Change::Deleted { kind: Arc::new(Kind::POD.into()), key: victim.uid })?;
                }
                scheduler.activate(&preemptor.uid);
            }
            // A plugin that failed on this input would do so again.
            Action::Failed { pod, message, is_error } => {
                let is_final = is_error && message.starts_with("running ");
                self.failed(scheduler, &pod.uid, message, is_final);
            }
            Action::Gated { pod, message, .. } => self.failed(scheduler, &pod.uid, message, false),
            Action::Report { pod, nodes } => self.update(&pod.uid, |outcome| outcome.nodes = Some(nodes)),
            Action::Event { pod, reason, note, .. } => {
                tracing::info!(target: "plugin", pod = pod.to_string(), "event {reason}: {note}")
            }
            Action::Write { .. } | Action::NodeWarning { .. } | Action::Status { .. } => {}
        }
        Ok(())
    }
}
