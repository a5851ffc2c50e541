//! Hands tokens to serde, and applies merge keys (`<<`).

use serde::de::value::{MapDeserializer, StrDeserializer};
use serde::de::{Deserialize, DeserializeSeed, Deserializer, Error as _, MapAccess, SeqAccess, Visitor};
use serde_json::map;

use super::error::Error;
use super::scalar::Scalar;
use super::tokens::{Token, Tokens};
use crate::read::json::Fields;

/// A value, of which the first token has been read.
pub struct Node<'a, 'events> {
    first: Token,
    tokens: &'a mut Tokens<'events>,
}

impl<'a, 'events> Node<'a, 'events> {
    pub fn next(tokens: &'a mut Tokens<'events>) -> Result<Self, Error> {
        Ok(Self { first: tokens.next()?, tokens })
    }

    /// For what follows a merge key. Of mappings that share a key, the first wins.
    fn merge_into(self, merged: &mut Fields) -> Result<(), Error> {
        match &self.first {
            Token::MappingStart => {
                for (key, value) in Fields::deserialize(self)? {
                    merged.entry(key).or_insert(value);
                }
                Ok(())
            }
            Token::SequenceStart => loop {
                match Node::next(self.tokens)? {
                    Node { first: Token::End, .. } => return Ok(()),
                    item => item.merge_into(merged)?,
                }
            },
            Token::Scalar(scalar) if scalar.is_null() => Ok(()),
            _ => Err(Error::custom("<< takes a mapping, or a list of them")),
        }
    }
}

impl<'de> Deserializer<'de> for Node<'_, '_> {
    type Error = Error;

    fn deserialize_any<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Error> {
        match self.first {
            Token::Scalar(scalar) => scalar.into_value().deserialize_any(visitor).map_err(Error::custom),
            Token::SequenceStart => visitor.visit_seq(Sequence { tokens: self.tokens }),
            Token::MappingStart => visitor.visit_map(Mapping::new(self.tokens)),
            Token::End => Err(Error::custom("a value is missing")),
        }
    }

    serde::forward_to_deserialize_any! {
        bool i8 i16 i32 i64 u8 u16 u32 u64 f32 f64 char str string bytes byte_buf option unit unit_struct
        newtype_struct seq tuple tuple_struct map struct enum identifier ignored_any
    }
}

struct Sequence<'a, 'events> {
    tokens: &'a mut Tokens<'events>,
}

impl<'de> SeqAccess<'de> for Sequence<'_, '_> {
    type Error = Error;

    fn next_element_seed<S: DeserializeSeed<'de>>(&mut self, seed: S) -> Result<Option<S::Value>, Error> {
        match Node::next(self.tokens)? {
            Node { first: Token::End, .. } => Ok(None),
            node => seed.deserialize(node).map(Some),
        }
    }
}

/// Gives its own fields, and then those merged in that it does not have itself.
struct Mapping<'de, 'a, 'events> {
    tokens: &'a mut Tokens<'events>,
    own_keys: Vec<Scalar>,
    merged: Fields,
    /// Set once its own fields have ended.
    inherited: Option<MapDeserializer<'de, map::IntoIter, serde_json::Error>>,
}

impl<'a, 'events> Mapping<'_, 'a, 'events> {
    fn new(tokens: &'a mut Tokens<'events>) -> Self {
        Self { tokens, own_keys: Vec::new(), merged: Fields::new(), inherited: None }
    }

    fn end_own_fields(&mut self) {
        let mut merged = std::mem::take(&mut self.merged);
        for key in &self.own_keys {
            merged.remove(key.text());
        }
        self.inherited = Some(MapDeserializer::new(merged.into_iter()));
    }
}

impl<'de> MapAccess<'de> for Mapping<'de, '_, '_> {
    type Error = Error;

    fn next_key_seed<S: DeserializeSeed<'de>>(&mut self, seed: S) -> Result<Option<S::Value>, Error> {
        loop {
            if let Some(inherited) = &mut self.inherited {
                return inherited.next_key_seed(seed).map_err(Error::custom);
            }
            match self.tokens.next()? {
                Token::Scalar(key) if key.is_merge_key() => {
                    self.tokens.in_merge(|tokens| Node::next(tokens)?.merge_into(&mut self.merged))?;
                }
                Token::Scalar(key) if key.is_null() => return Err(Error::custom("a key is missing or null")),
                Token::Scalar(key) => {
                    let read = seed.deserialize(StrDeserializer::new(key.text()));
                    self.own_keys.push(key);
                    return read.map(Some);
                }
                Token::End => self.end_own_fields(),
                // To YAML, `{{ .Values.name }}` is a mapping whose key is a mapping.
                Token::SequenceStart | Token::MappingStart => {
                    return Err(Error::custom("a key must be text (is a {{ template }} not rendered?)"));
                }
            }
        }
    }

    fn next_value_seed<S: DeserializeSeed<'de>>(&mut self, seed: S) -> Result<S::Value, Error> {
        match &mut self.inherited {
            Some(inherited) => inherited.next_value_seed(seed).map_err(Error::custom),
            None => seed.deserialize(Node::next(self.tokens)?),
        }
    }
}
