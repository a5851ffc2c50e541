//! Any field of any object, as an archived tree.

use rkyv::{Archive, Serialize};

use crate::quantity::Quantity;

#[derive(Archive, Serialize, Clone, Debug, Default, PartialEq)]
#[rkyv(serialize_bounds(__S: rkyv::ser::Writer + rkyv::ser::Allocator, __S::Error: rkyv::rancor::Source))]
#[rkyv(bytecheck(bounds(__C: rkyv::validation::ArchiveContext, __C::Error: rkyv::rancor::Source)))]
#[cfg_attr(not(feature = "host"), allow(dead_code))]
pub enum Document {
    #[default]
    Null,
    Bool(bool),
    Integer(i64),
    Float(f64),
    String(String),
    List(#[rkyv(omit_bounds)] Vec<Document>),
    Map(#[rkyv(omit_bounds)] Vec<Field>),
}

#[derive(Archive, Serialize, Clone, Debug, PartialEq)]
pub struct Field {
    pub key: String,
    pub value: Document,
}

/// A JSON value read in place. Looking up what is not there gives null, so lookups chain:
/// `pod.document().get("spec").get("containers").at(0).get("name").as_str()`.
#[derive(Clone, Copy)]
pub struct Value<'a>(&'a ArchivedDocument);

impl ArchivedDocument {
    #[inline]
    pub fn value(&self) -> Value<'_> {
        Value(self)
    }
}

impl<'a> Value<'a> {
    const NULL: Self = Self(&ArchivedDocument::Null);

    /// The field `key` of a mapping.
    pub fn get(self, key: &str) -> Self {
        self.fields().find(|(name, _)| *name == key).map_or(Self::NULL, |(_, value)| value)
    }

    /// The item at `index` of a list.
    pub fn at(self, index: usize) -> Self {
        self.items().nth(index).unwrap_or(Self::NULL)
    }

    /// Follows a dotted path such as `spec.containers.0.name`. Use [`get`](Self::get) for a key
    /// that has a dot in it.
    pub fn path(self, path: &str) -> Self {
        path.split('.').fold(self, |value, step| match value.0 {
            ArchivedDocument::List(_) => step.parse().map_or(Self::NULL, |index| value.at(index)),
            _ => value.get(step),
        })
    }

    /// The items of a list; none for anything else.
    pub fn items(self) -> impl ExactSizeIterator<Item = Self> + Clone + use<'a> {
        let items = match self.0 {
            ArchivedDocument::List(items) => items.as_slice(),
            _ => &[],
        };
        items.iter().map(Value)
    }

    /// The fields of a mapping, in key order; none for anything else.
    pub fn fields(self) -> impl ExactSizeIterator<Item = (&'a str, Self)> + Clone + use<'a> {
        let fields = match self.0 {
            ArchivedDocument::Map(fields) => fields.as_slice(),
            _ => &[],
        };
        fields.iter().map(|field| (field.key.as_str(), Value(&field.value)))
    }

    /// Whether it is null or missing.
    pub fn is_null(self) -> bool {
        matches!(self.0, ArchivedDocument::Null)
    }

    /// Whether it is a list, even an empty one.
    pub fn is_list(self) -> bool {
        matches!(self.0, ArchivedDocument::List(_))
    }

    /// The value, if it is a string.
    pub fn as_str(self) -> Option<&'a str> {
        match self.0 {
            ArchivedDocument::String(text) => Some(text),
            _ => None,
        }
    }

    /// The value, if it is a boolean.
    pub fn as_bool(self) -> Option<bool> {
        match self.0 {
            ArchivedDocument::Bool(value) => Some(*value),
            _ => None,
        }
    }

    /// The value, if it is an integer.
    pub fn as_i64(self) -> Option<i64> {
        match self.0 {
            ArchivedDocument::Integer(value) => Some(value.to_native()),
            _ => None,
        }
    }

    /// The value, if it is any number.
    pub fn as_f64(self) -> Option<f64> {
        match self.0 {
            ArchivedDocument::Float(value) => Some(value.to_native()),
            _ => self.as_i64().map(|value| value as f64),
        }
    }

    /// The value, if it is a quantity, written as a string or as a bare number.
    pub fn as_quantity(self) -> Option<Quantity> {
        match self.0 {
            ArchivedDocument::String(text) => text.parse().ok(),
            ArchivedDocument::Integer(value) => Some(Quantity::from_units(value.to_native())),
            ArchivedDocument::Float(value) => Quantity::from_float(value.to_native()),
            _ => None,
        }
    }
}
