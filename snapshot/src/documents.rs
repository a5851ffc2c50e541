//! Storing a node or a pod whole, beside its typed record.
//!
//! Annotations can be most of an object, and its typed record has them too. A document therefore
//! points at that record's text instead of holding a copy, and is replaced whenever that record is.
//! The pointers go this way because every guest has the typed records, and few have the documents.

use berth_abi::Labels;
use berth_abi::raw::document::{ArchivedDocument, ArchivedField, Document as Tree, Field};
use berth_abi::raw::handle::Handle;
use berth_abi::raw::stored_pairs;
use berth_objects::Document;
use berth_objects::archive::Archived;
use rkyv::string::ArchivedString;
use rkyv::vec::ArchivedVec;

use super::allocator::Area;
use super::arena::Arena;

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

pub(super) fn put_protobuf(arena: &mut Arena, bytes: Option<&Vec<u8>>) -> Handle<ArchivedVec<u8>> {
    match bytes {
        Some(bytes) => arena.put_record(Area::Protobuf, &Archived::new(bytes)),
        None => Handle::NULL,
    }
}

/// `annotations` belong to the object's typed record, which is in the snapshot already.
pub(super) fn shared_annotations(arena: &Arena, annotations: &Labels) -> SharedAnnotations {
    let bytes: usize = annotations.iter().map(|(_, value)| value.len()).sum();
    let mut values = Vec::new();
    if bytes >= MIN_SHARED_BYTES {
        for [key, value] in stored_pairs(annotations) {
            values.push(SharedValue { key: arena.handle_of(key), value: arena.handle_of(value) });
        }
    }
    SharedAnnotations(values)
}

pub(super) fn put_document(
    arena: &mut Arena,
    area: Area,
    document: &Document,
    shared: &SharedAnnotations,
) -> Handle<ArchivedDocument> {
    let whole = arena.put_record(area, document);
    let duplicates = duplicates(arena, whole, shared);
    if duplicates.is_empty() {
        return whole;
    }

    let mut tree = to_tree(arena.get(whole));
    if let Some(Tree::Map(fields)) = field_mut(&mut tree, "metadata").and_then(|it| field_mut(it, "annotations")) {
        for duplicate in &duplicates {
            fields[duplicate.position].value = Tree::String(String::new());
        }
    }
    let slim = arena.put_record(area, &Archived::new(&tree));
    let is_linked = duplicates.iter().all(|duplicate| link(arena, slim, duplicate));
    if is_linked {
        arena.release_record(whole);
        slim
    } else {
        arena.release_record(slim);
        whole
    }
}

fn duplicates(arena: &Arena, document: Handle<ArchivedDocument>, shared: &SharedAnnotations) -> Vec<Duplicate> {
    let mut duplicates = Vec::new();
    if shared.0.is_empty() {
        return duplicates;
    }
    for (position, field) in annotations_of(arena, document).iter().enumerate() {
        let Ok(at) = shared.0.binary_search_by_key(&field.key.as_str(), |it| arena.get(it.key).as_str()) else {
            continue;
        };
        let original = shared.0[at].value;
        if field.value.value().as_str() == Some(arena.get(original).as_str()) {
            duplicates.push(Duplicate { position, original });
        }
    }
    duplicates
}

/// Points an emptied annotation at its original, and tells whether the original was within reach.
fn link(arena: &mut Arena, document: Handle<ArchivedDocument>, duplicate: &Duplicate) -> bool {
    let ArchivedDocument::String(string) = &annotations_of(arena, document)[duplicate.position].value else {
        return false;
    };
    let string = arena.handle_of(string);
    arena.share_text(string, duplicate.original)
}

fn annotations_of(arena: &Arena, document: Handle<ArchivedDocument>) -> &[ArchivedField] {
    let metadata = fields_under(fields_of(arena.get(document)), "metadata");
    fields_under(metadata, "annotations")
}

fn fields_under<'a>(fields: &'a [ArchivedField], key: &str) -> &'a [ArchivedField] {
    fields.iter().find(|field| field.key == key).map_or(&[], |field| fields_of(&field.value))
}

fn fields_of(document: &ArchivedDocument) -> &[ArchivedField] {
    match document {
        ArchivedDocument::Map(fields) => fields,
        _ => &[],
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
