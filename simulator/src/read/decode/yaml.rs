use std::io::Read;

use anyhow::Result;
use berth_objects::yaml::Reader;

use super::document::Document;
use crate::read::picker::Picker;

/// Reads one document after another.
pub fn read(text: impl Read, mut picker: Picker) -> Result<Picker> {
    let mut reader = Reader::of_manifests(text);
    while reader.next_document(Document(&mut picker))?.is_some() {
        picker.end_document()?;
    }
    Ok(picker)
}
