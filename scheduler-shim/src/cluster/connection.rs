//! Starting the I/O thread, and the client that runs on it.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use anyhow::{Context, anyhow};
use berth_client::{Access, Api, Exchange, RateLimit};
use berth_objects::NodeSelector;
use berth_scheduler::metrics::{self, Metrics, Text};
use tokio::runtime::Handle;
use tokio::signal::unix::{SignalKind, signal};

use super::inbox::{Inbox, Message};
use crate::bad_input::BadInput;
use crate::config::ClientConnection;

#[derive(Default, clap::Args)]
pub struct ClusterArgs {
    /// The cluster [default: $KUBECONFIG, ~/.kube/config, or the pod's service account]
    #[arg(long, value_name = "FILE")]
    kubeconfig: Option<PathBuf>,
    /// The kubeconfig's context [default: its current one]
    #[arg(long, value_name = "NAME")]
    context: Option<String>,
    /// Place pods only on the nodes with these labels, such as pool=gpu
    #[arg(long, value_name = "SELECTOR")]
    node_selector: Option<String>,
}

impl ClusterArgs {
    pub fn of_kubeconfig(kubeconfig: &Path) -> Self {
        Self { kubeconfig: Some(kubeconfig.into()), ..Self::default() }
    }

    /// The flag overrides the config's kubeconfig.
    pub fn access(&self, config: &ClientConnection) -> anyhow::Result<Access> {
        let kubeconfig = self.kubeconfig.as_deref().or(config.kubeconfig.as_deref());
        Access::find(kubeconfig, self.context.as_deref()).context(BadInput)
    }

    pub fn node_selector(&self) -> anyhow::Result<Option<NodeSelector>> {
        let written = self.node_selector.as_deref().filter(|written| !written.trim().is_empty());
        let parsed = written.map(str::parse).transpose();
        parsed.map_err(|error| anyhow!("--node-selector: {error}")).context(BadInput)
    }
}

pub fn start_io_thread() -> std::io::Result<Handle> {
    let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build()?;
    let handle = runtime.handle().clone();
    std::thread::Builder::new().name("io".into()).spawn(move || runtime.block_on(std::future::pending::<()>()))?;
    Ok(handle)
}

pub fn connect(
    runtime: &Handle,
    access: Access,
    config: &ClientConnection,
    metrics: Arc<Metrics>,
) -> anyhow::Result<Api> {
    let rate_limit = config.qps.map(|qps| RateLimit { qps, burst: config.burst });
    let host = metrics::label(access.host());
    berth_client::connect(runtime, access, rate_limit, move |exchange| count(&metrics, &host, exchange))
        .context(BadInput)
}

fn count(metrics: &Metrics, host: &Text, Exchange { method, status, duration }: Exchange) {
    let code: Text = match status {
        Some(status) => status.as_str().to_owned().into(),
        None => "<error>".into(),
    };
    let labels = [("code", code), ("method", method.into()), ("host", host.clone())];
    metrics.requests.get_or_create(&labels).inc();
    let labels = [("verb", method.into()), ("host", host.clone())];
    metrics.request_duration.get_or_create(&labels).observe(duration.as_secs_f64());
}

pub fn follow_version(runtime: &Handle, api: &Api, inbox: &Inbox) {
    let inbox = inbox.clone();
    runtime.spawn(berth_client::follow_version(api.clone(), move |minor| inbox.send(Message::Version(minor))));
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
