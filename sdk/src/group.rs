//! Pods that are placed together or not at all.

use std::collections::BTreeSet;
use std::time::Duration;

use berth_abi::frame::{self, MAX_OUTPUT, Tag};
use berth_abi::group::{DomainRecord, GroupTerms};
use berth_abi::{Node, Pod, PodState};

use crate::status::Status;

/// What is left of the output for a last few records.
const SPARE_BYTES: usize = 16 << 10;

fn millis(duration: Duration) -> i64 {
    duration.as_millis().try_into().unwrap_or(i64::MAX)
}

fn saturated(count: usize) -> u32 {
    count.try_into().unwrap_or(u32::MAX)
}

/// What [`Plugin::form_group`](crate::Plugin::form_group) gives.
#[must_use]
pub struct Group<'a> {
    name: String,
    members: Vec<Pod<'a>>,
    unconfined: Vec<Pod<'a>>,
    domains: Vec<Domain>,
    terms: GroupTerms,
}

impl<'a> Group<'a> {
    /// The most members that a group may list.
    pub const MAX_MEMBERS: usize = 8000;

    /// A group whose pending members must all be placed, on any nodes. The name begins its messages.
    ///
    /// The members are of one namespace, and the pod that the hook is asked about is among them. Members that
    /// have a node already are never evicted for the others.
    pub fn new(name: impl Into<String>, members: Vec<Pod<'a>>) -> Self {
        let pending = members.iter().filter(|member| member.state() == PodState::Pending).count();
        let terms = GroupTerms { needed: pending as i64, timeout_millis: 60_000, ..GroupTerms::default() };
        Self { name: name.into(), members, unconfined: Vec::new(), domains: Vec::new(), terms }
    }

    /// So many of the pending members will do. The others are then tried again, with a group of their own.
    pub fn needing(mut self, pending_members: usize) -> Self {
        self.terms.needed = pending_members as i64;
        self
    }

    /// All members go to one of these, which are tried in order. Any that pass the 1 MiB of one call are left out.
    pub fn within(self, domains: Vec<Domain>) -> Self {
        Self { domains, ..self }
    }

    /// These members may go to any node, and not only to the domain. Count them in each domain's bounds.
    pub fn except(self, unconfined: Vec<Pod<'a>>) -> Self {
        Self { unconfined, ..self }
    }

    /// While the group cannot be placed, it may save up room as running pods end. Of the groups that ask to and could
    /// ever fit, the first saves: the one with the highest priority, and then the earliest `since`. The next three
    /// save too, while all the pods that they and the earlier groups wait for have deadlines.
    ///
    /// Pods of no higher priority may use that room only if their `activeDeadlineSeconds` ends in time.
    pub fn saving_room(mut self, since: i64) -> Self {
        self.terms.saving_since = Some(since);
        self
    }

    /// How long the members wait for one that a Permit plugin holds: by default a minute, and at most 15.
    pub fn with_timeout(mut self, timeout: Duration) -> Self {
        self.terms.timeout_millis = millis(timeout);
        self
    }

    /// The shortest pause after the group has not fitted, at most 15 minutes.
    pub fn with_backoff(mut self, backoff: Duration) -> Self {
        self.terms.backoff_millis = millis(backoff);
        self
    }

    pub(crate) fn put(self, output: &mut Vec<u8>, values: &mut [i64; 4]) -> Status {
        *values = self.terms.encode();
        frame::put_record(output, Tag::Group, &[self.name.as_bytes()]);
        let unconfined = BTreeSet::from_iter(self.unconfined.iter().map(Pod::uid));
        for uid in self.members.iter().map(Pod::uid) {
            if unconfined.contains(uid) {
                frame::put_record(output, Tag::Member, &[uid.as_bytes(), b"", b"anywhere"]);
            } else {
                frame::put_record(output, Tag::Member, &[uid.as_bytes()]);
            }
        }
        for (position, domain) in self.domains.iter().enumerate() {
            let before = output.len();
            domain.0.put(output);
            // With no domain at all, the members could go anywhere.
            if position > 0 && output.len() > MAX_OUTPUT - SPARE_BYTES {
                output.truncate(before);
                break;
            }
        }
        Status::SUCCESS
    }
}

/// Some nodes, such as a rack, among which a [`Group`] may be placed.
#[must_use]
pub struct Domain(DomainRecord);

impl Domain {
    /// The name is for messages. `None` if there are no nodes.
    pub fn new<'a>(name: impl Into<String>, nodes: impl IntoIterator<Item = Node<'a>>) -> Option<Self> {
        let node_indexes = Vec::from_iter(nodes.into_iter().map(|node| node.index() as u32));
        (!node_indexes.is_empty()).then(|| Self(DomainRecord { name: name.into(), node_indexes, ..Self::cluster().0 }))
    }

    /// Every node.
    pub fn cluster() -> Self {
        Self(DomainRecord { name: "the cluster".into(), room: u32::MAX, capacity: u32::MAX, ..Default::default() })
    }

    /// Victims are sought in the domains of the lowest level first, and in the next only if there are none.
    pub fn at_level(self, level: usize) -> Self {
        Self(DomainRecord { level: saturated(level), ..self.0 })
    }

    /// Spares Berth the attempts that must fail: at most `room` of the pending members fit here now, and at
    /// most `capacity` would if the nodes were empty.
    pub fn with_bounds(self, room: usize, capacity: usize) -> Self {
        Self(DomainRecord { room: saturated(room), capacity: saturated(capacity), ..self.0 })
    }
}
