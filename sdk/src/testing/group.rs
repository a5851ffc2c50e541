//! A group, as the host would read it.

use berth_abi::frame::{self, Reply, Tag};
use berth_abi::group::{DomainRecord, GroupTerms};

use super::reply::texts;

/// What a plugin's [`form_group`](crate::Plugin::form_group) gave.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct FormedGroup {
    /// Its name.
    pub name: String,
    /// The members' UIDs, sorted. A manifest without one has `namespace/name`.
    pub members: Vec<String>,
    /// How many of the pending members will do.
    pub needed: i64,
    /// The names of its domains, in order.
    pub domains: Vec<String>,
    /// How long members wait for each other in Permit, in milliseconds.
    pub timeout_millis: i64,
    /// Since when it waits, if it saves up room.
    pub saving_since: Option<i64>,
}

impl FormedGroup {
    pub(super) fn read(reply: &Reply) -> Self {
        let GroupTerms { needed, timeout_millis, saving_since, .. } = GroupTerms::decode(reply.values);
        let mut members = texts(reply, Tag::Member);
        members.sort();
        let domains = frame::records(&reply.output).flatten().filter(|record| record.tag == Some(Tag::Domain));
        let domains = domains.map(|record| DomainRecord::decode(record).name).collect();
        Self { name: texts(reply, Tag::Group).concat(), members, needed, domains, timeout_millis, saving_since }
    }
}
