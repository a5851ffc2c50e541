//! Starting a client, and the tasks that look after it.

use berth_objects::text::printable;
use tokio::runtime::Handle;

use crate::access::Access;
use crate::api::{Api, Exchange};
use crate::throttle::RateLimit;
use crate::{credentials, version};

/// Also starts the tasks that keep the credentials current and check the cluster's version.
/// `observe` is told of every request.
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
    runtime.spawn(version::keep_checking(api.clone()));
    Ok(api)
}
