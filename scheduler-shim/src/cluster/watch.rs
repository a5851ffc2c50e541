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
use crate::ingest::{Change, Form, Metadata};

const PAGE: usize = 500;
/// The API server sends a bookmark every minute, so a longer silence is a dead connection.
const SILENCE: Duration = Duration::from_secs(90);
const MAX_EVENT_BYTES: usize = 64 << 20;
/// How often a kind that is missing or forbidden is asked for again.
const RECHECK: Duration = Duration::from_secs(2);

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

impl Watch {
    pub async fn run(self) {
        // `version` is where the next watch starts; without one, a list comes first.
        let (mut version, mut failures, mut has_listed, mut last_complaint) = (None, 0, false, String::new());
        let Read { resource, api_version, .. } = &*self.kind;
        loop {
            let before = version.clone();
            let result = match &mut version {
                Some(version) => self.watch(version).await,
                None => self.list().await.map(|listed| (version, has_listed) = (Some(listed), true)).map(drop),
            };
            // A list alone is no sign of health: the watch after it may be what is refused.
            if before.is_some() && (result.is_ok() || version != before) {
                failures = 0;
                last_complaint.clear();
            }
            let Err(error) = result else {
                if version == before {
                    tokio::time::sleep(Duration::from_millis(100)).await;
                }
                continue;
            };
            failures += 1;
            let is_optional = ![Kind::NODE, Kind::POD].contains(&self.kind.as_kind());
            let complaint = match error.code {
                Some(410) => None,
                Some(404) if is_optional => {
                    self.send(vec![Change::Listed { kind: self.kind.clone(), keys: FxHashSet::default() }], true).await;
                    Some(format!(
                        "the cluster has no {resource} in {api_version}; plugins see none until that is installed"
                    ))
                }
                Some(403) => {
                    let group = self.kind.group();
                    let rule =
                        format!(r#"{{apiGroups: ["{group}"], resources: ["{resource}"], verbs: ["list", "watch"]}}"#);
                    Some(
                        self.refuse(
                            format!("{resource} cannot be read; the scheduler's ClusterRole needs the rule {rule}"),
                            is_optional,
                        )
                        .await,
                    )
                }
                _ if is_optional && !has_listed && failures > 3 => {
                    Some(self.refuse(format!("{resource} cannot be listed: {error}"), true).await)
                }
                _ => Some(format!("watching {resource} failed, and is retried: {error}")),
            };
            if let Some(complaint) = complaint.filter(|complaint| *complaint != last_complaint) {
                tracing::warn!("{complaint}");
                last_complaint = complaint;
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

    async fn refuse(&self, reason: String, is_settled: bool) -> String {
        self.send(vec![Change::Refused { kind: self.kind.clone(), reason: reason.clone() }], is_settled).await;
        reason
    }

    async fn send(&self, changes: Vec<Change>, is_settled: bool) {
        let room = self.room.clone().acquire_owned().await.ok();
        self.inbox.send(Message::Changes { watch: self.id, changes, is_settled, _room: room });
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

    /// An object that cannot be read is left as it was.
    fn parse(&self, json: &str) -> Option<Change> {
        let complain = |error: &anyhow::Error| {
            let Metadata { namespace, name, .. } = Metadata::of(json).unwrap_or_default();
            tracing::warn!(kind = self.kind.kind, namespace, name, error = error.to_string(), "an object is skipped");
        };
        Change::parse(&self.kind, self.form, json).inspect_err(complain).ok()
    }

    async fn list(&self) -> Result<String, ApiError> {
        let (mut keys, mut token) = (FxHashSet::default(), String::new());
        loop {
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
                self.send(changes, true).await;
                return Ok(page.metadata.resource_version);
            }
            self.send(changes, false).await;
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
                let result = events
                    .try_for_each(|event| self.read_event(event.map_err(ApiError::transport)?, version, &mut changes));
                self.send(changes, false).await;
                result?;
                buffer.drain(..end);
            } else if buffer.len() > MAX_EVENT_BYTES {
                return Err(ApiError::status(410, b""));
            }
        }
        Ok(())
    }

    fn read_event(&self, event: Event, version: &mut String, changes: &mut Vec<Change>) -> Result<(), ApiError> {
        let json = event.object.get();
        let metadata = || Metadata::of(json).map_err(ApiError::transport);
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
