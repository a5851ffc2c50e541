//! Each node's limits and usage, kept until the node or an object that they were read from changes.

use berth_sdk::{Cluster, Cycle, Kind, Node, Status};
use rustc_hash::{FxHashMap, FxHashSet};

use super::attachable::Attachable;
use super::attachments::{Attachment, Attachments};
use super::usage::{Limits, Usage};
use crate::volumes::objects::{self, CLAIMS, CLASSES, CSI_NODES, VOLUMES};

/// A change to an object of these kinds outdates the nodes that have read it.
const FOLLOWED_BY_OBJECT: [Kind; 2] = [CLAIMS, VOLUMES];
/// Any change to these kinds outdates every node.
const FOLLOWED_AS_A_WHOLE: [Kind; 2] = [CSI_NODES, CLASSES];

struct Known {
    node_revision: u64,
    limits: Limits,
    /// Counted only near a limit.
    usage: Option<Usage>,
}

#[derive(Default)]
pub struct Usages {
    attachments: Attachments,
    /// By node index.
    known: FxHashMap<usize, Known>,
    /// By the revision of a claim or a volume: the indexes of the nodes whose usage depends on it.
    readers: FxHashMap<u64, FxHashSet<usize>>,
    revisions_by_object: [u64; 2],
    revisions_as_a_whole: [u64; 2],
}

impl Usages {
    pub fn refresh(&mut self, cluster: Cluster) {
        for node in self.attachments.refresh(cluster).iter().filter_map(|name| cluster.node(name)) {
            self.known.remove(&node.index());
        }
        let revision_of = |kind| cluster.objects(kind).revision();
        let as_a_whole = FOLLOWED_AS_A_WHOLE.map(revision_of);
        if std::mem::replace(&mut self.revisions_as_a_whole, as_a_whole) != as_a_whole {
            self.forget_all();
        }
        let earlier = std::mem::replace(&mut self.revisions_by_object, FOLLOWED_BY_OBJECT.map(revision_of));
        for (kind, revision) in FOLLOWED_BY_OBJECT.into_iter().zip(earlier) {
            match cluster.objects(kind).changes_since(revision) {
                Some(changes) => changes.filter_map(|it| it.old_revision).for_each(|old| self.forget_readers_of(old)),
                None => self.forget_all(),
            }
        }
    }

    fn forget_all(&mut self) {
        self.known.clear();
        self.readers.clear();
    }

    fn forget_readers_of(&mut self, revision: u64) {
        for index in self.readers.remove(&revision).unwrap_or_default() {
            self.known.remove(&index);
        }
    }

    pub fn has_room_for(&mut self, volumes: &[Attachable], cycle: &Cycle, node: Node) -> Result<bool, Status> {
        let attachments = || self.attachments.on(node.name());
        let read =
            || Known { node_revision: node.revision(), limits: Limits::of(cycle, node, attachments()), usage: None };
        let known = self.known.entry(node.index()).or_insert_with(read);
        if known.node_revision != node.revision() {
            *known = read();
        }
        if known.limits.are_far_for(volumes) {
            return Ok(true);
        }
        if let Some(usage) = &known.usage {
            return Ok(known.limits.allow(volumes, usage));
        }
        let usage = known.limits.count_usage(cycle, node, attachments())?;
        let has_room = known.limits.allow(volumes, &usage);
        if let Some(sources) = sources_of(node, attachments(), cycle.cluster()) {
            for revision in sources {
                self.readers.entry(revision).or_default().insert(node.index());
            }
            known.usage = Some(usage);
        }
        Ok(has_room)
    }
}

/// The revisions of the claims and volumes that the node's usage depends on. `None` if the usage is not to be kept:
/// the node is a dry run's, or an object is missing, whose coming would go unnoticed.
fn sources_of(node: Node, attachments: &[Attachment], cluster: Cluster) -> Option<Vec<u64>> {
    cluster.node(node.name()).filter(|real| real.revision() == node.revision())?;
    let mut revisions = Vec::new();
    let mut volumes = Vec::from_iter(attachments.iter().map(|attachment| attachment.volume.as_str()));
    for pod in node.pods() {
        for mounted in pod.claims() {
            let claim = cluster.objects(CLAIMS).get(pod.namespace(), mounted.name())?;
            revisions.push(claim.revision());
            volumes.extend(objects::volume_name(claim));
        }
    }
    for name in volumes {
        revisions.push(cluster.objects(VOLUMES).get("", name)?.revision());
    }
    Some(revisions)
}
