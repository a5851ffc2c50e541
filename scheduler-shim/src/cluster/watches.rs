//! The running watches, and how far each has come.

use std::collections::BTreeMap;

use berth_abi::{Kind, OwnedKind};
use berth_client::{Api, Collection};
use berth_scheduler::ingest::{Form, WatchedKinds};
use tokio::runtime::Handle;
use tokio::task::AbortHandle;

use super::batch::{Progress, WatchId};
use super::inbox::{Inbox, Message};
use super::mirror::Mirror;
use super::reader::{Reader, Selection};
use super::watch::Watch;

struct Running {
    id: WatchId,
    form: Form,
    is_settled: bool,
    /// False while what is held of the kind is part old and part new, or is no longer kept current.
    is_whole: bool,
    last_failure: Option<String>,
    mirror: Option<Mirror>,
    task: AbortHandle,
}

impl Drop for Running {
    fn drop(&mut self) {
        self.task.abort();
    }
}

pub struct Watches {
    api: Api,
    inbox: Inbox,
    runtime: Handle,
    node_selector: Option<String>,
    running: BTreeMap<OwnedKind, Running>,
    last_id: WatchId,
}

impl Watches {
    pub fn new(api: Api, inbox: Inbox, runtime: Handle, node_selector: Option<String>) -> Self {
        Self { api, inbox, runtime, node_selector, running: BTreeMap::new(), last_id: WatchId::default() }
    }

    /// Starts and stops watches to match `kinds`. A watch whose form has changed, or that gains or loses its mirror, starts again.
    pub fn follow(&mut self, kinds: &WatchedKinds, is_mirrored: bool) {
        let mut previous = std::mem::take(&mut self.running);
        for (kind, form) in kinds.iter() {
            let watch = match previous.remove(kind) {
                Some(watch) if watch.form == form && watch.mirror.is_some() == is_mirrored => watch,
                _ => self.start(kind, form, kinds.is_expected(kind), is_mirrored.then(|| Mirror::new(kind.clone()))),
            };
            self.running.insert(kind.clone(), watch);
        }
    }

    pub fn stop(&mut self, kind: Kind<'_>) {
        self.running.remove(&kind.into());
    }

    fn start(&mut self, kind: &OwnedKind, form: Form, is_expected: bool, mirror: Option<Mirror>) -> Running {
        self.last_id = self.last_id.next();
        let label_selector = if kind.as_kind() == Kind::NODE { self.node_selector.clone() } else { None };
        let collection = Collection::new(self.api.clone(), kind.clone(), label_selector).in_protobuf_if_known();
        let selection = Selection { collection, form, is_expected, mirror: mirror.clone() };
        let watch = Watch::new(Reader::new(self.last_id, self.inbox.clone(), selection));
        let inbox = self.inbox.clone();
        let task = self.runtime.spawn(async move {
            let error = watch.run().await;
            inbox.send(Message::Failed(error));
        });
        let task = task.abort_handle();
        Running { id: self.last_id, form, is_settled: false, is_whole: false, last_failure: None, mirror, task }
    }

    pub fn mirrors(&self) -> Vec<Mirror> {
        self.running.values().filter_map(|watch| watch.mirror.clone()).collect()
    }

    pub fn is_running(&self, id: WatchId) -> bool {
        self.running.values().any(|watch| watch.id == id)
    }

    pub fn note(&mut self, id: WatchId, progress: &Progress) {
        let Some(watch) = self.running.values_mut().find(|watch| watch.id == id) else { return };
        match progress {
            Progress::Events => {}
            Progress::Partial => {
                watch.is_whole = false;
                watch.last_failure = None;
            }
            Progress::Settled => {
                watch.is_settled = true;
                watch.is_whole = true;
            }
            Progress::Failed(why) => watch.last_failure = Some(why.clone()),
        }
    }

    pub fn are_settled(&self) -> bool {
        self.running.values().all(|watch| watch.is_settled)
    }

    pub fn are_whole(&self) -> bool {
        self.running.values().all(|watch| watch.is_whole)
    }

    /// What keeps the watches from being settled, if anything does.
    pub fn why_unsettled(&self) -> Option<String> {
        let (kind, watch) = self.running.iter().find(|(_, watch)| !watch.is_settled)?;
        Some(watch.last_failure.clone().unwrap_or_else(|| format!("loading {}", kind.resource)))
    }
}
