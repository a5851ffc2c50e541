//! The answer to a review: it asks the scheduling thread, and looks up what that is unsure of.

use std::sync::Arc;
use std::time::Duration;

use berth_devices::ClaimKey;
use berth_devices::api::Claim;
use berth_objects::Metadata;
use berth_scheduler::Scheduler;
use berth_scheduler::guard::{BindingRequest, ClaimRequest, Departures, Ruling, Suspect};
use berth_scheduler::metrics::Metrics;
use itertools::Itertools;
use serde::Deserialize;

use super::lookups::{Lookups, PROBE};
use super::review::{Answer, Request};
use crate::cluster::{Inbox, Pod};

/// If the API server takes longer to say what is gone, the watch is believed. A wrong refusal costs only a retry.
const DOUBT_TIMEOUT: Duration = Duration::from_millis(1200);
const PROFILE_TIMEOUT: Duration = Duration::from_millis(100);
/// No more nodes or claims than this are looked up for one request.
const MAX_NODE_LOOKUPS: usize = 8;
const MAX_CLAIM_LOOKUPS: usize = 64;

#[derive(Deserialize)]
struct Binding {
    metadata: Metadata,
    target: Target,
}

#[derive(Deserialize)]
struct Target {
    name: String,
}

pub(super) struct Rulings {
    inbox: Inbox,
    lookups: Lookups,
    metrics: Arc<Metrics>,
}

impl Rulings {
    pub fn new(inbox: Inbox, lookups: Lookups, metrics: Arc<Metrics>) -> Self {
        Self { inbox, lookups, metrics }
    }

    /// `None` if the request cannot be judged.
    pub async fn rule_on(&self, request: &Request, is_leading: bool) -> Option<Answer> {
        let (kind, answer) = match request.kind.kind.as_str() {
            "Binding" => {
                let binding: Binding = serde_json::from_str(request.object.get()).ok()?;
                if request.dry_run && binding.metadata.name == PROBE {
                    if is_leading {
                        self.inbox.ask(Scheduler::note_guard_probe).await?;
                    }
                    return Some(Answer::Allow);
                }
                ("binding", self.rule_on_binding(binding, request).await?)
            }
            "ResourceClaim" => ("claim", self.rule_on_claim(request).await?),
            _ => return Some(Answer::Allow),
        };
        self.count(kind, if matches!(answer, Answer::Refuse(_)) { "refused" } else { "allowed" });
        Some(answer)
    }

    /// For a request that could not be judged, or not in time.
    pub fn allow_unjudged(&self, request: &Request) -> Answer {
        if !request.dry_run {
            self.count(if request.kind.kind == "Binding" { "binding" } else { "claim" }, "unjudged");
            self.inbox.run(Scheduler::note_guard_bypass);
        }
        Answer::Allow
    }

    /// Whether this installation has no profile of that name. A scheduler that is too busy to say is taken to have one.
    pub async fn lacks_profile(&self, name: String) -> bool {
        let asking = self.inbox.ask(move |scheduler| scheduler.profiles().iter().all(|profile| profile.name() != name));
        tokio::time::timeout(PROFILE_TIMEOUT, asking).await == Ok(Some(true))
    }

    fn count(&self, kind: &'static str, result: &'static str) {
        self.metrics.guard_reviews.get_or_create(&[("kind", kind.into()), ("result", result.into())]).inc();
    }

    async fn rule_on_binding(&self, Binding { metadata, target }: Binding, review: &Request) -> Option<Answer> {
        let uid = Some(metadata.uid).filter(|uid| !uid.is_empty());
        let mut request = BindingRequest {
            uid,
            node: target.name,
            is_dry_run: review.dry_run,
            pod: None,
            departures: Departures::NotLookedUp,
        };
        loop {
            let asked = request.clone();
            match self.inbox.ask(move |scheduler| scheduler.review_binding(&asked)).await? {
                Ruling::Allow => return Some(Answer::Allow),
                Ruling::Refuse(reason) => {
                    let pod = format!("{}/{}", review.namespace, metadata.name);
                    tracing::debug!(pod, node = request.node, "the guard refuses a binding: {reason}");
                    return Some(Answer::Refuse(format!("on node {}, {reason}", request.node)));
                }
                Ruling::Doubt(suspects) => request.departures = self.departures(&suspects).await,
                Ruling::NeedsPod => {
                    // The API server itself refuses a binding for a pod that is gone, replaced or bound.
                    let Some(json) = self.lookups.pod(&review.namespace, &metadata.name).await.ok()? else {
                        return Some(Answer::Allow);
                    };
                    let Pod { metadata: Metadata { uid, .. }, spec } = berth_client::parse(json.as_bytes()).ok()?;
                    if *request.uid.get_or_insert(uid.clone()) != uid || spec.node_name.is_some() {
                        return Some(Answer::Allow);
                    }
                    request.pod = Some(json.into());
                }
            }
        }
    }

    async fn departures(&self, suspects: &[Suspect]) -> Departures {
        let nodes = Vec::from_iter(suspects.iter().map(|suspect| &suspect.node).unique().take(MAX_NODE_LOOKUPS));
        let lists = futures::future::try_join_all(nodes.iter().map(|node| self.lookups.pods_on(node)));
        let Ok(Ok(lists)) = tokio::time::timeout(DOUBT_TIMEOUT, lists).await else { return Departures::LookupFailed };
        let present = lists.concat();
        let gone = suspects.iter().filter(|suspect| nodes.contains(&&suspect.node) && !present.contains(&suspect.uid));
        Departures::Known(gone.map(|suspect| suspect.uid.clone()).collect())
    }

    async fn rule_on_claim(&self, review: &Request) -> Option<Answer> {
        let claim = Arc::new(Claim::parse(review.object.get()).ok()?);
        let mut request = ClaimRequest { claim, is_dry_run: review.dry_run, gone: None };
        loop {
            let asked = request.clone();
            match self.inbox.ask(move |scheduler| scheduler.review_claim(&asked)).await? {
                Ruling::Allow | Ruling::NeedsPod => return Some(Answer::Allow),
                Ruling::Refuse(reason) => return Some(Answer::Refuse(reason)),
                Ruling::Doubt(suspects) => request.gone = Some(self.gone_claims(suspects).await),
            }
        }
    }

    async fn gone_claims(&self, suspects: Vec<ClaimKey>) -> Vec<ClaimKey> {
        let lookups = suspects.into_iter().take(MAX_CLAIM_LOOKUPS).map(|key| async {
            let claim = self.lookups.claim(&key).await.ok()?;
            claim.is_none_or(|claim| claim.allocation().is_none()).then_some(key)
        });
        let gone = tokio::time::timeout(DOUBT_TIMEOUT, futures::future::join_all(lookups)).await;
        gone.unwrap_or_default().into_iter().flatten().collect()
    }
}
