//! YAML as kubectl reads it, straight from the parser's events. Through serde-saphyr a dump takes half as long
//! again, and numbers follow other rules.

mod characters;
mod error;
mod node;
mod scalar;
mod tokens;

use std::io::{BufReader, Read};

use anyhow::Result;
use granit_parser::Parser;

use self::characters::Characters;
use self::error::Error;
pub use self::error::NOT_TEXT;
use self::node::Node;
use self::tokens::Tokens;
use super::document;
use crate::read::picker::Picker;

pub fn read(text: impl Read, mut picker: Picker) -> Result<Picker> {
    let characters = Characters::new(BufReader::with_capacity(1 << 16, text));
    let mut events = Parser::new_from_fallible_iter(characters);
    let mut tokens = Tokens::new(&mut events);
    while read_document(&mut tokens, &mut picker).map_err(|error| error.at(tokens.position()))? {
        picker.end_document()?;
    }
    Ok(picker)
}

/// Tells whether there was one.
fn read_document(tokens: &mut Tokens, picker: &mut Picker) -> Result<bool, Error> {
    if !tokens.start_document()? {
        return Ok(false);
    }
    document::read(Node::next(tokens)?, picker)?;
    Ok(true)
}
