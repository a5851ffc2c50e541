//! A leader's requests. A request is sent only while the term allows writes.

use std::pin::pin;
use std::sync::Arc;
use std::task::Poll;

use bytes::Bytes;

use super::term::Term;
use crate::api::{Api, Verb};
use crate::error::{ApiError, with_retries};

#[derive(Clone)]
pub struct LeaderClient {
    api: Api,
    term: Arc<Term>,
    /// Added to the path of each creation and update.
    query: Arc<str>,
}

impl LeaderClient {
    /// With no `field_manager`, the API server takes one from the user agent.
    pub fn new(api: Api, term: Arc<Term>, field_manager: Option<&str>) -> Self {
        let query = field_manager.map_or(String::new(), |name| {
            format!("?fieldManager={}", String::from_iter(form_urlencoded::byte_serialize(name.as_bytes())))
        });
        Self { api, term, query: query.into() }
    }

    pub fn term(&self) -> &Term {
        &self.term
    }

    /// Never returns once the term is over.
    pub async fn send_once(&self, verb: Verb<'_>, path: &str) -> Result<Bytes, ApiError> {
        // The term is checked after the wait for the rate limit, which can be long.
        self.api.throttle().await;
        let query = if verb.sends_object() { &self.query } else { "" };
        let path = format!("{path}{query}");
        let mut call = pin!(self.api.call_unthrottled(verb, &path));
        loop {
            self.term.wait_until_writable().await;
            // The term can lapse while the request waits for a connection, so each poll checks it.
            let while_writable = std::future::poll_fn(|context| {
                if self.term.may_write() { call.as_mut().poll(context).map(Some) } else { Poll::Ready(None) }
            });
            if let Some(result) = while_writable.await {
                return result;
            }
        }
    }

    /// Sends a request, and repeats it after a transient failure.
    pub async fn send(&self, verb: Verb<'_>, path: &str) -> Result<Bytes, ApiError> {
        with_retries(|| self.send_once(verb, path)).await
    }
}
