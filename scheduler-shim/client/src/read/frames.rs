//! A watch in protobuf, which has each event after its length.

use berth_objects::protobuf::open_envelope;
use berth_objects::protobuf::wire::{int, value_of};
use bytes::{Buf, BytesMut};

use super::transcoder::Transcoder;
use super::watch_event::{Events, WatchEvent};
use crate::error::ApiError;

/// The fields of an event, of the `RawExtension` in it, and of a `Status`.
const TYPE: u32 = 1;
const OBJECT: u32 = 2;
const RAW: u32 = 1;
const CODE: u32 = 6;

/// Leaves an unfinished frame.
pub fn take_events(data: &mut BytesMut, transcoder: &Transcoder) -> Events {
    std::iter::from_fn(|| take_frame(data)).map(|frame| event_of(&frame, transcoder)).collect()
}

fn take_frame(data: &mut BytesMut) -> Option<BytesMut> {
    let (length, rest) = data.split_first_chunk()?;
    let length = u32::from_be_bytes(*length) as usize;
    if rest.len() < length {
        return None;
    }
    data.advance(size_of::<u32>());
    Some(data.split_to(length))
}

fn event_of(frame: &[u8], transcoder: &Transcoder) -> Result<WatchEvent, ApiError> {
    let malformed = || ApiError::unreadable_event("the protobuf is malformed");
    let event_type = String::from_utf8_lossy(value_of(frame, TYPE).ok_or_else(malformed)?);
    let enveloped = value_of(frame, OBJECT).and_then(|object| value_of(object, RAW)).ok_or_else(malformed)?;
    let object = open_envelope(enveloped).ok_or_else(malformed)?;
    if event_type == WatchEvent::ERROR {
        let code = value_of(object, CODE).and_then(|code| int(code).try_into().ok());
        return Err(ApiError::status(code.unwrap_or(500), enveloped));
    }
    Ok(WatchEvent::new(&event_type, transcoder.json_of(object)?))
}
