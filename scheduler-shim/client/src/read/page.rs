//! Taking a page of a list in JSON apart as it arrives. The API server limits a page by its number of
//! objects alone, so a whole page can be hundreds of megabytes.

use anyhow::{Context, ensure};
use serde::Deserialize;

/// The depth of the objects in `{"items": [...]}`. A list has no other array.
const ITEM_DEPTH: usize = 2;

#[derive(Deserialize)]
struct Envelope {
    metadata: PageMetadata,
}

#[derive(Debug, Default, Deserialize, PartialEq)]
#[serde(default, rename_all = "camelCase")]
pub struct PageMetadata {
    pub resource_version: String,
    /// Empty on the last page.
    pub r#continue: String,
}

/// Splits a page into its items. It follows only brackets and strings, and does not check the JSON of an item.
#[derive(Default)]
pub struct JsonPage {
    /// The page so far, with nothing in its array.
    envelope: Vec<u8>,
    /// The item so far.
    item: Vec<u8>,
    depth: usize,
    is_in_array: bool,
    is_in_string: bool,
    is_escaped: bool,
}

impl JsonPage {
    /// Consumes `data` up to the end of the next item, and gives the item. If no item ends in `data`, all is consumed.
    pub fn next_item(&mut self, data: &mut &[u8]) -> Option<Vec<u8>> {
        while let Some((&byte, rest)) = data.split_first() {
            if self.is_in_item() {
                let length = data.iter().position(|&byte| self.ends_item(byte)).map_or(data.len(), |last| last + 1);
                self.item.extend_from_slice(&data[..length]);
                *data = &data[length..];
                return if self.is_in_item() { None } else { Some(std::mem::take(&mut self.item)) };
            }
            let was_in_array = self.is_in_array;
            self.follow(byte);
            if self.is_in_item() {
                self.item.push(byte);
            } else if !(was_in_array && self.is_in_array) {
                self.envelope.push(byte);
            }
            *data = rest;
        }
        None
    }

    pub fn held_bytes(&self) -> usize {
        self.envelope.len() + self.item.len()
    }

    /// Fails unless the page has arrived whole.
    pub fn finish(self) -> anyhow::Result<PageMetadata> {
        ensure!(self.depth == 0, "the list was cut short");
        // serde would also read `Envelope` from an array of its fields.
        ensure!(self.envelope.trim_ascii_start().starts_with(b"{"), "the reply is not a list");
        let envelope: Envelope = serde_json::from_slice(&self.envelope).context("the reply is not a list")?;
        Ok(envelope.metadata)
    }

    fn is_in_item(&self) -> bool {
        self.is_in_array && self.depth > ITEM_DEPTH
    }

    fn ends_item(&mut self, byte: u8) -> bool {
        self.follow(byte);
        self.depth == ITEM_DEPTH
    }

    fn follow(&mut self, byte: u8) {
        if self.is_in_string {
            self.is_in_string = self.is_escaped || byte != b'"';
            self.is_escaped = !self.is_escaped && byte == b'\\';
            return;
        }
        match byte {
            b'"' => self.is_in_string = true,
            b'{' | b'[' => {
                self.depth += 1;
                self.is_in_array |= self.depth == ITEM_DEPTH && byte == b'[';
            }
            b'}' | b']' => {
                self.depth = self.depth.saturating_sub(1);
                self.is_in_array &= self.depth >= ITEM_DEPTH;
            }
            _ => {}
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn split(text: &str, frame_bytes: usize) -> (Vec<String>, anyhow::Result<PageMetadata>) {
        let mut page = JsonPage::default();
        let mut items = Vec::new();
        for mut frame in text.as_bytes().chunks(frame_bytes) {
            while let Some(item) = page.next_item(&mut frame) {
                items.push(String::from_utf8(item).unwrap());
            }
        }
        (items, page.finish())
    }

    #[test]
    fn items_are_the_same_wherever_the_frames_end() {
        let items = [r#"{"a":"}]\"\\","b":[{"items":[]}]}"#, "{}", r#"{"ü":"{["}"#];
        let array = format!(r#""items": [ {} ]"#, items.join(" ,\n"));
        let metadata = r#""metadata":{"resourceVersion":"7","continue":"[{","more":[{}]}"#;
        // A custom resource's list has its metadata last.
        for text in [format!(r#"{{"kind":"[",{metadata},{array}}}"#), format!("{{{array},{metadata}}}\n")] {
            for frame_bytes in 1..=text.len() {
                let (found, metadata) = split(&text, frame_bytes);
                assert_eq!(found, items);
                assert_eq!(metadata.unwrap(), PageMetadata { resource_version: "7".into(), r#continue: "[{".into() });
            }
        }
    }

    #[test]
    fn only_a_whole_list_has_an_end() {
        let text = r#"{"metadata":{},"items":[{"a":1},{"b":2}]}"#;
        assert!(split(text, 8).1.is_ok());
        assert!(split(r#"{"metadata":{},"items":null}"#, 8).1.is_ok());
        for length in 0..text.len() {
            assert!(split(&text[..length], 8).1.is_err(), "{length}");
        }
        for other in ["<html>", "]]}}", "[[{}]]", "{}"] {
            assert!(split(other, 8).1.is_err(), "{other}");
        }
    }
}
