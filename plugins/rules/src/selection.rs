//! The parts of a pod or a node that a rule reads. Nothing else of the document is touched.

use std::collections::BTreeMap;

use berth_cel::{Path, Value};
use berth_sdk::Value as Document;

/// The API server gives their values as text, where a file may have bare numbers.
const QUANTITY_MAPS: [&str; 5] = ["allocatable", "capacity", "limits", "overhead", "requests"];

pub enum Selection {
    Whole,
    Fields(BTreeMap<String, Selection>),
}

/// Equal exactly when the selected parts of two documents are.
#[derive(Clone, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Fingerprint(Vec<u8>);

impl Fingerprint {
    pub fn size(&self) -> usize {
        self.0.len()
    }

    /// Adds so many documents that have this fingerprint.
    pub fn repeat(&mut self, other: &Self, count: usize) {
        self.put(b'*', &(count as u32).to_le_bytes());
        self.0.extend(&other.0);
    }

    fn put(&mut self, tag: u8, bytes: &[u8]) {
        self.0.push(tag);
        self.0.extend((bytes.len() as u32).to_le_bytes());
        self.0.extend(bytes);
    }
}

/// The maps that are empty, and not missing, in the field `name`. The object itself has no name.
fn always_present(name: &str) -> &'static [&'static str] {
    match name {
        "" => &["spec", "status"],
        "metadata" => &["annotations", "labels"],
        _ => &[],
    }
}

impl Selection {
    pub fn of(variable: &str, reads: &[Path]) -> Self {
        let mut selection = Self::Fields(BTreeMap::new());
        for path in reads.iter().filter(|path| path[0] == variable) {
            selection.add(&path[1..]);
        }
        selection
    }

    /// `None` if the variable is not mentioned.
    pub fn if_read(variable: &str, reads: &[Path]) -> Option<Self> {
        reads.iter().any(|path| path[0] == variable).then(|| Self::of(variable, reads))
    }

    fn add(&mut self, path: &[String]) {
        match (path, &mut *self) {
            ([], _) => *self = Self::Whole,
            ([key, rest @ ..], Self::Fields(fields)) => {
                fields.entry(key.clone()).or_insert(Self::Fields(BTreeMap::new())).add(rest);
            }
            (_, Self::Whole) => {}
        }
    }

    /// The selected fields of a mapping. A null field counts as missing.
    fn fields<'a>(&self, document: Document<'a>) -> impl Iterator<Item = (&'a str, &Self, Document<'a>)> {
        document.fields().filter(|(_, field)| !field.is_null()).filter_map(move |(key, field)| match self {
            Self::Whole => Some((key, self, field)),
            Self::Fields(fields) => Some((key, fields.get(key)?, field)),
        })
    }

    pub fn fingerprint(&self, document: Document) -> Fingerprint {
        let mut fingerprint = Fingerprint::default();
        self.write(document, &mut fingerprint);
        fingerprint
    }

    fn write(&self, document: Document, out: &mut Fingerprint) {
        if let Some(text) = document.as_str() {
            out.put(b's', text.as_bytes());
        } else if let Some(truth) = document.as_bool() {
            out.put(b'b', &[truth.into()]);
        } else if let Some(number) = document.as_i64() {
            out.put(b'i', &number.to_le_bytes());
        } else if let Some(number) = document.as_f64() {
            out.put(b'd', &number.to_le_bytes());
        } else if document.is_null() {
            out.put(b'n', &[]);
        } else if document.is_list() {
            out.put(b'[', &document.items().len().to_le_bytes());
            document.items().for_each(|item| Self::Whole.write(item, out));
        } else {
            for (key, selection, field) in self.fields(document) {
                out.put(b':', key.as_bytes());
                selection.write(field, out);
            }
            out.put(b'}', &[]);
        }
    }

    /// The object as the rule sees it.
    pub fn value(&self, document: Document) -> Value {
        self.map("", document)
    }

    fn field_value(&self, name: &str, document: Document) -> Value {
        if let Some(text) = document.as_str() {
            Value::text(text)
        } else if let Some(truth) = document.as_bool() {
            Value::bool(truth)
        } else if let Some(number) = document.as_f64() {
            document.as_i64().map_or_else(|| Value::double(number), Value::int)
        } else if document.is_null() {
            Value::null()
        } else if document.is_list() {
            Value::list(document.items().map(|item| Self::Whole.field_value(name, item)))
        } else {
            self.map(name, document)
        }
    }

    fn map(&self, name: &str, document: Document) -> Value {
        let empty_maps = always_present(name).iter().map(|key| (*key, Value::map([])));
        let fields = self.fields(document).map(|(key, selection, field)| match field.as_f64() {
            Some(number) if QUANTITY_MAPS.contains(&name) => (key, Value::text(&number.to_string())),
            _ => (key, selection.field_value(key, field)),
        });
        // Of two entries with one key, the later stays.
        Value::map(empty_maps.chain(fields))
    }
}
