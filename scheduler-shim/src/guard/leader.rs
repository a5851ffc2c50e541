//! Only the leader knows what Berth is about to bind, so a standby passes each request on to it.

use std::sync::Arc;
use std::time::{Duration, Instant};

use berth_client::{Api, Election, Term, Verb};
use bytes::Bytes;
use parking_lot::Mutex;
use serde_json::Value;

use crate::tls::Tls;

/// On the Lease: where its holder serves the guard.
pub(super) const ADDRESS_ANNOTATION: &str = "berth/guard-address";
/// The header of a request that a standby has passed on. Such a request goes no further.
pub(super) const FORWARDED: &str = "berth-forwarded";
/// While there is no leader, the Lease is read no more often than this.
const REREAD_AFTER: Duration = Duration::from_millis(200);
/// The address of a leader whose node is gone answers nothing.
const CONNECT_TIMEOUT: Duration = Duration::from_secs(1);
/// The Lease is read again this often even while the address works, since a frozen leader still accepts connections.
const MAX_AGE: Duration = Duration::from_secs(2);

struct Holder {
    address: Option<String>,
    read_at: Instant,
}

pub(super) struct Leadership {
    term: Mutex<Option<Arc<Term>>>,
    api: Api,
    lease_path: String,
    /// Locked while the Lease is being read, so that a burst of requests reads it once.
    holder: tokio::sync::Mutex<Option<Holder>>,
    client: reqwest::Client,
}

impl Leadership {
    pub fn new(api: Api, election: &Election, tls: Arc<Tls>) -> anyhow::Result<Self> {
        let client = reqwest::Client::builder().no_proxy().connect_timeout(CONNECT_TIMEOUT);
        let client = client.tls_backend_preconfigured(tls.config_for_replicas()?).build()?;
        let holder = tokio::sync::Mutex::new(None);
        Ok(Self { term: Mutex::new(None), api, lease_path: election.lease_path(), holder, client })
    }

    pub fn set_term(&self, term: Option<Arc<Term>>) {
        *self.term.lock() = term;
    }

    pub fn is_leading(&self) -> bool {
        self.term.lock().as_ref().is_some_and(|term| !term.is_over())
    }

    /// Gives the leader's answer, or `None` if no leader answers.
    pub async fn forward(&self, path: &str, review: Bytes) -> Option<Bytes> {
        let address = self.holder_address(MAX_AGE).await?;
        if let Some(answer) = self.post(&address, path, review.clone()).await {
            return Some(answer);
        }
        let successor = self.holder_address(REREAD_AFTER).await.filter(|successor| *successor != address)?;
        self.post(&successor, path, review).await
    }

    async fn post(&self, address: &str, path: &str, review: Bytes) -> Option<Bytes> {
        let request = self.client.post(format!("https://{address}{path}")).header(FORWARDED, "true").body(review);
        let answer = async { request.send().await?.error_for_status()?.bytes().await };
        // The URL has the secret path.
        answer
            .await
            .map_err(|error| tracing::debug!(error = %error.without_url(), address, "the leader did not answer"))
            .ok()
    }

    async fn holder_address(&self, max_age: Duration) -> Option<String> {
        let mut holder = self.holder.lock().await;
        let is_fresh =
            |holder: &Holder| holder.read_at.elapsed() < if holder.address.is_some() { max_age } else { REREAD_AFTER };
        if !holder.as_ref().is_some_and(is_fresh) {
            *holder = Some(Holder { address: self.read_address().await, read_at: Instant::now() });
        }
        holder.as_ref()?.address.clone()
    }

    async fn read_address(&self) -> Option<String> {
        let lease: Value = berth_client::parse(&self.api.call(Verb::Get, &self.lease_path).await.ok()?).ok()?;
        let is_held = lease["spec"]["holderIdentity"].as_str().is_some_and(|holder| !holder.is_empty());
        lease["metadata"]["annotations"][ADDRESS_ANNOTATION].as_str().filter(|_| is_held).map(String::from)
    }
}
