//! Starting a client, and the task that looks after it.

use berth_objects::text::printable;
use tokio::runtime::Handle;

use crate::access::Access;
use crate::api::{Api, Exchange};
use crate::credentials;
use crate::throttle::RateLimit;

/// Also starts the task that keeps the credentials current. `observe` is told of every request.
pub fn connect(
    runtime: &Handle,
    access: Access,
    rate_limit: Option<RateLimit>,
    observe: impl Fn(Exchange) + Send + Sync + 'static,
) -> anyhow::Result<Api> {
    let _within_runtime = runtime.enter();
    let api = Api::new(access.client()?, access.host(), rate_limit, observe);
    if let Some(proxy) = access.proxy_host() {
        tracing::info!(proxy = printable(proxy, 253), "the API server is reached through a proxy");
    }
    runtime.spawn(credentials::keep_current(api.clone(), access));
    Ok(api)
}
