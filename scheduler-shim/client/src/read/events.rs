//! Reading the reply to a watch.

use bytes::BytesMut;

use super::reply::Reply;
use super::watch_event::Events;
use super::{frames, lines};
use crate::api::MAX_OBJECT_BYTES;
use crate::error::ApiError;

pub struct EventStream {
    reply: Reply,
    /// The start of the next event.
    unfinished: BytesMut,
}

impl EventStream {
    pub(super) fn new(reply: Reply) -> Self {
        Self { reply, unfinished: BytesMut::new() }
    }

    /// `None` once the server has ended the watch, as it does to a slow reader.
    pub async fn next_events(&mut self) -> Result<Option<Events>, ApiError> {
        loop {
            if self.unfinished.len() > MAX_OBJECT_BYTES {
                return Err(ApiError::unreadable_event("it is too large"));
            }
            let Some(data) = self.reply.next_data().await? else { return Ok(None) };
            self.unfinished.extend_from_slice(&data);
            let events = match self.reply.transcoder() {
                Some(transcoder) => frames::take_events(&mut self.unfinished, &transcoder),
                None if data.contains(&b'\n') => lines::take_events(&mut self.unfinished),
                None => continue,
            };
            if !events.is_empty() {
                return Ok(Some(events));
            }
        }
    }
}
