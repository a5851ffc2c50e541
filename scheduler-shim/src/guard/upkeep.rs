//! What the guard does unasked.

use std::sync::Arc;
use std::time::Duration;

use berth_client::ApiError;
use berth_scheduler::Scheduler;
use berth_scheduler::guard::Overdue;
use berth_scheduler::metrics::Metrics;
use futures::StreamExt;

use super::leader::Leadership;
use super::lookups::Lookups;
use crate::cluster::{Inbox, Pod};

/// Three fit into the time for which a probe counts, so that one may be lost.
const PROBE_INTERVAL: Duration = Duration::from_millis(800);
const PROBE_TIMEOUT: Duration = Duration::from_secs(4);
/// So many probes may pass before a guard that is never called is worth a warning.
const SILENT_ROUNDS: u32 = 12;
const OVERDUE_INTERVAL: Duration = Duration::from_secs(1);
const LOOKUPS_AT_ONCE: usize = 8;

/// Has the API server ask the guard, for as long as this replica leads. The guard notes each probe that arrives.
pub(super) async fn probe(lookups: Lookups, namespace: String, leadership: Arc<Leadership>) {
    let mut ticks = tokio::time::interval(PROBE_INTERVAL);
    ticks.set_missed_tick_behavior(tokio::time::MissedTickBehavior::Delay);
    loop {
        ticks.tick().await;
        if leadership.is_leading()
            && let Ok(Err(error)) = tokio::time::timeout(PROBE_TIMEOUT, lookups.probe(&namespace)).await
        {
            tracing::debug!(%error, "a probe of the guard has failed");
        }
    }
}

/// A guard that has never been in effect cannot lapse, so nothing else would warn of it.
pub(super) async fn warn_if_never_called(leadership: Arc<Leadership>, metrics: Arc<Metrics>) {
    let mut silent_rounds = 0;
    while silent_rounds < SILENT_ROUNDS {
        tokio::time::sleep(PROBE_INTERVAL).await;
        if metrics.guard_in_effect.get() == 1 {
            return;
        }
        silent_rounds += u32::from(leadership.is_leading());
    }
    tracing::warn!(
        "the guard is not in effect, so Berth gives way to other schedulers; check that the webhooks exist, that the \
         API server reaches their address, and that the certificate is for that address"
    );
}

/// A request that the guard has allowed may still fail, as when another webhook refuses it. Its room must not stay taken.
pub(super) async fn withdraw_what_was_never_stored(lookups: Lookups, inbox: Inbox) {
    loop {
        tokio::time::sleep(OVERDUE_INTERVAL).await;
        let overdue = inbox.ask(Scheduler::take_overdue_admissions).await.unwrap_or_default();
        let check = async |overdue| {
            if let Err(error) = withdraw_unless_stored(overdue, &lookups, &inbox).await {
                tracing::debug!(%error, "what the guard has allowed stays counted, and is looked up again");
            }
        };
        futures::stream::iter(overdue).for_each_concurrent(LOOKUPS_AT_ONCE, check).await;
    }
}

async fn withdraw_unless_stored(overdue: Overdue, lookups: &Lookups, inbox: &Inbox) -> Result<(), ApiError> {
    match overdue {
        Overdue::Binding { pod, admission } => {
            let json = lookups.pod(&pod.namespace, &pod.name).await?;
            let current = json.map(|json| berth_client::parse::<Pod>(json.as_bytes())).transpose()?;
            let current = current.filter(|current| current.metadata.uid == pod.uid);
            if current.as_ref().is_none_or(|current| current.spec.node_name.is_none()) {
                inbox.run(move |scheduler| scheduler.withdraw_binding(&pod.uid, admission, current.is_none()));
            }
        }
        Overdue::Allocation { claim, version, admission } => {
            if lookups.claim(&claim).await?.is_none_or(|current| current.version() == version) {
                inbox.run(move |scheduler| scheduler.withdraw_allocation(&claim, admission));
            }
        }
    }
    Ok(())
}
