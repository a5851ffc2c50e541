//! Starting the I/O thread, and the client that runs on it.

use std::path::PathBuf;
use std::sync::Arc;

use anyhow::Context;
use berth_scheduler::metrics::Metrics;
use berth_scheduler::text::printable;
use tokio::runtime::Handle;
use tokio::signal::unix::{SignalKind, signal};

use super::api::Api;
use super::health::Health;
use super::inbox::{Inbox, Message};
use super::kubeconfig::Access;
use super::{credentials, version};
use crate::bad_input::BadInput;
use crate::config::ClientConnection;

#[derive(clap::Args)]
pub struct ClusterArgs {
    /// The cluster [default: $KUBECONFIG, ~/.kube/config, or the pod's service account]
    #[arg(long, value_name = "FILE")]
    kubeconfig: Option<PathBuf>,
    /// See only the nodes with these labels, such as pool=gpu
    #[arg(long, value_name = "SELECTOR")]
    node_selector: Option<String>,
}

impl ClusterArgs {
    pub(super) fn of(kubeconfig: &std::path::Path) -> Self {
        Self { kubeconfig: Some(kubeconfig.into()), node_selector: None }
    }

    pub(super) fn node_selector(&self) -> Option<String> {
        self.node_selector.clone()
    }
}

pub fn start_io_thread() -> std::io::Result<Handle> {
    let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build()?;
    let handle = runtime.handle().clone();
    std::thread::Builder::new().name("io".into()).spawn(move || runtime.block_on(std::future::pending::<()>()))?;
    Ok(handle)
}

/// Also starts the tasks that keep the credentials current and check the cluster's version.
pub fn connect(
    runtime: &Handle,
    args: &ClusterArgs,
    connection: &ClientConnection,
    metrics: Arc<Metrics>,
    health: Arc<Health>,
) -> anyhow::Result<Api> {
    let _within_runtime = runtime.enter();
    let kubeconfig = args.kubeconfig.as_deref().or(connection.kubeconfig.as_deref());
    let access = Access::find(kubeconfig).context(BadInput)?;
    let client = access.client().context(BadInput)?;
    if let Some(proxy) = access.proxy_host() {
        tracing::info!(proxy = printable(proxy, 253), "the API server is reached through a proxy");
    }
    let api = Api::new(client, access.host(), connection, metrics, health);
    runtime.spawn(credentials::keep_current(api.clone(), access));
    runtime.spawn(version::keep_checking(api.clone()));
    Ok(api)
}

pub fn stop_on_signals(runtime: &Handle, inbox: &Inbox) -> std::io::Result<()> {
    let _within_runtime = runtime.enter();
    for kind in [SignalKind::terminate(), SignalKind::interrupt()] {
        let mut signal = signal(kind)?;
        let inbox = inbox.clone();
        runtime.spawn(async move {
            if signal.recv().await.is_some() {
                inbox.send(Message::Stop);
            }
        });
    }
    Ok(())
}
