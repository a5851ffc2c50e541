//! Which kinds of object the plugins need, and in which form.

use std::collections::{BTreeMap, BTreeSet};

use berth_abi::Kind;
use berth_abi::OwnedKind;

/// How much of each object of a kind is kept as a document.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub enum Keep {
    #[default]
    Nothing,
    /// Default spreading needs no more of a ReplicaSet, whose pod template is most of it.
    Selector,
    Whole,
}

/// What is made of each object of a kind.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Form {
    pub document: Keep,
    pub protobuf: bool,
}

/// The kinds that a set of plugins needs. Nodes and pods are always among them.
#[derive(Clone, Debug, PartialEq)]
pub struct WatchedKinds {
    forms: BTreeMap<OwnedKind, Form>,
    /// Those whose absence from a cluster is worth a warning.
    expected: BTreeSet<OwnedKind>,
}

impl Default for WatchedKinds {
    fn default() -> Self {
        let kinds = [Kind::NODE, Kind::POD].map(OwnedKind::from);
        Self { forms: kinds.clone().map(|kind| (kind, Form::default())).into(), expected: kinds.into() }
    }
}

impl WatchedKinds {
    pub(crate) fn add(&mut self, kind: OwnedKind, form: Form, is_expected: bool) {
        self.expected.extend(is_expected.then(|| kind.clone()));
        let known = self.forms.entry(kind).or_default();
        known.document = known.document.max(form.document);
        known.protobuf |= form.protobuf;
    }

    pub fn get(&self, kind: &OwnedKind) -> Option<Form> {
        self.forms.get(kind).copied()
    }

    pub fn is_expected(&self, kind: &OwnedKind) -> bool {
        self.expected.contains(kind)
    }

    pub fn form(&self, kind: Kind<'_>) -> Form {
        self.get(&kind.into()).unwrap_or_default()
    }

    pub fn iter(&self) -> impl Iterator<Item = (&OwnedKind, Form)> {
        self.forms.iter().map(|(kind, form)| (kind, *form))
    }

    pub fn find(&self, api_version: &str, kind: &str) -> Option<(&OwnedKind, Form)> {
        self.iter().find(|(read, _)| read.api_version == api_version && read.kind == kind)
    }
}
