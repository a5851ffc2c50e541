//! Which kinds of object the plugins need, and in which form.

use berth_abi::{Kind, OwnedKind};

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
///
/// As in the cache, a kind is known by its API version and name, and its plural says only where to list it. So no kind
/// has two watches that could undo each other's work, and a reload that corrects a plural retires no objects.
#[derive(Clone, Debug, PartialEq)]
pub struct WatchedKinds {
    /// Sorted by kind.
    watched: Vec<Watched>,
}

#[derive(Clone, Debug, PartialEq)]
struct Watched {
    kind: OwnedKind,
    form: Form,
    /// Whether a cluster that lacks the kind is worth a warning.
    is_expected: bool,
}

impl Default for WatchedKinds {
    fn default() -> Self {
        let watched = |kind: Kind| Watched { kind: kind.into(), form: Form::default(), is_expected: true };
        Self { watched: vec![watched(Kind::NODE), watched(Kind::POD)] }
    }
}

impl WatchedKinds {
    pub(crate) fn add(&mut self, kind: OwnedKind, form: Form, is_expected: bool) {
        match self.search(&kind.api_version, &kind.kind) {
            Ok(position) => {
                let known = &mut self.watched[position];
                known.form.document = known.form.document.max(form.document);
                known.form.protobuf |= form.protobuf;
                known.is_expected |= is_expected;
            }
            Err(position) => self.watched.insert(position, Watched { kind, form, is_expected }),
        }
    }

    /// `None` if the kind is not watched under any plural.
    pub fn get(&self, kind: &OwnedKind) -> Option<Form> {
        self.watched(&kind.api_version, &kind.kind).map(|watched| watched.form)
    }

    /// Whether a cluster that lacks the kind is worth a warning.
    pub fn is_expected(&self, kind: &OwnedKind) -> bool {
        self.watched(&kind.api_version, &kind.kind).is_some_and(|watched| watched.is_expected)
    }

    pub fn form(&self, kind: Kind<'_>) -> Form {
        self.watched(kind.api_version(), kind.kind()).map(|watched| watched.form).unwrap_or_default()
    }

    pub fn iter(&self) -> impl Iterator<Item = (&OwnedKind, Form)> {
        self.watched.iter().map(|watched| (&watched.kind, watched.form))
    }

    pub fn find(&self, api_version: &str, kind: &str) -> Option<(&OwnedKind, Form)> {
        self.watched(api_version, kind).map(|watched| (&watched.kind, watched.form))
    }

    fn watched(&self, api_version: &str, kind: &str) -> Option<&Watched> {
        self.watched.get(self.search(api_version, kind).ok()?)
    }

    fn search(&self, api_version: &str, kind: &str) -> Result<usize, usize> {
        self.watched
            .binary_search_by_key(&(api_version, kind), |watched| (&watched.kind.api_version, &watched.kind.kind))
    }
}
