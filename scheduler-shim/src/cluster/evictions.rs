//! Evicting the victims of one attempt: all of them, or none if the API server would refuse one.

use std::sync::Arc;

use berth_client::{ApiError, LeaderClient};
use berth_scheduler::{Eviction, PodRef};
use futures::future::join_all;
use tokio::sync::Semaphore;

use super::events::{Event, Recorder};
use super::inbox::Inbox;
use super::pod;

pub struct Evictor {
    client: LeaderClient,
    inbox: Inbox,
    recorder: Recorder,
    write_slots: Arc<Semaphore>,
}

impl Evictor {
    pub fn new(client: &LeaderClient, inbox: &Inbox, recorder: &Recorder, write_slots: &Arc<Semaphore>) -> Self {
        Self {
            client: client.clone(),
            inbox: inbox.clone(),
            recorder: recorder.clone(),
            write_slots: Arc::clone(write_slots),
        }
    }

    pub async fn evict_all(&self, evictions: Vec<Eviction>) {
        if evictions.len() > 1 {
            let rehearsals = join_all(evictions.iter().map(|eviction| self.rehearse(&eviction.victim))).await;
            if rehearsals.iter().any(Result::is_err) {
                return self.call_off(evictions, rehearsals);
            }
        }
        join_all(evictions.into_iter().map(|eviction| self.evict(eviction))).await;
    }

    async fn rehearse(&self, victim: &PodRef) -> Result<(), ApiError> {
        let _slot = self.write_slots.acquire().await;
        pod::rehearse_deletion(&self.client, victim).await
    }

    fn call_off(&self, evictions: Vec<Eviction>, rehearsals: Vec<Result<(), ApiError>>) {
        for (eviction, rehearsal) in evictions.into_iter().zip(rehearsals) {
            match rehearsal {
                Ok(()) => self.inbox.run(move |scheduler| scheduler.eviction_called_off(&eviction.victim.uid)),
                Err(error) => self.report_refusal(eviction, &error),
            }
        }
    }

    async fn evict(&self, eviction: Eviction) {
        let _slot = self.write_slots.acquire().await;
        let Eviction { victim, preemptor, node, reason } = &eviction;
        tracing::info!(pod = victim.to_string(), by = preemptor.to_string(), node, reason, "preempting");
        // The event comes from the preemptor's scheduler, whichever placed the victim.
        let victim = PodRef { scheduler: preemptor.scheduler.clone(), ..victim.clone() };
        match pod::evict(&self.client, &victim, reason.as_deref()).await {
            Ok(()) => {
                let word = if node.is_some() { "Preempted" } else { "Released" };
                self.recorder.record_unless_repeat(Event::on_pod(victim, "Preempting", word, eviction.note()));
            }
            // The victim has gone by itself.
            Err(error) if error.is_not_found() => {}
            Err(error) => self.report_refusal(eviction, &error),
        }
    }

    fn report_refusal(&self, Eviction { victim, preemptor, .. }: Eviction, error: &ApiError) {
        tracing::warn!(pod = victim.to_string(), %error, "a victim could not be evicted");
        self.inbox.run(move |scheduler| scheduler.eviction_failed(&victim.uid, &preemptor.uid));
    }
}
