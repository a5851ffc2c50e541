//! What a plugin says of its needs once it knows its config.

use crate::declaration::{Declaration, OwnedKind};
use crate::frame::{self, Tag};
use crate::hook::{Events, Kind};

/// The part of its declaration that a plugin needs with its config. Berth spends nothing on the rest.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Interests {
    /// By API version and kind.
    unread_kinds: Vec<[String; 2]>,
    ignored_events: Events,
    counts_pods: bool,
}

impl Interests {
    /// All that the plugin declares.
    pub fn all() -> Self {
        Self::default()
    }

    /// The plugin will not read this kind, which may then appear empty.
    #[must_use]
    pub fn without_kind(mut self, kind: Kind) -> Self {
        self.unread_kinds.push([kind.api_version.into(), kind.kind.into()]);
        self
    }

    /// These events cannot help a pod that the plugin has rejected.
    #[must_use]
    pub fn without_events(mut self, events: Events) -> Self {
        self.ignored_events |= events;
        self
    }

    /// The plugin counts a node's pods, and must know of each at once. An extender, which learns of bindings late,
    /// refuses such a plugin.
    #[must_use]
    pub fn counting_pods(mut self) -> Self {
        self.counts_pods = true;
        self
    }

    /// Appends the records of Configure's reply.
    #[doc(hidden)]
    pub fn put(&self, output: &mut Vec<u8>) {
        for [api_version, kind] in &self.unread_kinds {
            frame::put_record(output, Tag::UnreadKind, &[api_version.as_bytes(), kind.as_bytes()]);
        }
        for (name, _) in self.ignored_events.iter_names() {
            frame::put_record(output, Tag::IgnoredEvent, &[name.as_bytes()]);
        }
        if self.counts_pods {
            frame::put_record(output, Tag::CountsPods, &[]);
        }
    }

    /// From Configure's reply. A name that is not known narrows nothing.
    #[doc(hidden)]
    pub fn read(output: &[u8]) -> Self {
        let mut interests = Self::all();
        for record in frame::records(output).flatten() {
            let text = |field: usize| String::from_utf8_lossy(record.fields[field]).into_owned();
            match record.tag {
                Some(Tag::UnreadKind) => interests.unread_kinds.push([text(0), text(1)]),
                Some(Tag::IgnoredEvent) => interests.ignored_events |= Events::from_name(&text(0)).unwrap_or_default(),
                Some(Tag::CountsPods) => interests.counts_pods = true,
                _ => {}
            }
        }
        interests
    }

    #[doc(hidden)]
    pub fn narrow(&self, mut declaration: Declaration) -> Declaration {
        let is_read = |read: &OwnedKind| !self.unread_kinds.contains(&[read.api_version.clone(), read.kind.clone()]);
        declaration.reads.retain(is_read);
        declaration.optional_reads.retain(is_read);
        declaration.writes.retain(is_read);
        declaration.events.remove(self.ignored_events);
        declaration.counts_pods = self.counts_pods;
        declaration
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn what_a_guest_says_narrows_its_declaration() {
        let declared = "abi 1\nhook Filter\nread v1 Pod pods\nmay-read v1 Node nodes\nread v1 Service services";
        let interests = Interests::all().without_kind(Kind::POD).without_kind(Kind::NODE);
        let mut output = Vec::new();
        interests.without_events(Events::all().difference(Events::NODE_LABELS)).counting_pods().put(&mut output);

        let narrowed = Interests::read(&output).narrow(Declaration::parse(declared.as_bytes()).unwrap());
        let expected = Declaration::parse(b"abi 1\nhook Filter\nevent NODE_LABELS\nread v1 Service services").unwrap();
        assert_eq!(narrowed, Declaration { counts_pods: true, ..expected });
    }
}
