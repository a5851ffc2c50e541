//! The values inside one object.

use std::cell::{Cell, RefCell};
use std::fmt;

use berth_objects::KEPT_DEPTH;
use serde::de::{self, DeserializeSeed, Deserializer, IgnoredAny, MapAccess, SeqAccess, Visitor};
use serde_json::Value;

use crate::read::json::Fields;

/// The most that one object may hold. etcd takes 1.5 MiB unless told otherwise.
const MAX_OBJECT_BYTES: usize = 8 << 20;
/// What a value counts for, beside its text.
const VALUE_BYTES: usize = 4;
/// The mappings in which the API server reads a key with no value as an empty string.
const STRING_MAPS: [&str; 4] = ["labels", "annotations", "nodeSelector", "matchLabels"];
/// A mapping with this key could not be parsed again, because serde_json gives the key a meaning of its own.
const RESERVED_KEY: &str = "$serde_json::private::RawValue";

/// What has been seen of one object so far.
#[derive(Default)]
pub struct Tally {
    bytes: Cell<usize>,
    /// The keys that are given twice, with different values.
    pub repeats: RefCell<Vec<String>>,
}

/// Builds a value as kubectl and the API server would read it, without nulls, and without what lies below
/// [`KEPT_DEPTH`].
#[derive(Clone, Copy)]
pub struct Tree<'a> {
    tally: &'a Tally,
    of_strings: bool,
    /// How many lists and mappings are around the value.
    depth: usize,
}

impl<'a> Tree<'a> {
    pub fn new(tally: &'a Tally) -> Self {
        Self { tally, of_strings: false, depth: 0 }
    }

    fn spend<E: de::Error>(self, bytes: usize) -> Result<(), E> {
        self.tally.bytes.update(|used| used.saturating_add(bytes));
        if self.tally.bytes.get() <= MAX_OBJECT_BYTES {
            return Ok(());
        }
        Err(E::custom("an object is larger than 8 MiB, with any aliases expanded"))
    }

    pub fn read_field<'de, A: MapAccess<'de>>(
        self,
        map: &mut A,
        key: String,
        fields: &mut Fields,
    ) -> Result<(), A::Error> {
        self.spend(key.len())?;
        let tree = Self { of_strings: STRING_MAPS.contains(&&*key), depth: self.depth + 1, ..self };
        let value = match map.next_value_seed(tree)? {
            Value::Null if self.of_strings => Value::from(""),
            value => value,
        };
        // Templates often repeat a label, harmlessly.
        if fields.get(&key).is_some_and(|earlier| *earlier != value) {
            self.tally.repeats.borrow_mut().push(key.clone());
        }
        if value.is_null() || key == RESERVED_KEY {
            fields.remove(&key);
        } else {
            fields.insert(key, value);
        }
        Ok(())
    }
}

impl<'de> DeserializeSeed<'de> for Tree<'_> {
    type Value = Value;

    fn deserialize<D: Deserializer<'de>>(self, deserializer: D) -> Result<Value, D::Error> {
        self.spend(VALUE_BYTES)?;
        if self.depth > KEPT_DEPTH {
            return deserializer.deserialize_ignored_any(IgnoredAny).map(|_| Value::Null);
        }
        deserializer.deserialize_any(self)
    }
}

impl<'de> Visitor<'de> for Tree<'_> {
    type Value = Value;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("a value that JSON can hold")
    }

    fn visit_unit<E>(self) -> Result<Value, E> {
        Ok(Value::Null)
    }

    fn visit_bool<E>(self, value: bool) -> Result<Value, E> {
        Ok(value.into())
    }

    fn visit_i64<E>(self, value: i64) -> Result<Value, E> {
        Ok(value.into())
    }

    fn visit_u64<E>(self, value: u64) -> Result<Value, E> {
        Ok(value.into())
    }

    /// kubectl sends `2.0` and `1e3` as integers.
    fn visit_f64<E>(self, value: f64) -> Result<Value, E> {
        Ok(if value.fract() == 0.0 && value.abs() < 1e15 { (value as i64).into() } else { value.into() })
    }

    fn visit_str<E: de::Error>(self, value: &str) -> Result<Value, E> {
        self.spend(value.len())?;
        Ok(value.into())
    }

    fn visit_string<E: de::Error>(self, value: String) -> Result<Value, E> {
        self.spend(value.len())?;
        Ok(value.into())
    }

    fn visit_seq<A: SeqAccess<'de>>(self, mut seq: A) -> Result<Value, A::Error> {
        let mut items = Vec::new();
        let tree = Self { of_strings: false, depth: self.depth + 1, ..self };
        while let Some(item) = seq.next_element_seed(tree)? {
            if !item.is_null() {
                items.push(item);
            }
        }
        Ok(items.into())
    }

    fn visit_map<A: MapAccess<'de>>(self, mut map: A) -> Result<Value, A::Error> {
        let mut fields = Fields::new();
        while let Some(key) = map.next_key()? {
            self.read_field(&mut map, key, &mut fields)?;
        }
        Ok(fields.into())
    }
}
