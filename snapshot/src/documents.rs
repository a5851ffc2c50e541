//! Storing a node or a pod whole, beside its typed record.
//!
//! Annotations can be most of an object, and its typed record has them too. A document therefore
//! points at that record's text instead of holding a copy, and is replaced whenever that record is.
//! The pointers go this way because every guest has the typed records, and few have the documents.

use rkyv::string::ArchivedString;
use rkyv::vec::ArchivedVec;

use super::allocator::Area;
use super::snapshot::Snapshot;
use berth_abi::Kind;
use berth_abi::Labels;
use berth_abi::raw::document::{ArchivedDocument, Document as Tree, Field, Value};
use berth_abi::raw::handle::Handle;
use berth_abi::{NodeId, PodId};
use berth_objects::Document;
use berth_objects::archive::Archived;

/// Fewer bytes of annotations are not worth a second pass over the document.
const MIN_SHARED_BYTES: usize = 4096;

/// The values of a typed record's annotations, in key order.
pub(super) struct SharedAnnotations(Vec<SharedValue>);

struct SharedValue {
    key: Handle<ArchivedString>,
    value: Handle<ArchivedString>,
}

/// A field of a document's `metadata.annotations`, by its position, and the same text in the typed record.
struct Duplicate {
    position: usize,
    original: Handle<ArchivedString>,
}

impl Snapshot {
    /// Shows one pod whole to every plugin, and wipes what was shown before, of whichever pod.
    /// With `None` it stops showing this pod. It copies the document and parses nothing.
    pub fn set_cycle_document(&mut self, pod: PodId, document: Option<&Document>) {
        if document.is_none() && self.cycle_pod != Some(pod) {
            return;
        }
        if let Some(shown) = self.cycle_pod.take() {
            let old = std::mem::take(&mut self.arena.get_mut(shown.0).cycle_document);
            self.arena.release_record(old);
        }
        if let Some(document) = document {
            self.arena.get_mut(pod.0).cycle_document = self.arena.put_record(Area::Core, document);
            self.cycle_pod = Some(pod);
        }
    }

    pub(super) fn put_protobuf(&mut self, bytes: Option<&Vec<u8>>) -> Handle<ArchivedVec<u8>> {
        match bytes {
            Some(bytes) => self.arena.put_record(Area::Protobuf, &Archived::new(bytes)),
            None => Handle::NULL,
        }
    }

    /// `annotations` are those of the object's typed record, which is in the snapshot already.
    pub(super) fn shared_annotations(&self, annotations: &Labels) -> SharedAnnotations {
        let bytes: usize = annotations.iter().map(|(_, value)| value.len()).sum();
        let mut values = Vec::new();
        if bytes >= MIN_SHARED_BYTES {
            for pair in annotations.pairs.iter() {
                values.push(SharedValue {
                    key: self.arena.handle_of(&pair.key),
                    value: self.arena.handle_of(&pair.value),
                });
            }
        }
        SharedAnnotations(values)
    }

    pub(super) fn put_document(
        &mut self,
        kind: Kind<'_>,
        document: &Document,
        shared: &SharedAnnotations,
    ) -> Handle<ArchivedDocument> {
        let area = self.kind_area(kind);
        let whole = self.arena.put_record(area, document);
        let duplicates = self.duplicates(whole, shared);
        if duplicates.is_empty() {
            return whole;
        }

        let mut tree = to_tree(self.arena.get(whole));
        if let Some(Tree::Map(fields)) = field_mut(&mut tree, "metadata").and_then(|it| field_mut(it, "annotations")) {
            for duplicate in &duplicates {
                fields[duplicate.position].value = Tree::String(String::new());
            }
        }
        let slim = self.arena.put_record(area, &Archived::new(&tree));
        let is_linked = duplicates.iter().all(|duplicate| self.link(slim, duplicate));
        if is_linked {
            self.arena.release_record(whole);
            slim
        } else {
            self.arena.release_record(slim);
            whole
        }
    }

    fn duplicates(&self, document: Handle<ArchivedDocument>, shared: &SharedAnnotations) -> Vec<Duplicate> {
        let mut duplicates = Vec::new();
        if shared.0.is_empty() {
            return duplicates;
        }
        for (position, (key, value)) in self.annotations_of(document).fields().enumerate() {
            let Ok(at) = shared.0.binary_search_by_key(&key, |it| self.arena.get(it.key).as_str()) else {
                continue;
            };
            let original = shared.0[at].value;
            if value.as_str() == Some(self.arena.get(original).as_str()) {
                duplicates.push(Duplicate { position, original });
            }
        }
        duplicates
    }

    /// Points an emptied annotation at its original, and tells whether it could.
    fn link(&mut self, document: Handle<ArchivedDocument>, duplicate: &Duplicate) -> bool {
        let ArchivedDocument::Map(fields) = self.annotations_of(document).0 else {
            return false;
        };
        let ArchivedDocument::String(string) = &fields[duplicate.position].value else {
            return false;
        };
        let string = self.arena.handle_of(string);
        self.arena.share_text(string, duplicate.original)
    }

    fn annotations_of(&self, document: Handle<ArchivedDocument>) -> Value<'_> {
        Value(self.arena.get(document)).get("metadata").get("annotations")
    }

    /// Tells whether any node had a document.
    pub(super) fn remove_node_documents(&mut self) -> bool {
        let with_document = self.cluster().nodes().filter(|node| !node.document().is_null());
        let nodes: Vec<NodeId> = with_document.map(|node| node.id()).collect();
        for node in &nodes {
            let document = std::mem::take(&mut self.arena.get_mut(node.0).document);
            self.arena.release_record(document);
            self.touch(*node);
        }
        !nodes.is_empty()
    }

    /// Tells whether any pod had a document. An absent pod keeps its own until it is released.
    pub(super) fn remove_pod_documents(&mut self) -> bool {
        let region = self.arena.region();
        let named = region.entries(region.root().pods_by_name).flat_map(|entry| region.items(region.get(entry).list));
        let with_document = named.filter(|item| !region.get(item.handle).document.is_null());
        let pods: Vec<PodId> = with_document.map(|item| PodId(item.handle)).collect();
        for pod in &pods {
            let document = std::mem::take(&mut self.arena.get_mut(pod.0).document);
            self.arena.release_record(document);
            self.touch(NodeId(self.pod_row(*pod).node));
        }
        !pods.is_empty()
    }
}

/// Parsing bounds the depth of a document, and so of this recursion.
fn to_tree(document: &ArchivedDocument) -> Tree {
    match document {
        ArchivedDocument::Null => Tree::Null,
        ArchivedDocument::Bool(value) => Tree::Bool(*value),
        ArchivedDocument::Integer(value) => Tree::Integer(value.to_native()),
        ArchivedDocument::Float(value) => Tree::Float(value.to_native()),
        ArchivedDocument::String(text) => Tree::String(text.as_str().into()),
        ArchivedDocument::List(items) => Tree::List(items.iter().map(to_tree).collect()),
        ArchivedDocument::Map(fields) => {
            let fields = fields.iter().map(|it| Field { key: it.key.as_str().into(), value: to_tree(&it.value) });
            Tree::Map(fields.collect())
        }
    }
}

fn field_mut<'a>(tree: &'a mut Tree, key: &str) -> Option<&'a mut Tree> {
    let Tree::Map(fields) = tree else { return None };
    fields.iter_mut().find(|field| field.key == key).map(|field| &mut field.value)
}
