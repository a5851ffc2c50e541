//! Taking up a rotated token, client certificate or CA without a restart.

use std::time::{Duration, Instant};

use berth_objects::text::printable;
use jiff::{SignedDuration, Timestamp};

use crate::access::Access;
use crate::api::{Api, Verb};

pub const UNAUTHORIZED: &str = "the API server refuses our credentials (401)";

/// How often the files are read while the API server refuses what they held.
const REREAD_WHEN_REFUSED: Duration = Duration::from_secs(1);
const REREAD: Duration = Duration::from_secs(10);
/// A certificate that a credential command made is replaced this long before it expires.
const EXPIRY_MARGIN: SignedDuration = SignedDuration::from_secs(30);

pub async fn keep_current(api: Api, mut access: Access) {
    let mut last_read = Instant::now();
    let mut last_complaint = None;
    let mut was_refused = false;
    loop {
        tokio::time::sleep(REREAD_WHEN_REFUSED).await;
        let is_refused = api.unauthorized_since().is_some();
        if is_refused && !was_refused {
            tracing::warn!("{UNAUTHORIZED}; they are read again every second");
        }
        was_refused = is_refused;
        if !is_refused && last_read.elapsed() < REREAD {
            continue;
        }
        last_read = Instant::now();

        match renew(&api, &access).await {
            Ok(current) => {
                access = current;
                last_complaint = None;
            }
            Err(error) => {
                let complaint = Some(printable(&format!("{error:#}"), 1024));
                if complaint != last_complaint {
                    tracing::warn!(error = complaint, "the credentials cannot be read again, and the last ones stay");
                }
                last_complaint = complaint;
            }
        }
        if is_refused {
            // An idle program sends nothing else whose answer would end the refusal.
            let _ = tokio::time::timeout(REREAD, api.call_unthrottled(Verb::Get, "/version")).await;
        }
    }
}

/// Gives `api` a new client if there are new credentials, and returns the access that is then in use.
async fn renew(api: &Api, live: &Access) -> anyhow::Result<Access> {
    let expires_soon = api.certificate_expiry().is_some_and(|end| Timestamp::now().duration_until(end) < EXPIRY_MARGIN);
    let reruns_command = live.runs_command() && (expires_soon || api.unauthorized_since().is_some());
    let api = api.clone();
    let live = live.clone();
    let renewal = tokio::task::spawn_blocking(move || {
        let current = live.reread()?;
        if current.differs_from(&live) {
            api.replace_client(current.client()?);
            tracing::info!("the new credentials are in use");
        } else if reruns_command {
            api.replace_client(current.client()?);
        }
        Ok(current)
    });
    renewal.await?
}
