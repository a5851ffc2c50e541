//! Pods that are placed together or not at all.

use std::collections::BTreeSet;
use std::rc::Rc;
use std::time::Duration;

use berth_abi::frame::{self, MAX_OUTPUT, Tag};
use berth_abi::group::{self, GroupTerms, GroupTimes, ResourceRecord};
use berth_abi::{Pod, PodState};

use crate::domain::{self, Domain};
use crate::part::{Part, PartWriter};
use crate::status::Status;

/// What is left of the output for a last few records.
const SPARE_BYTES: usize = 16 << 10;

fn millis(duration: Duration) -> i64 {
    duration.as_millis().try_into().unwrap_or(i64::MAX)
}

/// What [`Plugin::form_group`](crate::Plugin::form_group) gives.
#[must_use]
#[derive(Default)]
pub struct Group<'a> {
    name: String,
    members: Vec<Pod<'a>>,
    unconfined: Vec<Pod<'a>>,
    domains: Vec<Domain>,
    parts: Vec<Part<'a>>,
    totals: Vec<(String, i64)>,
    terms: GroupTerms,
    times: GroupTimes,
}

impl<'a> Group<'a> {
    /// The most members that a group may list.
    pub const MAX_MEMBERS: usize = 8000;
    /// The most resources that [`needing_in_all`](Self::needing_in_all) may name.
    pub const MAX_TOTALS: usize = group::MAX_TOTALS;

    /// A group whose pending members must all be placed, on any nodes. The name begins its messages.
    ///
    /// The members are of one namespace, and the pod that the hook is asked about is among them. Members that
    /// have a node already are never evicted for the others.
    pub fn new(name: impl Into<String>, members: Vec<Pod<'a>>) -> Self {
        let pending = members.iter().filter(|member| member.state() == PodState::Pending).count();
        let terms = GroupTerms { needed: pending as i64, timeout_millis: 60_000, ..GroupTerms::default() };
        Self { name: name.into(), members, terms, ..Self::default() }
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

    /// These members may go to any node, and not only to the domain. Count them in each domain's bounds, and
    /// declare [`Ability::GroupParts`](crate::Ability::GroupParts).
    pub fn except(self, unconfined: Vec<Pod<'a>>) -> Self {
        Self { unconfined, ..self }
    }

    /// Each part goes to a domain of its own, within the group's unless its members are [excepted](Self::except). No
    /// member is in two parts. Declare [`Ability::GroupParts`](crate::Ability::GroupParts).
    pub fn split_into(self, parts: Vec<Part<'a>>) -> Self {
        Self { parts, ..self }
    }

    /// What the group needs of each resource, also for members that do not exist yet, in the units of a pod's requests.
    ///
    /// A group with no placed member starts only if that much is free or could be taken by preemption. What the placed
    /// members leave of it is then kept from other pods until `until`, unless they outrank the group or are
    /// [owed room](crate::Cycle::use_saved_room). Further members get it by naming the same group.
    pub fn needing_in_all(mut self, totals: Vec<(String, i64)>, until: i64) -> Self {
        self.totals = totals;
        self.times.totals_until = Some(until);
        self
    }

    /// For a group whose placed members do no work without the pending ones. It is retried with no backoff, and has the
    /// first claim to saved room within its priority. If it is still so `limit` after Berth first saw that, Berth
    /// evicts the placed members that name the same scheduler and do not outrank the pending ones.
    pub fn completing_within(mut self, limit: Duration) -> Self {
        self.times.completion_limit = Some(millis(limit));
        self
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

    /// For how long at a stretch the group may save room; by default an hour, or up to four if deadlines end the wait. Then the room is given back, and no group
    /// waits again for the pods that have run all that time, unless their deadlines are near.
    pub fn with_saving_limit(mut self, limit: Duration) -> Self {
        self.times.saving_limit = Some(millis(limit));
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
        self.times.put(output);
        for (resource, amount) in &self.totals {
            ResourceRecord { resource, amount: *amount }.put(output);
        }
        self.put_members(output);
        let lists = self.put_parts(output);

        // Each list of domains gets an equal share of what is left.
        let end = MAX_OUTPUT - SPARE_BYTES;
        for (number, list) in lists.iter().enumerate() {
            let share = end.saturating_sub(output.len()) / (lists.len() - number + 1);
            domain::put_all(list, Tag::PartDomain, number as u32, output.len() + share, output);
        }
        domain::put_all(&self.domains, Tag::Domain, 0, end, output);
        Status::SUCCESS
    }

    fn put_members(&self, output: &mut Vec<u8>) {
        let unconfined = BTreeSet::from_iter(self.unconfined.iter().map(Pod::uid));
        for uid in self.members.iter().map(Pod::uid) {
            if unconfined.contains(uid) {
                frame::put_record(output, Tag::Member, &[uid.as_bytes(), b"", b"anywhere"]);
            } else {
                frame::put_record(output, Tag::Member, &[uid.as_bytes()]);
            }
        }
    }

    /// Gives the parts' lists of domains.
    fn put_parts(&self, output: &mut Vec<u8>) -> Vec<Rc<[Domain]>> {
        if self.parts.is_empty() {
            return Vec::new();
        }
        let mut writer = PartWriter::new(&self.members);
        writer.put(&self.parts, None, output);
        writer.into_lists()
    }
}
