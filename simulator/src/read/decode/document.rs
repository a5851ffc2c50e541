//! Tells objects from lists of them, at the top of a document and in any `items`.

use std::fmt;

use serde::de::{self, DeserializeSeed, Deserializer, MapAccess, SeqAccess, Visitor};
use serde_json::Value;

use super::list::List;
use super::tree::{Tally, Tree};
use crate::read::json::{Fields, text};
use crate::read::picker::{MAX_OBJECTS, Picker};

/// Reads one document, and hands all that is in it to the picker.
pub struct Document<'a>(pub &'a mut Picker);

impl<'de> DeserializeSeed<'de> for Document<'_> {
    type Value = ();

    fn deserialize<D: Deserializer<'de>>(self, deserializer: D) -> Result<(), D::Error> {
        let Self(picker) = self;
        let entry = EntrySeed { picker, list: List::default() }.deserialize(deserializer)?;
        if let Some(tree) = entry.into_single(picker)? {
            picker.offer(tree);
        }
        Ok(())
    }
}

/// A document, an item of a list, or the value of `items`.
enum Entry {
    Empty,
    /// An object. Any other value stands for plain text.
    Single(Value),
    /// A list. The items that need not wait for its kind have gone to the picker.
    List(List),
}

impl Entry {
    /// Gives an object to the caller, but finishes a list.
    fn into_single<E: de::Error>(self, picker: &mut Picker) -> Result<Option<Value>, E> {
        match self {
            Self::Empty => {}
            Self::Single(tree) => return Ok(Some(tree)),
            Self::List(list) => list.finish(picker).map_err(E::custom)?,
        }
        Ok(None)
    }

    /// What a mapping is, given its `items` and its other fields.
    fn of_mapping<E: de::Error>(fields: Fields, items: Option<Self>) -> Result<Self, E> {
        let is_list = fields.get("kind").map_or("", text).ends_with("List");
        // A list has no name, so this is an object with a field of its own called `items`.
        let is_named = !is_list && fields.get("metadata").is_some_and(|metadata| metadata["name"].is_string());
        match items {
            Some(Self::List(mut list)) if !is_named || list.holds_objects() => {
                list.set_type(&fields);
                Ok(Self::List(list))
            }
            Some(Self::Empty) if !is_named => Ok(Self::Empty),
            Some(Self::Single(_)) if is_list => Err(E::custom("items: it must be a list (is a dash missing?)")),
            _ if fields.is_empty() => Ok(Self::Empty),
            _ => Ok(Self::Single(fields.into())),
        }
    }
}

struct EntrySeed<'a> {
    picker: &'a mut Picker,
    /// Takes the items, if the entry is a sequence. A bare sequence, as `jq .items` leaves it, is a list of no type.
    list: List,
}

impl<'de> DeserializeSeed<'de> for EntrySeed<'_> {
    type Value = Entry;

    fn deserialize<D: Deserializer<'de>>(self, deserializer: D) -> Result<Entry, D::Error> {
        deserializer.deserialize_any(self)
    }
}

macro_rules! plain_text {
    ($($visit:ident($type:ty),)*) => {
        $(fn $visit<E>(self, _: $type) -> Result<Entry, E> { Ok(Entry::Single(0.into())) })*
    };
}

impl<'de> Visitor<'de> for EntrySeed<'_> {
    type Value = Entry;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("a Kubernetes object")
    }

    plain_text!(visit_bool(bool), visit_i64(i64), visit_u64(u64), visit_f64(f64), visit_str(&str),);

    fn visit_unit<E>(self) -> Result<Entry, E> {
        Ok(Entry::Empty)
    }

    fn visit_seq<A: SeqAccess<'de>>(self, mut seq: A) -> Result<Entry, A::Error> {
        let Self { picker, mut list } = self;
        let mut count = 0;
        while let Some(entry) = seq.next_element_seed(EntrySeed { picker, list: List::default() })? {
            count += 1;
            if count > MAX_OBJECTS {
                return Err(de::Error::custom(format!("a list has more than {MAX_OBJECTS} items")));
            }
            if let Some(item) = entry.into_single(picker)? {
                list.push(item, picker);
            }
        }
        Ok(Entry::List(list))
    }

    fn visit_map<A: MapAccess<'de>>(self, mut map: A) -> Result<Entry, A::Error> {
        let tally = Tally::default();
        let mut fields = Fields::new();
        let mut items = None;
        while let Some(key) = map.next_key::<String>()? {
            // A mapping knows how many fields are left only when they come from a merge, which may replace the type.
            let is_merged = map.size_hint().is_some();
            let repeats_type = (key == "kind" || key == "apiVersion") && fields.contains_key(&key) && !is_merged;
            // If the last of two objects that run together counted, the first would be lost.
            if repeats_type || (key == "items" && items.is_some()) {
                return Err(de::Error::custom(format!("{key:?} is repeated (is a --- missing between two objects?)")));
            }
            if key == "items" {
                let mut list = List::default();
                list.set_type(&fields);
                items = Some(map.next_value_seed(EntrySeed { picker: self.picker, list })?);
            } else {
                Tree::new(&tally).read_field(&mut map, key, &mut fields)?;
            }
        }
        self.picker.warn_of_repeats(&fields, &tally.repeats.into_inner());
        Entry::of_mapping(fields, items)
    }
}
