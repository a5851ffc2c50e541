//! Filter, prioritize and preempt. Each call is a cycle of its own, since nothing ties two together.

use std::borrow::Cow;
use std::collections::BTreeMap;
use std::sync::Arc;

use anyhow::{Context, bail};
use berth_abi::{Kind, NodeId};
use http::StatusCode;
use serde::{Deserialize, Serialize};
use serde_json::value::RawValue;
use serde_json::{Value, json};

use super::rejected::Rejected;
use berth_scheduler::Scheduler;
use berth_scheduler::framework::{Diagnosis, Framework, Search, Status};
use berth_scheduler::ingest::{self, Change, Metadata};
use berth_scheduler::text::printable;

/// A plugin's text, fit for kube-scheduler, which uses it as a format string.
pub fn sendable(text: &str, limit: usize) -> String {
    printable(&text.replace('%', " percent"), limit)
}

/// Up to this many nodes, a prioritize reply lists them all, which is easier to read.
const SMALL_OFFER: usize = 256;

#[derive(Deserialize)]
struct Name<'a>(#[serde(borrow)] Cow<'a, str>);

#[derive(Deserialize)]
#[serde(rename_all = "PascalCase")]
struct Arguments<'a> {
    #[serde(borrow, alias = "pod")]
    pod: &'a RawValue,
    #[serde(borrow, alias = "nodenames")]
    node_names: Option<Vec<Name<'a>>>,
    #[serde(borrow, alias = "nodes")]
    nodes: Option<NodeList<'a>>,
    node_name_to_victims: Option<BTreeMap<String, Victims>>,
    node_name_to_meta_victims: Option<BTreeMap<String, Victims>>,
}

#[derive(Deserialize)]
struct NodeList<'a> {
    #[serde(borrow)]
    items: Option<Vec<&'a RawValue>>,
}

#[derive(Deserialize)]
struct Victims {
    #[serde(rename = "Pods")]
    pods: Option<Vec<Victim>>,
    #[serde(rename = "NumPDBViolations", default)]
    violations: i64,
}

/// A whole pod, or just its UID.
#[derive(Deserialize, Default)]
#[serde(default)]
struct Victim {
    #[serde(rename = "UID")]
    uid: Option<String>,
    metadata: Metadata,
}

#[derive(Serialize)]
#[serde(rename_all = "PascalCase")]
struct FilterResult<'a> {
    node_names: Option<Vec<&'a str>>,
    nodes: Option<Items<'a>>,
    failed_and_unresolvable_nodes: BTreeMap<&'a str, &'a str>,
}

#[derive(Serialize)]
struct Items<'a> {
    items: Vec<&'a RawValue>,
}

#[derive(Serialize)]
#[serde(rename_all = "PascalCase")]
struct HostPriority<'a> {
    host: &'a str,
    score: i64,
}

/// The nodes that a call offers.
#[derive(Default)]
struct Offer<'a> {
    known: Vec<NodeId>,
    /// Named, but not yet reported by our watch.
    unknown: Vec<&'a str>,
    /// Sent whole, by name.
    manifests: BTreeMap<String, &'a RawValue>,
    /// Sent whole and not yet reported: in the snapshot for this call only.
    borrowed: Vec<String>,
}

pub struct Exchange<'a> {
    pub scheduler: &'a mut Scheduler,
}

impl Exchange<'_> {
    pub fn answer(
        &mut self,
        verb: &str,
        body: &[u8],
        rejected: &mut Rejected,
    ) -> Result<Vec<u8>, (StatusCode, String)> {
        let bad = |error: anyhow::Error| (StatusCode::BAD_REQUEST, format!("{error:#}"));
        let arguments: Arguments =
            serde_json::from_slice(body).context("the body is not an extender request").map_err(bad)?;
        let mut offer = Offer::default();
        let answer = self.read_offer(verb, &arguments, &mut offer).and_then(|()| {
            self.with_cycle(arguments.pod.get(), |framework| match verb {
                "filter" => filter(framework, &arguments, &offer, rejected),
                "prioritize" => prioritize(framework, &offer),
                _ => preempt(framework, &arguments),
            })
        });
        for name in &offer.borrowed {
            self.scheduler.remove_unwatched_node(name);
        }
        // kube-scheduler shows an error only from a filter reply, and only if its status is 200.
        let failed = if verb == "filter" { StatusCode::OK } else { StatusCode::INTERNAL_SERVER_ERROR };
        answer.map_err(bad)?.map_err(|status| (failed, sendable(&status.message(), 900)))
    }

    fn read_offer<'a>(&mut self, verb: &str, arguments: &'a Arguments, offer: &mut Offer<'a>) -> anyhow::Result<()> {
        let scheduler = &mut *self.scheduler;
        if let Some(names) = &arguments.node_names {
            for Name(name) in names {
                match scheduler.cluster().node(name) {
                    Some(node) => offer.known.push(node.id()),
                    None => offer.unknown.push(name),
                }
            }
        } else if let Some(nodes) = &arguments.nodes {
            for manifest in nodes.items.iter().flatten() {
                let name = Metadata::of(manifest.get()).context("Nodes")?.name;
                if scheduler.cluster().node(&name).is_none()
                    && let Change::Node(node) = Change::parse(
                        &Arc::new(Kind::NODE.into()),
                        scheduler.watched_kinds().form(Kind::NODE),
                        manifest.get(),
                    )
                    .context("Nodes")?
                {
                    scheduler.add_unwatched_node(&node)?;
                    offer.borrowed.push(name.clone());
                }
                offer.known.extend(scheduler.cluster().node(&name).map(|node| node.id()));
                offer.manifests.insert(name, manifest);
            }
        } else if verb != "preempt" {
            bail!("the request has neither NodeNames nor Nodes");
        }
        // In memory order, which is fastest to walk, and each once.
        offer.known.sort_unstable();
        offer.known.dedup();
        Ok(())
    }

    /// Runs `body` in a cycle for the pod as given, which may be newer than our watch's.
    pub fn with_cycle<T>(&mut self, json: &str, body: impl FnOnce(&mut Framework) -> T) -> anyhow::Result<T> {
        let kind = Arc::new(Kind::POD.into());
        let Change::Pod(record, _) =
            Change::parse(&kind, self.scheduler.watched_kinds().form(Kind::POD), json).context("Pod")?
        else {
            bail!("Pod")
        };
        self.scheduler.with_cycle(&record, ingest::document(&kind, json)?, body)
    }
}

/// PreEnqueue, PreFilter and Filter.
pub fn feasible(framework: &mut Framework, nodes: &mut Vec<NodeId>) -> Result<Diagnosis, Status> {
    match framework.pre_enqueue() {
        Err(status) if !status.is_error() => Ok(Diagnosis::of_all(nodes.drain(..), status)),
        admitted => admitted.and_then(|()| framework.find_feasible(nodes, Search::EveryNode)),
    }
}

/// Every rejection is unresolvable: with `FailedNodes`, kube-scheduler's own message varies
/// from one attempt to the next, and each change of message starts another attempt.
fn filter(
    framework: &mut Framework,
    arguments: &Arguments,
    offer: &Offer,
    rejected: &mut Rejected,
) -> Result<Vec<u8>, Status> {
    let mut nodes = offer.known.clone();
    let diagnosis = feasible(framework, &mut nodes)?;
    let had_unknown_nodes = !offer.unknown.is_empty() || !offer.borrowed.is_empty();
    let reasons = rejected.note(framework, &diagnosis, nodes.is_empty(), had_unknown_nodes);
    let cluster = framework.cluster();
    let failed = diagnosis
        .rejections()
        .iter()
        .map(|rejection| (cluster.node_at(rejection.node).name(), &*reasons[rejection.status as usize]));
    let failed = failed.chain(offer.unknown.iter().map(|name| (*name, "node(s) were not yet known to the extender")));
    let names = nodes.iter().map(|node| cluster.node_at(*node).name());
    let (node_names, nodes) = match arguments.node_names {
        Some(_) => (Some(names.collect()), None),
        None => (None, Some(Items { items: names.filter_map(|name| offer.manifests.get(name).copied()).collect() })),
    };
    Ok(serde_json::to_vec(&FilterResult { node_names, nodes, failed_and_unresolvable_nodes: failed.collect() })
        .unwrap_or_default())
}

/// The weighted mean of the plugins' scores, on the protocol's scale of 0 to 10.
fn prioritize(framework: &mut Framework, offer: &Offer) -> Result<Vec<u8>, Status> {
    let mut nodes = offer.known.clone();
    // Scoring may use PreFilter's state, whose requests the filter call has made already.
    framework.set_dry(true);
    framework.pre_filter(&mut nodes)?;
    framework.set_dry(false);
    let scores = framework.score(&nodes)?;
    let (lowest, highest) = framework.profile().score_range().into_inner();
    let (cluster, unit) = (framework.cluster(), ((highest - lowest) / 10).max(1));
    let priority = |(node, total): (&NodeId, &i64)| HostPriority {
        host: cluster.node_at(*node).name(),
        score: (total - lowest + unit / 2) / unit,
    };
    // A node left out gains 0, and decoding thousands of zeros would slow kube-scheduler.
    let is_sent = |priority: &HostPriority| priority.score > 0 || nodes.len() <= SMALL_OFFER;
    let priorities: Vec<_> = nodes.iter().zip(scores.totals()).map(priority).filter(is_sent).collect();
    Ok(serde_json::to_vec(&priorities).unwrap_or_default())
}

/// Keeps the candidates that the plugins accept once the victims are gone. A failure keeps
/// none, because an error reply would let an `ignorable` extender's veto lapse. A vetoed pod
/// cannot be woken: kube-scheduler blames its own filters, which ignore an annotation.
fn preempt(framework: &mut Framework, arguments: &Arguments) -> Result<Vec<u8>, Status> {
    let candidates = arguments.node_name_to_meta_victims.iter().chain(&arguments.node_name_to_victims).flatten();
    let cluster = framework.cluster();
    let candidates: BTreeMap<_, _> =
        candidates.filter_map(|(name, victims)| Some((cluster.node(name)?.id(), (name, victims)))).collect();
    let mut nodes = Vec::from_iter(candidates.keys().copied());
    framework.set_dry(true);
    if framework.pre_enqueue().and_then(|()| framework.pre_filter(&mut nodes)).is_err() {
        nodes.clear();
    }
    let (nominated, mut kept) = (framework.nominated_pods(), serde_json::Map::new());
    for (node, (name, victims)) in nodes.iter().filter_map(|node| candidates.get_key_value(node)) {
        let uids: Vec<_> =
            victims.pods.iter().flatten().map(|pod| pod.uid.as_deref().unwrap_or(&pod.metadata.uid)).collect();
        let on_node = framework.cluster().node_at(*node).pods();
        let removed: Vec<_> = on_node.filter(|pod| uids.contains(&pod.uid())).map(|pod| pod.id()).collect();
        let added = nominated.get(node).map_or(&[][..], Vec::as_slice);
        let mut fits = |added| matches!(framework.check_with(*node, added, &removed), Ok(None));
        if !uids.is_empty() && fits(&[]) && (added.is_empty() || fits(added)) {
            let pods: Value = uids.iter().map(|uid| json!({"UID": uid})).collect();
            kept.insert((*name).clone(), json!({"Pods": pods, "NumPDBViolations": victims.violations}));
        }
        if framework.is_out_of_time() {
            break;
        }
    }
    Ok(json!({"NodeNameToMetaVictims": kept}).to_string().into())
}
