//! Any object, as a tree that plugins read in place.

use std::fmt;

use rkyv::util::AlignedVec;
use serde::de::{self, Deserialize, DeserializeSeed, Deserializer};

use super::free_form::parse_free_form;
use super::json::InvalidManifest;
use crate::archive::archive;
use berth_abi::raw::document::{ArchivedDocument, Document as Tree, Field};

/// A whole object, archived and ready to copy into a snapshot.
#[derive(Clone, Debug)]
pub struct Document(AlignedVec);

impl Document {
    /// Reads the document outside a snapshot.
    pub fn value(&self) -> berth_abi::Value<'_> {
        rkyv::access::<_, rkyv::rancor::Failure>(&self.0).unwrap_or(&ArchivedDocument::Null).value()
    }

    /// An rkyv record that ends in an `ArchivedDocument`. The snapshot's soundness rests on that.
    pub fn as_bytes(&self) -> &[u8] {
        &self.0
    }

    /// Archives JSON, less `metadata.managedFields`.
    pub fn parse(json: &str) -> Result<Self, InvalidManifest> {
        let Parsed(tree) = parse_free_form(json)?;
        Ok(Self(archive(&tree)))
    }
}

/// Any JSON value as a tree, for a record that embeds one.
pub fn tree(value: &serde_json::Value) -> Tree {
    Place::Root.deserialize(value).unwrap_or(Tree::Null)
}

struct Parsed(Tree);

impl<'de> Deserialize<'de> for Parsed {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        Place::Root.deserialize(deserializer).map(Self)
    }
}

/// Where a value is in its object.
#[derive(Clone, Copy, PartialEq)]
enum Place {
    Root,
    Metadata,
    Elsewhere,
}

impl<'de> DeserializeSeed<'de> for Place {
    type Value = Tree;

    fn deserialize<D: Deserializer<'de>>(self, deserializer: D) -> Result<Tree, D::Error> {
        deserializer.deserialize_any(self)
    }
}

impl<'de> de::Visitor<'de> for Place {
    type Value = Tree;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("JSON")
    }

    fn visit_unit<E>(self) -> Result<Tree, E> {
        Ok(Tree::Null)
    }

    fn visit_bool<E>(self, value: bool) -> Result<Tree, E> {
        Ok(Tree::Bool(value))
    }

    fn visit_i64<E>(self, value: i64) -> Result<Tree, E> {
        Ok(Tree::Integer(value))
    }

    fn visit_u64<E>(self, value: u64) -> Result<Tree, E> {
        Ok(value.try_into().map_or(Tree::Float(value as f64), Tree::Integer))
    }

    fn visit_f64<E>(self, value: f64) -> Result<Tree, E> {
        Ok(Tree::Float(value))
    }

    fn visit_str<E>(self, value: &str) -> Result<Tree, E> {
        Ok(Tree::String(value.into()))
    }

    fn visit_seq<A: de::SeqAccess<'de>>(self, mut seq: A) -> Result<Tree, A::Error> {
        let mut items = Vec::new();
        while let Some(item) = seq.next_element_seed(Self::Elsewhere)? {
            items.push(item);
        }
        Ok(Tree::List(items))
    }

    fn visit_map<A: de::MapAccess<'de>>(self, mut map: A) -> Result<Tree, A::Error> {
        let mut fields = Vec::new();
        while let Some(key) = map.next_key::<String>()? {
            if self == Self::Metadata && key == "managedFields" {
                map.next_value::<de::IgnoredAny>()?;
                continue;
            }
            let place = if self == Self::Root && key == "metadata" { Self::Metadata } else { Self::Elsewhere };
            fields.push(Field { value: map.next_value_seed(place)?, key });
        }
        fields.sort_by(|a, b| a.key.cmp(&b.key));
        Ok(Tree::Map(fields))
    }
}
