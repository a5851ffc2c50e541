//! The objects that exist and are not in the snapshot, so that nothing is placed on a guess.

use std::collections::{BTreeMap, BTreeSet};

use berth_abi::OwnedKind;
use berth_abi::{Events, Kind, Pod};
use berth_devices::PodClaims;
use berth_devices::api::{CLAIMS, KINDS};

use crate::events::EventSet;
use crate::ingest::{Change, Role, Unreadable};

#[derive(Clone, PartialEq, Eq, PartialOrd, Ord)]
struct ObjectId {
    kind: OwnedKind,
    key: String,
}

/// `objects` is the truth, and the other fields name some of them.
#[derive(Default)]
pub(crate) struct UnreadableObjects {
    objects: BTreeMap<ObjectId, Unreadable>,
    /// How many unreadable pods each node has.
    blocked_nodes: BTreeMap<String, usize>,
    /// The objects that are neither pods nor nodes.
    others: BTreeSet<ObjectId>,
    /// The objects whose owners have yet to be told.
    unreported: BTreeSet<ObjectId>,
    /// The changes for which the snapshot had no room.
    postponed: BTreeMap<ObjectId, Change>,
}

impl ObjectId {
    fn new(kind: &OwnedKind, key: &str) -> Self {
        Self { kind: kind.clone(), key: key.into() }
    }
}

impl UnreadableObjects {
    /// `postponed` is the change to try again when the snapshot has room. Gives the events that
    /// this amounts to, since a pod that has finished no longer blocks its node.
    pub fn insert(&mut self, object: Unreadable, postponed: Option<Change>) -> EventSet {
        let id = ObjectId::new(&object.kind, &object.key);
        let was_reported = self.objects.get(&id).is_some_and(|known| is_same_news(known, &object));
        let is_reported = was_reported && !self.unreported.contains(&id);
        let is_idle = matches!(object.role, Role::IdlePod);
        let events = self.remove(&id.kind, &id.key);
        match &object.role {
            Role::BoundPod { node, .. } => *self.blocked_nodes.entry(node.clone()).or_default() += 1,
            Role::Claim(_) | Role::Other => {
                self.others.insert(id.clone());
            }
            Role::PendingPod { .. } | Role::IdlePod | Role::Node => {}
        }
        if !is_reported {
            self.unreported.insert(id.clone());
        }
        if let Some(change) = postponed {
            self.postponed.insert(id.clone(), change);
        }
        self.objects.insert(id, object);
        if is_idle { events } else { EventSet::NONE }
    }

    /// The object can be read now, or is gone. Gives the events that this amounts to.
    pub fn remove(&mut self, kind: &OwnedKind, key: &str) -> EventSet {
        if self.objects.is_empty() {
            return EventSet::NONE;
        }
        let id = ObjectId::new(kind, key);
        let Some(object) = self.objects.remove(&id) else { return EventSet::NONE };
        self.others.remove(&id);
        self.unreported.remove(&id);
        self.postponed.remove(&id);
        let Role::BoundPod { node, .. } = object.role else { return EventSet::of_kind(kind) };
        match self.blocked_nodes.get_mut(&node) {
            Some(pods) if *pods > 1 => *pods -= 1,
            _ => {
                self.blocked_nodes.remove(&node);
            }
        }
        Events::POD_REMOVED.into()
    }

    pub fn get(&self, kind: Kind, key: &str) -> Option<&Unreadable> {
        if self.objects.is_empty() {
            return None;
        }
        self.objects.get(&ObjectId::new(&kind.into(), key))
    }

    pub fn is_empty(&self) -> bool {
        self.objects.is_empty()
    }

    pub fn len(&self) -> usize {
        self.objects.len()
    }

    pub fn keys(&self, kind: &OwnedKind) -> impl Iterator<Item = String> {
        self.objects.keys().filter(move |id| id.kind == *kind).map(|id| id.key.clone())
    }

    /// Whether it is unknown how full the node is.
    pub fn blocks(&self, node: &str) -> bool {
        self.blocked_nodes.contains_key(node)
    }

    pub fn blocks_any_node(&self) -> bool {
        !self.blocked_nodes.is_empty()
    }

    /// An object of these kinds, other than a pod or a node, that may matter to a pod of this namespace.
    pub fn find_relevant(&self, kinds: &[OwnedKind], namespace: &str) -> Option<&Unreadable> {
        self.find_of_kinds(kinds)
            .find(|object| object.metadata.namespace.is_empty() || object.metadata.namespace == namespace)
    }

    /// One of the pod's own claims, or else an object that leaves it unknown which devices are free.
    pub fn find_hiding_devices(&self, pod: Pod) -> Option<&Unreadable> {
        if self.others.is_empty() {
            return None;
        }
        let own_claim = PodClaims::keys_of(pod).iter().find_map(|key| self.get(CLAIMS, &key.to_string()));
        let kinds = KINDS.map(Into::into);
        own_claim.or_else(|| self.find_of_kinds(&kinds).find(|object| matches!(object.role, Role::Other)))
    }

    /// The objects of these kinds, other than pods and nodes.
    fn find_of_kinds<'a>(&'a self, kinds: &[OwnedKind]) -> impl Iterator<Item = &'a Unreadable> {
        self.others.iter().filter(|id| kinds.contains(&id.kind)).filter_map(|id| self.objects.get(id))
    }

    pub fn pop_unreported(&mut self) -> Option<&Unreadable> {
        let id = self.unreported.pop_first()?;
        self.objects.get(&id)
    }

    /// The reports so far may never have been written.
    pub fn report_again(&mut self) {
        self.unreported = self.objects.keys().cloned().collect();
    }

    pub fn pop_postponed(&mut self) -> Option<Change> {
        self.postponed.pop_first().map(|(_, change)| change)
    }
}

/// A pending pod's condition is looked at in each version, since a write to an older one is refused.
fn is_same_news(old: &Unreadable, new: &Unreadable) -> bool {
    let is_same_role = std::mem::discriminant(&old.role) == std::mem::discriminant(&new.role);
    is_same_role && old.reason == new.reason && !matches!(new.role, Role::PendingPod { .. })
}
