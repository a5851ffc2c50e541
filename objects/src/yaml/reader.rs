//! Hands documents to serde as they are parsed, and applies merge keys (`<<`).

use std::collections::HashSet;
use std::io::Read;

use serde::de::value::{MapDeserializer, StrDeserializer};
use serde::de::{Deserialize, DeserializeSeed, Deserializer, Error as _, MapAccess, SeqAccess, Visitor};
use serde_json::{Map, Value, map};

use super::error::{Error, Fault};
use super::scalar::Scalar;
use super::tokens::{Token, Tokens};

type Fields = Map<String, Value>;

pub struct Reader<'text> {
    tokens: Tokens<'text>,
    is_config: bool,
    warnings: Vec<String>,
}

impl<'text> Reader<'text> {
    /// A key that is given twice reaches the visitor twice, and the last counts. A mapping's merged fields come after
    /// its own, and only then does it have a [`size_hint`](MapAccess::size_hint).
    pub fn of_manifests(text: impl Read + 'text) -> Self {
        Self { tokens: Tokens::new(text), is_config: false, warnings: Vec::new() }
    }

    /// Refuses a repeated key, as kube-scheduler does, and warns where kubectl's reading may surprise.
    pub fn of_config(text: impl Read + 'text) -> Self {
        Self { is_config: true, ..Self::of_manifests(text) }
    }

    /// Gives `None` after the last document.
    pub fn next_document<'de, S: DeserializeSeed<'de>>(&mut self, seed: S) -> Result<Option<S::Value>, Error> {
        self.read_document(seed).map_err(|fault| fault.at(self.tokens.position()))
    }

    pub fn into_warnings(self) -> Vec<String> {
        self.warnings
    }

    fn read_document<'de, S: DeserializeSeed<'de>>(&mut self, seed: S) -> Result<Option<S::Value>, Fault> {
        if !self.tokens.start_document()? {
            return Ok(None);
        }
        seed.deserialize(self.next_node()?).map(Some)
    }

    fn next_node(&mut self) -> Result<Node<'_, 'text>, Fault> {
        Ok(Node { first: self.tokens.next()?, reader: self })
    }

    fn warn(&mut self, warning: String) {
        self.warnings.push(format!("line {}: {warning}", self.tokens.position().line()));
    }

    /// The fields that follow a merge key.
    fn read_merge(&mut self) -> Result<Fields, Fault> {
        let mut fields = Fields::new();
        self.tokens.enter_merge();
        self.next_node()?.merge_into(&mut fields, false)?;
        self.tokens.leave_merge();
        Ok(fields)
    }
}

/// A value, of which the first token has been read.
struct Node<'a, 'text> {
    first: Token,
    reader: &'a mut Reader<'text>,
}

impl Node<'_, '_> {
    /// Of the mappings in a list, the first that has a key wins.
    fn merge_into(self, merged: &mut Fields, is_in_list: bool) -> Result<(), Fault> {
        // kubectl refuses a null and a list in a list, but a stored config may have either.
        let is_lenient = self.reader.is_config;
        match &self.first {
            Token::MappingStart => {
                for (key, value) in Fields::deserialize(self)? {
                    merged.entry(key).or_insert(value);
                }
                Ok(())
            }
            Token::SequenceStart if !is_in_list || is_lenient => loop {
                match self.reader.next_node()? {
                    Node { first: Token::End, .. } => return Ok(()),
                    item => item.merge_into(merged, true)?,
                }
            },
            Token::Scalar(scalar) if scalar.is_null() && is_lenient => Ok(()),
            _ => Err(Fault::custom("<< takes a mapping, or a list of them")),
        }
    }
}

impl<'de> Deserializer<'de> for Node<'_, '_> {
    type Error = Fault;

    fn deserialize_any<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Fault> {
        match self.first {
            Token::Scalar(scalar) => scalar.into_value()?.deserialize_any(visitor).map_err(Fault::custom),
            Token::SequenceStart => visitor.visit_seq(Sequence(self.reader)),
            Token::MappingStart => visitor.visit_map(Mapping::new(self.reader)),
            Token::End => Err(Fault::custom("a value is missing")),
        }
    }

    fn deserialize_ignored_any<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Fault> {
        if !matches!(self.first, Token::SequenceStart | Token::MappingStart) {
            return self.deserialize_any(visitor);
        }
        self.reader.tokens.skip_to_end()?;
        visitor.visit_unit()
    }

    serde::forward_to_deserialize_any! {
        bool i8 i16 i32 i64 u8 u16 u32 u64 f32 f64 char str string bytes byte_buf option unit unit_struct
        newtype_struct seq tuple tuple_struct map struct enum identifier
    }
}

struct Sequence<'a, 'text>(&'a mut Reader<'text>);

impl<'de> SeqAccess<'de> for Sequence<'_, '_> {
    type Error = Fault;

    fn next_element_seed<S: DeserializeSeed<'de>>(&mut self, seed: S) -> Result<Option<S::Value>, Fault> {
        match self.0.next_node()? {
            Node { first: Token::End, .. } => Ok(None),
            node => seed.deserialize(node).map(Some),
        }
    }
}

/// To kubectl, whatever is written last wins, be it a key or a merge. The YAML standard lets a mapping's own keys win.
struct Mapping<'de, 'a, 'text> {
    reader: &'a mut Reader<'text>,
    /// Kept only for a config.
    own_keys: HashSet<String>,
    /// The merged fields that no later key has replaced.
    merged: Fields,
    /// Gives `merged`, once the mapping's own fields have ended.
    rest: Option<MapDeserializer<'de, map::IntoIter, serde_json::Error>>,
}

impl<'a, 'text> Mapping<'_, 'a, 'text> {
    fn new(reader: &'a mut Reader<'text>) -> Self {
        Self { reader, own_keys: HashSet::new(), merged: Fields::new(), rest: None }
    }

    fn merge(&mut self) -> Result<(), Fault> {
        for (key, value) in self.reader.read_merge()? {
            if self.reader.is_config && (self.own_keys.contains(&key) || self.merged.contains_key(&key)) {
                self.reader.warn(format!("<< replaces the {key:?} before it; put << first to keep that value"));
            }
            self.merged.insert(key, value);
        }
        Ok(())
    }

    fn own_key<'de, S: DeserializeSeed<'de>>(&mut self, scalar: &Scalar, seed: S) -> Result<S::Value, Fault> {
        let key = scalar.as_key()?;
        if self.reader.is_config {
            if !self.own_keys.insert(key.to_string()) {
                return Err(Fault::custom(format!("{key:?} is given twice")));
            }
            if key != scalar.text() {
                self.reader.warn(format!("the key {} is read as {key:?}; quote it to keep it", scalar.text()));
            }
        }
        self.merged.remove(&*key);
        seed.deserialize(StrDeserializer::new(&key))
    }
}

impl<'de> MapAccess<'de> for Mapping<'de, '_, '_> {
    type Error = Fault;

    fn next_key_seed<S: DeserializeSeed<'de>>(&mut self, seed: S) -> Result<Option<S::Value>, Fault> {
        loop {
            if let Some(rest) = &mut self.rest {
                return rest.next_key_seed(seed).map_err(Fault::custom);
            }
            match self.reader.tokens.next()? {
                Token::Scalar(key) if key.is_merge_key() => self.merge()?,
                Token::Scalar(key) => return self.own_key(&key, seed).map(Some),
                Token::End => self.rest = Some(MapDeserializer::new(std::mem::take(&mut self.merged).into_iter())),
                // To YAML, `{{ .Values.name }}` is a mapping whose key is a mapping.
                Token::SequenceStart | Token::MappingStart => {
                    return Err(Fault::custom("a key must be text (is a {{ template }} not rendered?)"));
                }
            }
        }
    }

    fn next_value_seed<S: DeserializeSeed<'de>>(&mut self, seed: S) -> Result<S::Value, Fault> {
        match &mut self.rest {
            Some(rest) => rest.next_value_seed(seed).map_err(Fault::custom),
            None => seed.deserialize(self.reader.next_node()?),
        }
    }

    fn size_hint(&self) -> Option<usize> {
        self.rest.as_ref().and_then(MapAccess::size_hint)
    }
}
