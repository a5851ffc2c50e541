//! Keeping one kind current: list in pages, watch from there, and list again when the watch has expired.

use std::sync::Arc;
use std::time::Duration;

use berth_abi::Kind;
use berth_abi::declaration::Read;
use http::Method;
use http_body_util::BodyExt;
use rustc_hash::FxHashSet;
use serde::Deserialize;
use serde_json::value::RawValue;
use tokio::sync::Semaphore;

use super::api::{Api, ApiError};
use super::{Inbox, Message};
use crate::bad_input::BadInput;
use berth_scheduler::ingest::{Change, Form, Metadata};

const PAGE: usize = 500;
/// The API server sends a bookmark every minute, so a longer silence is a dead connection.
const SILENCE: Duration = Duration::from_secs(90);
const MAX_EVENT_BYTES: usize = 64 << 20;
/// How often a kind that is missing or forbidden is asked for again.
const RECHECK: Duration = Duration::from_secs(2);

/// Where a batch of changes leaves its kind.
pub enum Progress {
    Events,
    /// Nodes or pods are not all known: a list has more pages, or is forbidden.
    Partial,
    /// A list has ended, or there will be none for now and pods can be placed without it.
    Settled,
    /// A request failed, and is retried.
    Failed(String),
}

pub struct Watch {
    pub id: u64,
    pub api: Api,
    pub kind: Arc<Read>,
    pub form: Form,
    pub label_selector: Option<String>,
    pub inbox: Inbox,
    /// Bounds the batches that wait for the scheduling thread.
    pub room: Arc<Semaphore>,
}

#[derive(Deserialize)]
struct Page<'a> {
    metadata: PageMetadata,
    #[serde(borrow)]
    items: Option<Vec<&'a RawValue>>,
}

#[derive(Deserialize, Default)]
#[serde(default, rename_all = "camelCase")]
struct PageMetadata {
    resource_version: String,
    r#continue: String,
}

#[derive(Deserialize)]
struct Event<'a> {
    r#type: &'a str,
    #[serde(borrow)]
    object: &'a RawValue,
}

/// Watching again from the same version would meet the same event, so this counts as expiry.
fn unreadable(error: impl std::fmt::Display) -> ApiError {
    tracing::warn!(%error, "a watch event cannot be read");
    ApiError::status(410, b"")
}

impl Watch {
    pub async fn run(self) {
        // `version` is where the next watch starts; without one, a list comes first.
        let (mut version, mut failures, mut has_listed, mut last_complaint) = (None, 0_u32, false, String::new());
        let mut was_forbidden = false;
        loop {
            let before = version.clone();
            let result = match &mut version {
                Some(version) => self.watch(version).await,
                None => self.list(was_forbidden).await.map(|listed| (version, has_listed) = (Some(listed), true)),
            };
            // A list alone is no sign of health: the watch after it may be what is refused.
            if before.is_some() && (result.is_ok() || version != before) {
                failures = 0;
                last_complaint.clear();
            }
            was_forbidden = result.as_ref().is_err_and(|error| error.code == Some(403));
            let Err(error) = result else {
                if version == before {
                    tokio::time::sleep(Duration::from_millis(100)).await;
                }
                continue;
            };
            if error.code == Some(400) && !has_listed && self.label_selector.is_some() {
                return self.inbox.send(Message::Failed(anyhow::anyhow!("--node-selector: {error}").context(BadInput)));
            }
            failures = failures.saturating_add(1);
            if error.code != Some(410) {
                let complaint = self.report(&error, !has_listed && failures > 3).await;
                if complaint != last_complaint {
                    tracing::warn!("{complaint}");
                    last_complaint = complaint;
                }
            }
            // 504 is also how the server says that our version is from its future, as after a restore.
            if matches!(error.code, Some(400 | 403 | 404 | 410 | 504)) {
                version = None;
            }
            if matches!(error.code, Some(403 | 404)) {
                tokio::time::sleep(RECHECK).await
            } else {
                error.pause(failures).await
            }
        }
    }

    /// Whether any pod can be placed without this kind.
    fn is_optional(&self) -> bool {
        ![Kind::NODE, Kind::POD].contains(&self.kind.as_kind())
    }

    /// Tells the scheduler what a failure means for this kind, and gives the line to log.
    async fn report(&self, error: &ApiError, never_answers: bool) -> String {
        let (Read { resource, api_version, .. }, kind) = (&*self.kind, self.kind.clone());
        let reason = match error.code {
            Some(404) if self.is_optional() => {
                self.send(vec![Change::Listed { kind, keys: FxHashSet::default() }], Progress::Settled).await;
                return format!(
                    "the cluster has no {resource} in {api_version}; plugins see none until that is installed"
                );
            }
            Some(403) => {
                let group = self.kind.group();
                let rule =
                    format!(r#"{{apiGroups: ["{group}"], resources: ["{resource}"], verbs: ["list", "watch"]}}"#);
                format!("{resource} cannot be read; the scheduler's ClusterRole needs the rule {rule}")
            }
            // One broken API must not hold up the pods that do not need it. No reply, 401 and 429
            // are not about this kind.
            Some(code) if self.is_optional() && never_answers && !matches!(code, 401 | 429) => {
                format!("{resource} cannot be listed: {error}")
            }
            _ => {
                let complaint = format!("reading {resource} failed, and is retried: {error}");
                self.send(Vec::new(), Progress::Failed(complaint.clone())).await;
                return complaint;
            }
        };
        let progress = if self.is_optional() { Progress::Settled } else { Progress::Partial };
        self.send(vec![Change::Refused { kind, reason: reason.clone() }], progress).await;
        reason
    }

    async fn send(&self, changes: Vec<Change>, progress: Progress) {
        let room = self.room.clone().acquire_owned().await.ok();
        self.inbox.send(Message::Changes { watch: self.id, changes, progress, _room: room });
    }

    fn path(&self, parameters: &[(&str, &str)]) -> String {
        let Read { api_version, resource, .. } = &*self.kind;
        let mut query = form_urlencoded::Serializer::new(String::new());
        query
            .extend_pairs(parameters)
            .extend_pairs(self.label_selector.iter().map(|selector| ("labelSelector", selector)));
        format!(
            "/{}/{api_version}/{resource}?{}",
            if self.kind.group().is_empty() { "api" } else { "apis" },
            query.finish()
        )
    }

    fn parse(&self, json: &str) -> Option<Change> {
        let change = Change::parse_or_unreadable(&self.kind, self.form, json);
        match &change {
            Ok(Change::Unreadable(object)) => tracing::warn!("{object}"),
            Ok(_) => {}
            Err(error) => {
                tracing::warn!(kind = self.kind.kind, %error, "the API server sent something that is no object")
            }
        }
        change.ok()
    }

    async fn list(&self, was_forbidden: bool) -> Result<String, ApiError> {
        if was_forbidden {
            // With the right to list but not to watch, everything would be listed again and again.
            self.api.open(Method::GET, &self.path(&[("watch", "1"), ("resourceVersion", "0")]), None).await?;
        }
        let (mut keys, mut token) = (FxHashSet::default(), String::new());
        loop {
            self.api.throttle().await;
            let body = self
                .api
                .call(Method::GET, &self.path(&[("limit", &PAGE.to_string()), ("continue", &token)]), None)
                .await?;
            let page: Page = serde_json::from_slice(&body).map_err(ApiError::transport)?;
            let mut changes = Vec::new();
            for json in page.items.into_iter().flatten().map(RawValue::get) {
                let change = self.parse(json);
                let key = change.as_ref().and_then(Change::key).map(String::from);
                keys.extend(key.or_else(|| Some(Metadata::of(json).ok()?.key(&self.kind))));
                changes.extend(change);
            }
            token = page.metadata.r#continue;
            if token.is_empty() {
                changes.push(Change::Listed { kind: self.kind.clone(), keys });
                self.send(changes, Progress::Settled).await;
                return Ok(page.metadata.resource_version);
            }
            self.send(changes, if self.is_optional() { Progress::Events } else { Progress::Partial }).await;
        }
    }

    /// Returns when the server ends the watch, as it does to a slow reader.
    async fn watch(&self, version: &mut String) -> Result<(), ApiError> {
        let seconds = fastrand::u32(300..600).to_string();
        let path = self.path(&[
            ("watch", "1"),
            ("allowWatchBookmarks", "true"),
            ("resourceVersion", version),
            ("timeoutSeconds", &seconds),
        ]);
        let (mut body, mut buffer) = (self.api.open(Method::GET, &path, None).await?.into_body(), Vec::new());
        while let Ok(Some(frame)) = tokio::time::timeout(SILENCE, body.frame()).await {
            let Ok(data) = frame.map_err(ApiError::transport)?.into_data() else { continue };
            let end = data.iter().rposition(|byte| *byte == b'\n').map(|end| buffer.len() + end + 1);
            buffer.extend_from_slice(&data);
            if let Some(end) = end {
                let mut changes = Vec::new();
                let mut events = serde_json::Deserializer::from_slice(&buffer[..end]).into_iter();
                let result =
                    events.try_for_each(|event| self.read_event(event.map_err(unreadable)?, version, &mut changes));
                self.send(changes, Progress::Events).await;
                result?;
                buffer.drain(..end);
            } else if buffer.len() > MAX_EVENT_BYTES {
                return Err(unreadable("it is too large"));
            }
        }
        Ok(())
    }

    fn read_event(&self, event: Event, version: &mut String, changes: &mut Vec<Change>) -> Result<(), ApiError> {
        let json = event.object.get();
        let metadata = || Metadata::of(json).map_err(unreadable);
        let change = match event.r#type {
            "ERROR" => {
                let code =
                    serde_json::from_str::<serde_json::Value>(json).ok().and_then(|status| status["code"].as_u64());
                return Err(ApiError::status(code.unwrap_or(500) as u16, json.as_bytes()));
            }
            "ADDED" | "MODIFIED" => self.parse(json),
            "DELETED" => Some(Change::Deleted { kind: self.kind.clone(), key: metadata()?.key(&self.kind) }),
            _ => None,
        };
        *version = match &change {
            Some(Change::Pod(pod, _)) => pod.resource_version.clone(),
            _ => metadata()?.resource_version,
        };
        changes.extend(change);
        Ok(())
    }
}
