//! The guard's HTTP side.

use std::sync::Arc;
use std::time::Duration;

use bytes::Bytes;
use http::{Request, StatusCode};
use http_body_util::{BodyExt, Limited};
use hyper::body::Incoming;
use sha2::{Digest, Sha256};
use tokio::time::Instant;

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
/// A standby waits this long for the leader's answer, which leaves it time to judge the request itself.
const FORWARDING_DEADLINE: Duration = Duration::from_secs(2);
/// The time for a standby's watch to show the last writes of a leader that has died.
const CATCHING_UP: Duration = Duration::from_millis(500);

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

    async fn answer_review(&self, review: &Review, arrival: Instant) -> Answer {
        let is_leading = self.leadership.is_leading();
        let answer =
            tokio::time::timeout_at(arrival + DEADLINE, self.rulings.rule_on(&review.request, is_leading)).await;
        answer.ok().flatten().unwrap_or_else(|| self.rulings.allow_unjudged(&review.request))
    }

    async fn name_scheduler(&self, review: &Review) -> Answer {
        let answer =
            tokio::time::timeout(DEADLINE, scheduler_name::answer(&review.request, &self.lookups, &self.rulings)).await;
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
        let arrival = Instant::now();
        let path = request.uri().path().to_owned();
        let is_forwarded = request.headers().contains_key(FORWARDED);
        let reading = tokio::time::timeout(DEADLINE, Limited::new(request.into_body(), MAX_BODY_BYTES).collect());
        let Ok(Ok(body)) = reading.await else { return server::text(StatusCode::BAD_REQUEST, "the body is not whole") };
        let body = body.to_bytes();
        let review: Review = match serde_json::from_str(&berth_client::into_text(body.to_vec())) {
            Ok(review) => review,
            Err(error) => return server::text(StatusCode::BAD_REQUEST, &format!("it is no AdmissionReview: {error}")),
        };

        let answer = if path.ends_with(SCHEDULER_NAME) {
            self.name_scheduler(&review).await
        } else if self.leadership.is_leading() {
            self.answer_review(&review, arrival).await
        } else if is_forwarded {
            return server::text(StatusCode::MISDIRECTED_REQUEST, "this replica is not the leader");
        } else {
            let forwarding = self.leadership.forward(&path, body);
            if let Ok(Some(answer)) = tokio::time::timeout(FORWARDING_DEADLINE, forwarding).await {
                return json(answer);
            }
            // The other scheduler may have decided before it saw the leader's last pods.
            tokio::time::sleep_until(arrival + CATCHING_UP).await;
            self.answer_review(&review, arrival).await
        };
        json(answer.to_review(&review.request.uid).to_string())
    }
}
