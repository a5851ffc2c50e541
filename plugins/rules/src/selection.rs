//! The parts of a pod or a node that a rule reads. Nothing else of the document is touched.

use std::collections::BTreeMap;

use berth_cel::{Data, Item, Path, Value};
use berth_sdk::Value as Document;

use crate::view::View;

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

    /// `None` if nothing of the field is selected.
    fn field(&self, key: &str) -> Option<&Self> {
        match self {
            Self::Whole => Some(self),
            Self::Fields(fields) => fields.get(key),
        }
    }

    /// The selected fields of a mapping. A null field counts as missing.
    fn fields<'a>(&self, document: Document<'a>) -> impl Iterator<Item = (&'a str, &Self, Document<'a>)> {
        document
            .fields()
            .filter(|(_, field)| !field.is_null())
            .filter_map(|(key, field)| Some((key, self.field(key)?, field)))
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

    /// A copy of the selected parts of an object.
    pub fn value(&self, document: Document) -> Value {
        self.copy(Item::Map(View::of_object(document)))
    }

    fn copy<'a>(&self, item: Item<'a, View<'a>>) -> Value {
        match item {
            Item::Null => Value::null(),
            Item::Bool(truth) => Value::bool(truth),
            Item::Int(number) => Value::int(number),
            Item::Double(number) => Value::double(number),
            Item::Text(text) => Value::text(text),
            Item::Numeral(number) => Value::text(&number.to_string()),
            Item::List(list) => Value::list(list.items().map(|item| Self::Whole.copy(item))),
            Item::Map(map) => Value::map(map.entries().filter_map(|(key, it)| Some((key, self.field(key)?.copy(it))))),
        }
    }
}
