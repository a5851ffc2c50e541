//! The two requests that read a kind, list and watch, and the changes that their replies make.

use std::sync::Arc;
use std::time::Duration;

use anyhow::anyhow;
use berth_abi::Kind;
use berth_abi::OwnedKind;
use berth_scheduler::ingest::{Change, Form, Metadata};
use bytes::Bytes;
use http::Method;
use http_body_util::BodyExt;
use kube::client::Body;
use rustc_hash::FxHashSet;
use serde::Deserialize;
use serde_json::value::RawValue;

use super::api::{Api, MAX_OBJECT_BYTES};
use super::batch::{Backlog, Changes, Progress, WatchId};
use super::discovery::{self, Offer};
use super::error::ApiError;
use super::inbox::{Inbox, Message};
use super::page::{Page, PageMetadata};

const OBJECTS_PER_PAGE: &str = "500";
/// The API server sends a bookmark every minute, so a longer silence is a dead connection.
const SILENCE: Duration = Duration::from_secs(90);

/// The objects to read, and what to make of each.
pub struct Selection {
    pub kind: Arc<OwnedKind>,
    pub form: Form,
    /// Whether a cluster that lacks the kind is worth a warning.
    pub is_expected: bool,
    pub label_selector: Option<String>,
}

pub struct Reader {
    api: Api,
    inbox: Inbox,
    backlog: Backlog,
    selection: Selection,
}

/// A list so far.
#[derive(Default)]
struct Listing {
    keys: FxHashSet<String>,
    unsent: Changes,
}

#[derive(Deserialize)]
struct Event<'a> {
    r#type: &'a str,
    #[serde(borrow)]
    object: &'a RawValue,
}

#[derive(Deserialize)]
struct Status {
    code: u16,
}

impl Reader {
    pub fn new(id: WatchId, api: Api, inbox: Inbox, selection: Selection) -> Self {
        Self { api, inbox, backlog: Backlog::new(id), selection }
    }

    pub fn kind(&self) -> &Arc<OwnedKind> {
        &self.selection.kind
    }

    pub fn has_label_selector(&self) -> bool {
        self.selection.label_selector.is_some()
    }

    /// Whether any pod can be placed without this kind.
    pub fn is_optional(&self) -> bool {
        ![Kind::NODE, Kind::POD].contains(&self.kind().as_kind())
    }

    pub async fn send(&self, changes: Changes, progress: Progress) {
        let batch = self.backlog.admit(changes, progress).await;
        self.inbox.send(Message::Changes(batch));
    }

    pub async fn check_right_to_watch(&self) -> Result<(), ApiError> {
        self.open(&[("watch", "1"), ("resourceVersion", "0")]).await?;
        Ok(())
    }

    pub async fn offer(&self) -> Offer {
        discovery::offer(&self.api, self.kind()).await
    }

    pub fn is_expected(&self) -> bool {
        self.selection.is_expected
    }

    /// Gives the version from which to watch.
    pub async fn list(&self) -> Result<String, ApiError> {
        let mut listing = Listing::default();
        let mut page = self.list_page("", &mut listing).await?;
        while !page.r#continue.is_empty() {
            self.send_part(&mut listing).await;
            page = self.list_page(&page.r#continue, &mut listing).await?;
        }
        listing.unsent.push(Change::Listed { kind: self.kind().clone(), keys: listing.keys }, 0);
        self.send(listing.unsent, Progress::Settled).await;
        Ok(page.resource_version)
    }

    async fn list_page(&self, token: &str, listing: &mut Listing) -> Result<PageMetadata, ApiError> {
        self.api.throttle().await;
        let mut body = self.open(&[("limit", OBJECTS_PER_PAGE), ("continue", token)]).await?;
        let mut page = Page::default();
        while let Some(data) = next_data(&mut body).await? {
            let mut data = &data[..];
            while let Some(item) = page.next_item(&mut data) {
                self.read_item(&item, listing).map_err(ApiError::transport)?;
                if listing.unsent.is_full() {
                    self.send_part(listing).await;
                }
            }
            if page.held_bytes() > MAX_OBJECT_BYTES {
                return Err(ApiError::transport(anyhow!("an object in the list is too large")));
            }
        }
        page.finish().map_err(ApiError::transport)
    }

    fn read_item(&self, item: &[u8], listing: &mut Listing) -> anyhow::Result<()> {
        let json = str::from_utf8(item)?;
        let change = self.parse(json)?;
        listing.keys.extend(change.key().map(String::from));
        listing.unsent.push(change, json.len());
        Ok(())
    }

    async fn send_part(&self, listing: &mut Listing) {
        // Halfway through the claims, a device may seem free because its new holder is still to come.
        let may_be_partial = self.is_optional() && self.kind().as_kind() != berth_devices::api::CLAIMS;
        let progress = if may_be_partial { Progress::Events } else { Progress::Partial };
        self.send(std::mem::take(&mut listing.unsent), progress).await;
    }

    /// Moves `version` on with each event. It returns when the server ends the watch, as it does
    /// to a slow reader.
    pub async fn watch(&self, version: &mut String) -> Result<(), ApiError> {
        let seconds = fastrand::u32(300..600).to_string();
        let parameters = [
            ("watch", "1"),
            ("allowWatchBookmarks", "true"),
            ("resourceVersion", version),
            ("timeoutSeconds", &seconds),
        ];
        let mut body = self.open(&parameters).await?;
        let mut buffer = Vec::new();
        while let Some(data) = next_data(&mut body).await? {
            let last_newline = data.iter().rposition(|byte| *byte == b'\n');
            let end_of_events = last_newline.map(|position| buffer.len() + position + 1);
            buffer.extend_from_slice(&data);
            if let Some(end) = end_of_events {
                let mut changes = Changes::default();
                let outcome = self.read_events(&buffer[..end], version, &mut changes);
                self.send(changes, Progress::Events).await;
                outcome?;
                buffer.drain(..end);
            } else if buffer.len() > MAX_OBJECT_BYTES {
                return Err(unreadable_event("it is too large"));
            }
        }
        Ok(())
    }

    fn read_events(&self, lines: &[u8], version: &mut String, changes: &mut Changes) -> Result<(), ApiError> {
        for event in serde_json::Deserializer::from_slice(lines).into_iter::<Event>() {
            let event = event.map_err(unreadable_event)?;
            let json = event.object.get();
            let metadata = || Metadata::of(json).map_err(unreadable_event);
            let change = match event.r#type {
                "ADDED" | "MODIFIED" => Some(self.parse(json).map_err(unreadable_event)?),
                "DELETED" => Some(Change::Deleted { kind: self.kind().clone(), key: metadata()?.key(self.kind()) }),
                "ERROR" => {
                    let code = serde_json::from_str::<Status>(json).map_or(500, |status| status.code);
                    return Err(ApiError::status(code, json.as_bytes()));
                }
                _ => None,
            };
            *version = match &change {
                Some(Change::Pod(pod, _)) => pod.resource_version.clone(),
                _ => metadata()?.resource_version,
            };
            if let Some(change) = change {
                changes.push(change, json.len());
            }
        }
        Ok(())
    }

    /// It fails only if the object cannot even be named.
    fn parse(&self, json: &str) -> anyhow::Result<Change> {
        let change = Change::parse_or_unreadable(self.kind(), self.selection.form, json)?;
        if let Change::Unreadable(object) = &change {
            tracing::warn!("{object}");
        }
        Ok(change)
    }

    async fn open(&self, parameters: &[(&str, &str)]) -> Result<Body, ApiError> {
        let response = self.api.open(Method::GET, &self.path(parameters), None).await?;
        Ok(response.into_body())
    }

    fn path(&self, parameters: &[(&str, &str)]) -> String {
        let mut query = form_urlencoded::Serializer::new(String::new());
        query.extend_pairs(parameters);
        if let Some(selector) = &self.selection.label_selector {
            query.append_pair("labelSelector", selector);
        }
        format!("{}/{}?{}", discovery::group_path(self.kind()), self.kind().resource, query.finish())
    }
}

/// `None` once the body has ended or gone silent.
async fn next_data(body: &mut Body) -> Result<Option<Bytes>, ApiError> {
    while let Ok(Some(frame)) = tokio::time::timeout(SILENCE, body.frame()).await {
        if let Ok(data) = frame.map_err(ApiError::transport)?.into_data() {
            return Ok(Some(data));
        }
    }
    Ok(None)
}

/// Watching again from the same version would meet the same event, so this counts as expiry.
fn unreadable_event(error: impl std::fmt::Display) -> ApiError {
    tracing::warn!(%error, "a watch event cannot be read");
    ApiError::status(410, b"")
}
