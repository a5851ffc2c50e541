//! Keeping one kind current: list, watch from there, and list again when the watch has expired. A kind that cannot be
//! watched is listed again and again.

use std::time::Duration;

use anyhow::anyhow;
use berth_abi::OwnedKind;
use berth_client::{ApiError, Offer};
use berth_scheduler::ingest::Change;
use rustc_hash::FxHashSet;

use super::batch::{Changes, Progress};
use super::reader::Reader;
use crate::bad_input::BadInput;

/// How often a kind that is missing or forbidden is asked for again.
const RECHECK: Duration = Duration::from_secs(2);
/// How often a missing kind that most clusters lack is asked for again.
const RECHECK_UNEXPECTED: Duration = Duration::from_secs(60);
/// metrics-server takes a sample every 15 s.
const POLL: Duration = Duration::from_secs(10);
/// The pause after a watch that ended with no event, so that a run of such watches is not a busy loop.
const PAUSE: Duration = Duration::from_millis(100);
/// Failed lists after which pods are placed without an optional kind.
const PATIENCE: u32 = 3;

enum Step {
    /// With the right to list but not to watch, everything would be listed again and again.
    CheckRights,
    List,
    Poll,
    Watch {
        version: String,
    },
}

pub struct Watch {
    reader: Reader,
    next: Step,
    has_listed: bool,
    /// Failures since a watch last worked. A list does not reset them, since the watch after it may be refused.
    failures: u32,
    last_complaint: String,
}

impl Watch {
    pub fn new(reader: Reader) -> Self {
        Self { reader, next: Step::List, has_listed: false, failures: 0, last_complaint: String::new() }
    }

    /// Returns only with an error that no retry can mend.
    pub async fn run(mut self) -> anyhow::Error {
        loop {
            let Err(error) = self.step().await else { continue };
            if error.code() == Some(400) && !self.has_listed && self.reader.collection().has_label_selector() {
                return anyhow!("--node-selector: {error}").context(BadInput);
            }
            self.recover(&error).await;
        }
    }

    async fn step(&mut self) -> Result<(), ApiError> {
        match &mut self.next {
            Step::CheckRights => {
                self.reader.collection().check_right_to_watch().await?;
                self.next = Step::List;
                Ok(())
            }
            Step::List => {
                let version = self.reader.list().await?;
                self.has_listed = true;
                self.next = Step::Watch { version };
                Ok(())
            }
            Step::Poll => {
                self.reader.list().await?;
                let polled = Change::Polled { kind: self.reader.kind().clone() };
                self.reader.send(Changes::of(polled), Progress::Events).await;
                self.has_listed = true;
                self.failures = 0;
                self.last_complaint.clear();
                tokio::time::sleep(POLL).await;
                Ok(())
            }
            Step::Watch { version } => {
                let before = version.clone();
                let outcome = self.reader.watch(version).await;
                let has_moved = *version != before;
                if outcome.is_ok() || has_moved {
                    self.failures = 0;
                    self.last_complaint.clear();
                }
                if outcome.is_ok() && !has_moved {
                    tokio::time::sleep(PAUSE).await;
                }
                outcome
            }
        }
    }

    async fn recover(&mut self, error: &ApiError) {
        self.failures = self.failures.saturating_add(1);
        let offer = self.offer_after(error).await;
        if offer == Offer::ListOnly && matches!(self.next, Step::Watch { .. } | Step::CheckRights) {
            self.next = Step::Poll;
            return;
        }
        if offer == Offer::Absent && !self.reader.is_expected() {
            let empty = Change::Listed { kind: self.reader.kind().clone(), keys: FxHashSet::default() };
            self.reader.send(Changes::of(empty), Progress::Settled).await;
            self.next = Step::List;
            return tokio::time::sleep(RECHECK_UNEXPECTED).await;
        }
        if error.code() != Some(410) {
            let complaint = self.report(error).await;
            if complaint != self.last_complaint {
                tracing::warn!("{complaint}");
                self.last_complaint = complaint;
            }
        }
        match error.code() {
            _ if matches!(self.next, Step::Poll) => {}
            Some(403) => self.next = Step::CheckRights,
            // 504 is also how the server says that our version is from its future, as after a restore.
            Some(400 | 404 | 410 | 504) => self.next = Step::List,
            _ => {}
        }
        if error.is_forbidden() || error.is_not_found() {
            tokio::time::sleep(RECHECK).await;
        } else {
            error.back_off(self.failures).await;
        }
    }

    /// Whether the cluster serves the kind. Nobody grants a right to a missing kind, so a 403 may hide its absence.
    async fn offer_after(&self, error: &ApiError) -> Offer {
        match error.code() {
            _ if !self.reader.is_optional() => Offer::ListAndWatch,
            Some(404) => Offer::Absent,
            Some(405) => Offer::ListOnly,
            Some(400 | 403 | 410 | 501) => self.reader.collection().offer().await,
            _ => Offer::ListAndWatch,
        }
    }

    /// Tells the scheduler what a failure means for this kind, and gives the line to log.
    async fn report(&self, error: &ApiError) -> String {
        let kind = self.reader.kind();
        let OwnedKind { resource, api_version, .. } = &**kind;
        let never_answers = !self.has_listed && self.failures > PATIENCE;
        match error.code() {
            Some(404) if self.reader.is_optional() => {
                let empty = Change::Listed { kind: kind.clone(), keys: FxHashSet::default() };
                self.reader.send(Changes::of(empty), Progress::Settled).await;
                format!("the cluster has no {resource} in {api_version}; plugins see none until that is installed")
            }
            Some(403) => {
                let group = kind.group();
                let rule =
                    format!(r#"{{apiGroups: ["{group}"], resources: ["{resource}"], verbs: ["list", "watch"]}}"#);
                self.refuse(format!("{resource} cannot be read; this account's ClusterRole needs the rule {rule}"))
                    .await
            }
            // One broken API must not hold up the pods that do not need it. No reply, 401 and 429
            // are not about this kind.
            Some(code) if self.reader.is_optional() && never_answers && !matches!(code, 401 | 429) => {
                self.refuse(format!("{resource} cannot be listed: {error}")).await
            }
            _ => {
                let complaint = format!("reading {resource} failed, and is retried: {error}");
                self.reader.send(Changes::default(), Progress::Failed(complaint.clone())).await;
                complaint
            }
        }
    }

    async fn refuse(&self, reason: String) -> String {
        let progress = if self.reader.is_optional() { Progress::Settled } else { Progress::Partial };
        let refusal = Change::Refused { kind: self.reader.kind().clone(), reason: reason.clone() };
        self.reader.send(Changes::of(refusal), progress).await;
        reason
    }
}
