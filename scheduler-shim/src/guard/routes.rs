//! The guard's HTTP side.

use std::sync::Arc;
use std::time::Duration;

use bytes::Bytes;
use http::{Request, StatusCode};
use http_body_util::{BodyExt, Limited};
use hyper::body::Incoming;
use sha2::{Digest, Sha256};

use super::leader::{FORWARDED, Leadership};
use super::lookups::Lookups;
use super::review::{Answer, Review};
use super::rulings::Rulings;
use super::scheduler_name;
use super::webhooks::{REVIEW, SCHEDULER_NAME, secret_prefix};
use crate::server::{self, Response, Routes};
use crate::tls::Tls;

/// A review has two versions of an object, each of which may have grown sixfold by escapes.
const MAX_BODY_BYTES: usize = 32 << 20;
/// Within the webhooks' timeout, so that the API server logs no failure.
const DEADLINE: Duration = Duration::from_millis(2500);
/// A standby waits for the leader's answer until just after the leader's own deadline.
const FORWARDING_DEADLINE: Duration = Duration::from_millis(2750);

pub(super) struct GuardRoutes {
    tls: Arc<Tls>,
    leadership: Arc<Leadership>,
    rulings: Rulings,
    lookups: Lookups,
}

fn json(review: impl Into<Bytes>) -> Response {
    server::reply(StatusCode::OK, "application/json", review)
}

impl GuardRoutes {
    pub fn new(tls: Arc<Tls>, leadership: Arc<Leadership>, rulings: Rulings, lookups: Lookups) -> Self {
        Self { tls, leadership, rulings, lookups }
    }

    async fn answer_review(&self, review: &Review) -> Answer {
        let answer = tokio::time::timeout(DEADLINE, self.rulings.rule_on(&review.request)).await;
        answer.ok().flatten().unwrap_or_else(|| self.rulings.allow_unjudged(&review.request))
    }

    async fn name_scheduler(&self, review: &Review) -> Answer {
        let answer = tokio::time::timeout(DEADLINE, scheduler_name::answer(&review.request, &self.lookups)).await;
        answer.unwrap_or(Answer::Allow)
    }
}

impl Routes for GuardRoutes {
    fn serves(&self, path: &str) -> bool {
        let Some(prefix) = path.strip_suffix(REVIEW).or_else(|| path.strip_suffix(SCHEDULER_NAME)) else {
            return false;
        };
        // Comparing digests takes no longer for a better guess.
        Sha256::digest(prefix) == Sha256::digest(secret_prefix(&self.tls.identity()))
    }

    async fn answer(&self, request: Request<Incoming>, _is_trusted: bool) -> Response {
        let path = request.uri().path().to_owned();
        let is_forwarded = request.headers().contains_key(FORWARDED);
        let reading = tokio::time::timeout(DEADLINE, Limited::new(request.into_body(), MAX_BODY_BYTES).collect());
        let Ok(Ok(body)) = reading.await else { return server::text(StatusCode::BAD_REQUEST, "the body is not whole") };
        let body = body.to_bytes();
        let review: Review = match serde_json::from_slice(&body) {
            Ok(review) => review,
            Err(error) => return server::text(StatusCode::BAD_REQUEST, &format!("it is no AdmissionReview: {error}")),
        };

        let answer = if path.ends_with(SCHEDULER_NAME) {
            self.name_scheduler(&review).await
        } else if self.leadership.is_leading() {
            self.answer_review(&review).await
        } else if is_forwarded {
            return server::text(StatusCode::MISDIRECTED_REQUEST, "this replica is not the leader");
        } else {
            match tokio::time::timeout(FORWARDING_DEADLINE, self.leadership.forward(&path, body)).await {
                Ok(Some(answer)) => return json(answer),
                _ => Answer::Allow,
            }
        };
        json(answer.to_review(&review.request.uid).to_string())
    }
}
