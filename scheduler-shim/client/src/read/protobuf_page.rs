//! Taking a page of a list in protobuf apart as it arrives.

use anyhow::{Context, anyhow, ensure};
use berth_objects::protobuf::wire::{Header, value_of};
use berth_objects::protobuf::{ENVELOPED, MAGIC};
use bytes::{Buf, BytesMut};

use super::page::PageMetadata;
use super::transcoder::Transcoder;
use crate::error::ApiError;

/// The fields of a list.
const METADATA: u32 = 1;
const ITEM: u32 = 2;
/// The fields of its metadata.
const RESOURCE_VERSION: u32 = 2;
const CONTINUE: u32 = 3;

#[derive(Clone, Copy, PartialEq)]
enum Place {
    Start,
    Envelope,
    List { bytes_left: usize },
}

const END: Place = Place::List { bytes_left: 0 };

pub struct ProtobufPage {
    transcoder: Transcoder,
    unread: BytesMut,
    place: Place,
    metadata: BytesMut,
}

impl ProtobufPage {
    pub fn new(transcoder: Transcoder) -> Self {
        Self { transcoder, unread: BytesMut::new(), place: Place::Start, metadata: BytesMut::new() }
    }

    /// Consumes all of `data`, and gives the JSON of the next item if that has arrived.
    pub fn next_item(&mut self, data: &mut &[u8]) -> Result<Option<String>, ApiError> {
        self.unread.extend_from_slice(std::mem::take(data));
        if self.place == Place::Start && self.unread.starts_with(MAGIC) {
            self.unread.advance(MAGIC.len());
            self.place = Place::Envelope;
        }
        while ![Place::Start, END].contains(&self.place) {
            let mut rest = &self.unread[..];
            let Some(Header { number, length }) = Header::take(&mut rest) else { break };
            let header_length = self.unread.len() - rest.len();
            if self.place == Place::Envelope && number == ENVELOPED {
                self.unread.advance(header_length);
                self.place = Place::List { bytes_left: length };
                continue;
            }
            if rest.len() < length {
                break;
            }
            self.unread.advance(header_length);
            let value = self.unread.split_to(length);
            let Place::List { bytes_left } = &mut self.place else { continue };
            let overrun = || ApiError::transport(anyhow!("an item is longer than its list"));
            *bytes_left = bytes_left.checked_sub(header_length + length).ok_or_else(overrun)?;
            match number {
                METADATA => self.metadata = value,
                ITEM => return self.transcoder.json_of(&value).map(Some),
                _ => {}
            }
        }
        Ok(None)
    }

    pub fn held_bytes(&self) -> usize {
        self.unread.len()
    }

    /// Fails unless the page has arrived whole.
    pub fn finish(self) -> anyhow::Result<PageMetadata> {
        ensure!(self.place == END, "the list was cut short");
        let text = |number| {
            let value = value_of(&self.metadata, number).context("the reply is not a list")?;
            anyhow::Ok(String::from_utf8_lossy(value).into_owned())
        };
        Ok(PageMetadata { resource_version: text(RESOURCE_VERSION)?, r#continue: text(CONTINUE)? })
    }
}

#[cfg(test)]
mod tests {
    use berth_abi::Kind;

    use super::*;

    /// The envelope's type, and then a list of its metadata and the pods `a` and `b`.
    const LIST: &[u8] =
        b"k8s\0\x0a\x02\x0a\0\x12\x16\x0a\x06\x12\x017\x1a\x01c\x12\x05\x0a\x03\x0a\x01a\x12\x05\x0a\x03\x0a\x01b";

    fn split(list: &[u8], frame_bytes: usize) -> (Vec<String>, anyhow::Result<PageMetadata>) {
        let mut page = ProtobufPage::new(Transcoder::for_kind(Kind::POD).unwrap());
        let mut items = Vec::new();
        for mut frame in list.chunks(frame_bytes) {
            items.extend(std::iter::from_fn(|| page.next_item(&mut frame).unwrap()));
        }
        (items, page.finish())
    }

    #[test]
    fn items_are_the_same_wherever_the_frames_end() {
        for frame_bytes in 1..=LIST.len() {
            let (items, metadata) = split(&[LIST, b"\x1a\0\x22\0"].concat(), frame_bytes);
            assert_eq!(items, [r#"{"metadata":{"name":"a"}}"#, r#"{"metadata":{"name":"b"}}"#]);
            assert_eq!(metadata.unwrap(), PageMetadata { resource_version: "7".into(), r#continue: "c".into() });
        }
    }

    #[test]
    fn only_a_whole_list_has_an_end() {
        assert!((0..LIST.len()).all(|length| split(&LIST[..length], 8).1.is_err()));
    }
}
