//! Turning a list or a watch of one kind into batches of changes for the scheduling thread.

use std::sync::Arc;

use berth_abi::{Kind, OwnedKind};
use berth_client::{ApiError, Collection, Listed, WatchEvent};
use berth_scheduler::ingest::{Change, Form, Metadata};
use rustc_hash::FxHashSet;

use super::batch::{Backlog, Changes, Progress, WatchId};
use super::inbox::{Inbox, Message};
use super::mirror::Mirror;

/// The objects to read, and what to make of each.
pub struct Selection {
    pub collection: Collection,
    pub form: Form,
    /// Whether a cluster that lacks the kind is worth a warning.
    pub is_expected: bool,
    pub mirror: Option<Mirror>,
}

pub struct Reader {
    inbox: Inbox,
    backlog: Backlog,
    selection: Selection,
}

impl Reader {
    pub fn new(id: WatchId, inbox: Inbox, selection: Selection) -> Self {
        Self { inbox, backlog: Backlog::new(id), selection }
    }

    pub fn collection(&self) -> &Collection {
        &self.selection.collection
    }

    pub fn kind(&self) -> &Arc<OwnedKind> {
        self.collection().kind()
    }

    /// Whether any pod can be placed without this kind.
    pub fn is_optional(&self) -> bool {
        ![Kind::NODE, Kind::POD].contains(&self.kind().as_kind())
    }

    pub fn is_expected(&self) -> bool {
        self.selection.is_expected
    }

    pub async fn send(&self, changes: Changes, progress: Progress) {
        let batch = self.backlog.admit(changes, progress).await;
        self.inbox.send(Message::Changes(batch));
    }

    /// Gives the version from which to watch.
    pub async fn list(&self) -> Result<String, ApiError> {
        let mut pager = self.collection().list();
        let mut keys = FxHashSet::default();
        let mut unsent = Changes::default();
        loop {
            match pager.next().await? {
                Listed::Object(json) => {
                    let change = self.parse(&json).map_err(ApiError::transport)?;
                    keys.extend(change.key().map(String::from));
                    unsent.push(change, json.len());
                    if unsent.is_full() {
                        self.send_part_of_list(&mut unsent).await;
                    }
                }
                Listed::EndOfPage => self.send_part_of_list(&mut unsent).await,
                Listed::End { version } => {
                    if let Some(mirror) = &self.selection.mirror {
                        mirror.retain(&keys);
                    }
                    unsent.push(Change::Listed { kind: self.kind().clone(), keys }, 0);
                    self.send(unsent, Progress::Settled).await;
                    return Ok(version);
                }
            }
        }
    }

    async fn send_part_of_list(&self, unsent: &mut Changes) {
        // Halfway through the claims, a device may seem free because its new holder is still to come.
        let may_be_partial = self.is_optional() && self.kind().as_kind() != berth_devices::api::CLAIMS;
        let progress = if may_be_partial { Progress::Events } else { Progress::Partial };
        self.send(std::mem::take(unsent), progress).await;
    }

    /// Moves `version` on with each event, until the server ends the watch.
    pub async fn watch(&self, version: &mut String) -> Result<(), ApiError> {
        let mut stream = self.collection().watch(version).await?;
        while let Some(events) = stream.next_events().await? {
            let mut changes = Changes::default();
            let outcome = events.into_iter().try_for_each(|event| {
                *version = self.read_event(&event?, &mut changes).map_err(ApiError::unreadable_event)?;
                Ok(())
            });
            // `version` has passed the events before a failure, so they would not come again.
            self.send(changes, Progress::Events).await;
            outcome?;
        }
        Ok(())
    }

    /// Adds the event's change, if it makes one, and gives the event's version.
    fn read_event(&self, event: &WatchEvent, changes: &mut Changes) -> anyhow::Result<String> {
        let (change, json) = match event {
            WatchEvent::Applied(json) => (self.parse(json)?, json),
            WatchEvent::Deleted(json) => {
                let key = Metadata::of(json)?.key(self.kind());
                if let Some(mirror) = &self.selection.mirror {
                    mirror.remove(&key);
                }
                (Change::Deleted { kind: self.kind().clone(), key }, json)
            }
            WatchEvent::Bookmark(json) => return Ok(Metadata::of(json)?.resource_version),
        };
        let version = match &change {
            Change::Pod(pod, _) => pod.resource_version.clone(),
            _ => Metadata::of(json)?.resource_version,
        };
        changes.push(change, json.len());
        Ok(version)
    }

    /// Fails only if the JSON does not even name an object.
    fn parse(&self, json: &str) -> anyhow::Result<Change> {
        let change = Change::parse_or_unreadable(self.kind(), self.selection.form, json)?;
        if let Change::Unreadable(object) = &change {
            tracing::warn!("{object}");
        }
        if let Some((mirror, key)) = self.selection.mirror.as_ref().zip(change.key()) {
            mirror.set(key, json);
        }
        Ok(change)
    }
}
