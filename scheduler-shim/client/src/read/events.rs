//! Taking the reply to a watch apart into its events, one to a line.

use kube::client::Body;
use serde::Deserialize;
use serde_json::value::RawValue;

use super::body::next_data;
use crate::api::MAX_OBJECT_BYTES;
use crate::error::ApiError;
use crate::text::into_text;

/// Each variant has the JSON of the event's object.
pub enum WatchEvent<'a> {
    /// The object was added or modified.
    Applied(&'a str),
    Deleted(&'a str),
    /// Only the object's `resourceVersion` counts. An event of an unknown type is read as this too.
    Bookmark(&'a str),
}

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

pub struct EventStream {
    body: Body,
    /// The whole lines that were handed out last.
    lines: String,
    /// The start of the next line.
    unfinished: Vec<u8>,
}

impl EventStream {
    pub(super) fn new(body: Body) -> Self {
        Self { body, lines: String::new(), unfinished: Vec::new() }
    }

    /// The events that have arrived together, of which any error is the last that counts.
    /// `None` once the server has ended the watch, as it does to a slow reader.
    pub async fn next_events(
        &mut self,
    ) -> Result<Option<impl Iterator<Item = Result<WatchEvent<'_>, ApiError>>>, ApiError> {
        loop {
            if self.unfinished.len() > MAX_OBJECT_BYTES {
                return Err(ApiError::unreadable_event("it is too large"));
            }
            let Some(data) = next_data(&mut self.body).await? else { return Ok(None) };
            let Some(last_newline) = data.iter().rposition(|byte| *byte == b'\n') else {
                self.unfinished.extend_from_slice(&data);
                continue;
            };
            let (end_of_lines, rest) = data.split_at(last_newline + 1);
            self.unfinished.extend_from_slice(end_of_lines);
            self.lines = into_text(std::mem::replace(&mut self.unfinished, rest.into()));
            return Ok(Some(serde_json::Deserializer::from_str(&self.lines).into_iter().map(event_of)));
        }
    }
}

fn event_of(line: serde_json::Result<Line<'_>>) -> Result<WatchEvent<'_>, ApiError> {
    let line = line.map_err(ApiError::unreadable_event)?;
    let json = line.object.get();
    match line.r#type {
        "ADDED" | "MODIFIED" => Ok(WatchEvent::Applied(json)),
        "DELETED" => Ok(WatchEvent::Deleted(json)),
        "ERROR" => {
            let code = serde_json::from_str::<Status>(json).map_or(500, |status| status.code);
            Err(ApiError::status(code, json.as_bytes()))
        }
        _ => Ok(WatchEvent::Bookmark(json)),
    }
}
