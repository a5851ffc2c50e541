//! A document as a rule sees it.

use berth_cel::{Data, Item};
use berth_sdk::Value as Document;

/// A list or a map. A null field counts as missing.
#[derive(Clone, Copy)]
pub struct View<'a> {
    document: Document<'a>,
    role: Role,
}

#[derive(Clone, Copy, PartialEq)]
enum Role {
    Object,
    Metadata,
    /// The API server gives its values as text, where a file may have bare numbers.
    Quantities,
    Other,
}

impl Role {
    fn of_field(name: &str) -> Self {
        match name {
            "metadata" => Self::Metadata,
            "allocatable" | "capacity" | "limits" | "overhead" | "requests" => Self::Quantities,
            _ => Self::Other,
        }
    }

    /// The maps in it that are empty, and not missing.
    fn always_present(self) -> &'static [&'static str] {
        match self {
            Self::Object => &["spec", "status"],
            Self::Metadata => &["annotations", "labels"],
            Self::Quantities | Self::Other => &[],
        }
    }
}

impl<'a> View<'a> {
    pub fn of_object(document: Document<'a>) -> Self {
        Self { document, role: Role::Object }
    }

    #[inline]
    fn item(document: Document<'a>, role: impl FnOnce() -> Role) -> Item<'a, Self> {
        if let Some(text) = document.as_str() {
            Item::Text(text)
        } else if let Some(truth) = document.as_bool() {
            Item::Bool(truth)
        } else if let Some(number) = document.as_f64() {
            document.as_i64().map_or(Item::Double(number), Item::Int)
        } else if document.is_null() {
            Item::Null
        } else if document.is_list() {
            Item::List(Self { document, role: Role::Other })
        } else {
            Item::Map(Self { document, role: role() })
        }
    }

    #[inline]
    fn field(self, key: &str, document: Document<'a>) -> Item<'a, Self> {
        match document.as_f64() {
            Some(number) if self.role == Role::Quantities => Item::Numeral(number),
            _ => Self::item(document, || Role::of_field(key)),
        }
    }

    fn empty_map(null: Document<'a>) -> Item<'a, Self> {
        Item::Map(Self { document: null, role: Role::Other })
    }
}

impl<'a> Data<'a> for View<'a> {
    #[inline]
    fn get(self, key: &str) -> Option<Item<'a, Self>> {
        let field = self.document.get(key);
        if field.is_null() {
            return self.role.always_present().contains(&key).then(|| Self::empty_map(field));
        }
        Some(self.field(key, field))
    }

    fn entries(self) -> impl Iterator<Item = (&'a str, Item<'a, Self>)> {
        let stated = self.document.fields().filter(|(_, field)| !field.is_null());
        let implied = self.role.always_present().iter().filter_map(move |key| {
            let field = self.document.get(key);
            field.is_null().then(|| (*key, Self::empty_map(field)))
        });
        stated.map(move |(key, field)| (key, self.field(key, field))).chain(implied)
    }

    fn items(self) -> impl Iterator<Item = Item<'a, Self>> {
        self.document.items().map(|item| Self::item(item, || Role::Other))
    }
}
