use std::io::{BufReader, Read};

use anyhow::{Result, anyhow};
use serde::de::DeserializeSeed;

use super::document::Document;
use crate::read::picker::Picker;

/// Reads one document after another.
pub fn read(text: impl Read, mut picker: Picker) -> Result<Picker> {
    let mut parser = serde_json::Deserializer::from_reader(BufReader::with_capacity(1 << 16, text));
    loop {
        match parser.end() {
            Ok(()) => return Ok(picker),
            Err(error) if error.is_io() => return Err(describe(error)),
            // More text follows.
            Err(_) => Document(&mut picker).deserialize(&mut parser).map_err(describe)?,
        }
        picker.end_document()?;
    }
}

fn describe(error: serde_json::Error) -> anyhow::Error {
    // To JSON, a line of dashes is a number that goes wrong at the second one.
    let is_dashes = error.is_syntax() && error.column() == 2;
    let hint = if is_dashes { " (is it a ---? Remove it, or give the parts as separate files)" } else { "" };
    anyhow!("invalid JSON: {error}{hint}")
}
