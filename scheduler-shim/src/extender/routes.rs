//! The verbs over HTTP. Only running the plugins is left to the scheduling thread.

use std::sync::Arc;
use std::time::{Duration, Instant};

use berth_scheduler::Scheduler;
use berth_scheduler::metrics::Metrics;
use berth_scheduler::text::printable;
use bytes::Bytes;
use http::{Method, StatusCode};
use http_body_util::{BodyExt, LengthLimitError, Limited};
use hyper::body::{Body, Incoming};
use parking_lot::Mutex;
use serde_json::json;

use super::offer::Offer;
use super::reasons::sendable;
use super::reply::Answer;
use super::request::{Forms, Request, Verb};
use super::unschedulable::UnschedulablePods;
use super::verbs::{self, Outcome};
use crate::cluster::{Health, Inbox, Session};
use crate::server::{self, Response, Routes};

/// Without `nodeCacheCapable`, a request holds every node whole: about 60 MB for 5,000.
const MAX_BODY_BYTES: usize = 256 << 20;
const BODY_TIMEOUT: Duration = Duration::from_secs(30);

/// Why a call has no answer.
struct Failure {
    status: StatusCode,
    message: String,
}

impl Failure {
    fn new(status: StatusCode, message: impl Into<String>) -> Self {
        Self { status, message: message.into() }
    }

    fn bad_request(error: anyhow::Error) -> Self {
        Self::new(StatusCode::BAD_REQUEST, format!("{error:#}"))
    }

    fn internal(error: impl ToString) -> Self {
        Self::new(StatusCode::INTERNAL_SERVER_ERROR, error.to_string())
    }
}

/// Takes kube-scheduler's calls.
#[derive(Clone)]
pub struct Verbs {
    inbox: Inbox,
    health: Arc<Health>,
    metrics: Arc<Metrics>,
    /// The forms that the plugins needed at the last call.
    forms: Arc<Mutex<Forms>>,
    /// Used on the scheduling thread alone; the lock lets a call carry it there.
    unschedulable: Arc<Mutex<UnschedulablePods>>,
}

impl Routes for Verbs {
    fn serves(&self, path: &str) -> bool {
        Verb::at(path).is_some()
    }

    async fn answer(&self, request: http::Request<Incoming>, is_trusted: bool) -> Response {
        let Some(verb) = Verb::at(request.uri().path()) else {
            return server::reply(StatusCode::NOT_FOUND, "text/plain; charset=utf-8", "not found\n");
        };
        let started = Instant::now();
        let (status, body) = match self.exchange(verb, request, is_trusted).await {
            Ok(body) => (StatusCode::OK, body),
            Err(failure) => (failure.status, json!({"Error": printable(&failure.message, 2048)}).to_string().into()),
        };
        let labels = [("verb", verb.name().into()), ("code", status.as_str().to_owned().into())];
        self.metrics.extender_duration.get_or_create(&labels).observe(started.elapsed().as_secs_f64());
        server::reply(status, "application/json", body)
    }
}

impl Verbs {
    pub fn new(session: &Session, unschedulable: Arc<Mutex<UnschedulablePods>>) -> Self {
        let forms = Forms::of(session.scheduler().watched_kinds());
        Self {
            inbox: session.inbox().clone(),
            health: Arc::clone(session.health()),
            metrics: Arc::clone(session.metrics()),
            forms: Arc::new(Mutex::new(forms)),
            unschedulable,
        }
    }

    async fn exchange(
        &self,
        verb: Verb,
        request: http::Request<Incoming>,
        is_trusted: bool,
    ) -> Result<Vec<u8>, Failure> {
        if !is_trusted {
            return Err(Failure::new(StatusCode::UNAUTHORIZED, "a client certificate is required"));
        }
        if request.method() != Method::POST {
            return Err(Failure::new(StatusCode::METHOD_NOT_ALLOWED, "use POST"));
        }
        let body = read_body(request.into_body()).await?;
        loop {
            let request = self.parse(verb, body.clone()).await?;
            let nodes = Arc::clone(&request.nodes);
            let verbs = self.clone();
            if let Some(answer) = self.on_scheduling_thread(move |scheduler| verbs.run(scheduler, request)).await? {
                return in_background(move || answer.encode(&nodes).map_err(Failure::internal)).await;
            }
        }
    }

    async fn parse(&self, verb: Verb, body: Bytes) -> Result<Request, Failure> {
        let forms = *self.forms.lock();
        let request = in_background(move || Request::parse(verb, &body, forms).map_err(Failure::bad_request)).await?;
        if request.nodes.manifests.is_none() {
            return Ok(request);
        }
        let nodes = Arc::clone(&request.nodes);
        let find_unknown =
            move |scheduler: &mut Scheduler| Ok(Offer::find(&nodes, scheduler.cluster()).unknown().to_vec());
        let unknown = self.on_scheduling_thread(find_unknown).await?;
        in_background(move || request.with_unwatched_nodes(&unknown).map_err(Failure::bad_request)).await
    }

    /// `None` means that the plugins have been reloaded, and need the request parsed in another form.
    fn run(&self, scheduler: &mut Scheduler, request: Request) -> Result<Option<Answer>, Failure> {
        // A kind that is refused fails only the plugins that read it, with a message for the pod.
        if let Some(why) = self.health.not_loaded()
            && scheduler.refusal().is_none()
        {
            return Err(Failure::new(StatusCode::SERVICE_UNAVAILABLE, why));
        }
        let forms = Forms::of(scheduler.watched_kinds());
        if request.forms != forms {
            *self.forms.lock() = forms;
            return Ok(None);
        }
        // kube-scheduler shows an error only from a filter reply, and only if its status is 200.
        let on_failure = if request.verb == Verb::Filter { StatusCode::OK } else { StatusCode::INTERNAL_SERVER_ERROR };
        match verbs::run(scheduler, request, &mut self.unschedulable.lock()).map_err(Failure::bad_request)? {
            Outcome::Answered(answer) => Ok(Some(answer)),
            Outcome::PluginFailed(status) => Err(Failure::new(on_failure, sendable(&status.message(), 900))),
        }
    }

    async fn on_scheduling_thread<T: Send + 'static>(
        &self,
        task: impl FnOnce(&mut Scheduler) -> Result<T, Failure> + Send + 'static,
    ) -> Result<T, Failure> {
        let answer = self.inbox.ask(task).await;
        answer.unwrap_or_else(|| Err(Failure::new(StatusCode::SERVICE_UNAVAILABLE, "stopping")))
    }
}

/// The server shares its thread with the watches and the probes, which a large body would hold up.
async fn in_background<T: Send + 'static>(
    work: impl FnOnce() -> Result<T, Failure> + Send + 'static,
) -> Result<T, Failure> {
    tokio::task::spawn_blocking(work).await.map_err(Failure::internal)?
}

async fn read_body(body: Incoming) -> Result<Bytes, Failure> {
    let too_large = || Failure::new(StatusCode::PAYLOAD_TOO_LARGE, "the body is over 256 MiB; set nodeCacheCapable");
    let incomplete = || Failure::new(StatusCode::BAD_REQUEST, "the body did not arrive whole");
    if body.size_hint().lower() > MAX_BODY_BYTES as u64 {
        return Err(too_large());
    }
    let reading = Limited::new(body, MAX_BODY_BYTES).collect();
    match tokio::time::timeout(BODY_TIMEOUT, reading).await.map_err(|_| incomplete())? {
        Ok(body) => Ok(body.to_bytes()),
        Err(error) if error.is::<LengthLimitError>() => Err(too_large()),
        Err(_) => Err(incomplete()),
    }
}
