//! A watch in JSON, which has one event to a line.

use bytes::BytesMut;
use serde::Deserialize;
use serde_json::value::RawValue;

use super::watch_event::{Events, WatchEvent};
use crate::error::ApiError;
use crate::text::into_text;

#[derive(Deserialize)]
struct Line<'a> {
    r#type: &'a str,
    #[serde(borrow)]
    object: &'a RawValue,
}

#[derive(Deserialize)]
struct Status {
    code: u16,
}

/// Leaves an unfinished line.
pub fn take_events(data: &mut BytesMut) -> Events {
    let end = data.iter().rposition(|byte| *byte == b'\n').map_or(0, |last| last + 1);
    let lines = into_text(data.split_to(end).into());
    serde_json::Deserializer::from_str(&lines).into_iter().map(event_of).collect()
}

fn event_of(line: serde_json::Result<Line<'_>>) -> Result<WatchEvent, ApiError> {
    let line = line.map_err(ApiError::unreadable_event)?;
    let json = line.object.get();
    if line.r#type == WatchEvent::ERROR {
        let code = serde_json::from_str::<Status>(json).map_or(500, |status| status.code);
        return Err(ApiError::status(code, json.as_bytes()));
    }
    Ok(WatchEvent::new(line.r#type, json.into()))
}
