//! A leader's requests. None is sent unless its term allows that.

use std::pin::pin;
use std::sync::Arc;
use std::task::Poll;

use bytes::Bytes;
use http::Method;
use serde_json::Value;

use super::api::Api;
use super::error::ApiError;
use super::term::Term;

/// Tries of one request before its failure is reported.
pub const TRIES: u32 = 6;

#[derive(Clone)]
pub struct Client {
    api: Api,
    term: Arc<Term>,
}

impl Client {
    pub fn new(api: Api, term: Arc<Term>) -> Self {
        Self { api, term }
    }

    pub fn term(&self) -> &Term {
        &self.term
    }

    /// It never returns once the term is over.
    pub async fn send_once(&self, method: Method, path: &str, body: Option<&Value>) -> Result<Bytes, ApiError> {
        self.api.throttle().await;
        let mut call = pin!(self.api.call(method, path, body));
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

    /// Sends a request, again if it may then succeed.
    pub async fn send(&self, method: Method, path: &str, body: Option<&Value>) -> Result<Bytes, ApiError> {
        let mut tries = 0;
        loop {
            tries += 1;
            match self.send_once(method.clone(), path, body).await {
                Err(error) if error.is_transient() && tries < TRIES => error.back_off(tries).await,
                result => return result,
            }
        }
    }
}
