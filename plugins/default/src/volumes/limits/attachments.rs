//! The VolumeAttachments, which outlive their pods until the volume is detached.

use berth_sdk::{Cluster, Object};
use rustc_hash::FxHashMap;

use crate::volumes::mirror::Mirror;
use crate::volumes::objects::{ATTACHMENTS, Fields, text};

#[derive(Clone, PartialEq)]
pub struct Attachment {
    node: String,
    pub attacher: String,
    /// The PersistentVolume's name.
    pub volume: String,
}

/// `None` for an inline volume.
fn read(attachment: Object) -> Option<Attachment> {
    Some(Attachment {
        node: text(attachment.spec("nodeName")).into(),
        attacher: text(attachment.spec("attacher")).into(),
        volume: attachment.spec("source").get("persistentVolumeName").as_str()?.into(),
    })
}

#[derive(Default)]
pub struct Attachments {
    mirror: Mirror<Option<Attachment>>,
    /// No list is empty.
    by_node: FxHashMap<String, Vec<Attachment>>,
}

impl Attachments {
    /// Gives the names of the nodes whose attachments have changed.
    pub fn refresh(&mut self, cluster: Cluster) -> Vec<String> {
        let changes = self.mirror.refresh(cluster.objects(ATTACHMENTS), read);
        let nodes = changes.removed.iter().chain(&changes.added).flatten().map(|it| it.node.clone()).collect();
        for old in changes.removed.iter().flatten() {
            self.remove(old);
        }
        for new in changes.added.into_iter().flatten() {
            self.by_node.entry(new.node.clone()).or_default().push(new);
        }
        nodes
    }

    fn remove(&mut self, old: &Attachment) {
        let Some(on_node) = self.by_node.get_mut(&old.node) else { return };
        if let Some(position) = on_node.iter().position(|attachment| attachment == old) {
            on_node.swap_remove(position);
        }
        if on_node.is_empty() {
            self.by_node.remove(&old.node);
        }
    }

    pub fn on(&self, node: &str) -> &[Attachment] {
        self.by_node.get(node).map_or(&[], Vec::as_slice)
    }
}
