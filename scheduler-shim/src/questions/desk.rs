//! The leader's side.

use std::net::SocketAddr;
use std::sync::Arc;
use std::time::Duration;

use berth_client::{Election, Term};
use http::{Request, StatusCode};
use http_body_util::{BodyExt, Limited};
use hyper::body::Incoming;
use parking_lot::Mutex;
use tokio::time::Instant;

use super::protocol::{ADDRESS_ANNOTATION, MAX_QUESTIONS, PATH, Question, Reply};
use crate::cluster::Inbox;
use crate::server::{self, Response, Routes};

const MAX_BODY_BYTES: usize = 2 << 20;
const TIME_TO_SEND: Duration = Duration::from_secs(10);
/// Questions take one part in so many of the scheduler's time, however many are asked.
const SHARE_OF_TIME: u32 = 10;

/// Has the Lease say where its holder answers.
pub fn announce(election: &mut Election, bound: SocketAddr) {
    election.annotations.insert(ADDRESS_ANNOTATION.into(), server::reachable(bound));
}

#[derive(Clone)]
pub struct Desk {
    inbox: Inbox,
    term: Arc<Mutex<Option<Arc<Term>>>>,
    /// Locked by the request whose turn it is.
    rests_until: Arc<tokio::sync::Mutex<Instant>>,
}

impl Desk {
    pub fn new(inbox: Inbox) -> Self {
        Self { inbox, term: Arc::default(), rests_until: Arc::new(Instant::now().into()) }
    }

    pub fn set_term(&self, term: Arc<Term>) {
        *self.term.lock() = Some(term);
    }

    fn is_leading(&self) -> bool {
        self.term.lock().as_ref().is_some_and(|term| !term.is_over())
    }

    /// For each question, the pod's UID if the proof holds, and otherwise an empty one.
    async fn proved_uids(&self, questions: Vec<Question>) -> Option<Vec<String>> {
        let pods = self.inbox.ask(|scheduler| {
            Vec::from_iter(questions.into_iter().map(|question| (scheduler.pending_json(&question.uid), question)))
        });
        let pods = pods.await?;
        let proved_uid = |(json, question): (Option<Arc<str>>, Question)| {
            let pod = berth_objects::parse_free_form(&json?).ok()?;
            question.is_proved_by(&pod).then_some(question.uid)
        };
        let check = move || pods.into_iter().map(|pod| proved_uid(pod).unwrap_or_default()).collect();
        tokio::task::spawn_blocking(check).await.ok()
    }

    async fn reply_to(&self, questions: Vec<Question>) -> Option<Vec<Option<Reply>>> {
        let mut rests_until = self.rests_until.lock().await;
        tokio::time::sleep_until(*rests_until).await;
        let uids = self.proved_uids(questions).await?;
        let timed = self.inbox.ask(move |scheduler| {
            let started = Instant::now();
            (scheduler.answer(&Vec::from_iter(uids.iter().map(String::as_str))), started.elapsed())
        });
        let (answers, cost) = timed.await?;
        *rests_until = Instant::now() + cost * SHARE_OF_TIME;
        Some(answers.into_iter().map(|answer| answer.map(Reply::new)).collect())
    }
}

async fn read_questions(request: Request<Incoming>) -> Option<Vec<Question>> {
    let body = tokio::time::timeout(TIME_TO_SEND, Limited::new(request.into_body(), MAX_BODY_BYTES).collect());
    let questions: Vec<Question> = serde_json::from_slice(&body.await.ok()?.ok()?.to_bytes()).ok()?;
    (questions.len() <= MAX_QUESTIONS).then_some(questions)
}

impl Routes for Desk {
    fn serves(&self, path: &str) -> bool {
        path == PATH
    }

    async fn answer(&self, request: Request<Incoming>, _: bool) -> Response {
        let Some(questions) = read_questions(request).await else {
            return server::text(StatusCode::BAD_REQUEST, "the body is no list of at most 5,000 questions");
        };
        if !self.is_leading() {
            return server::text(StatusCode::MISDIRECTED_REQUEST, "this replica is a standby");
        }
        // A request that is dropped halfway must still pay for its turn.
        let desk = self.clone();
        match tokio::spawn(async move { desk.reply_to(questions).await }).await {
            Ok(Some(replies)) => {
                server::reply(StatusCode::OK, "application/json", serde_json::to_vec(&replies).unwrap_or_default())
            }
            _ => server::text(StatusCode::SERVICE_UNAVAILABLE, "the scheduler is stopping"),
        }
    }
}
