//! One event of a watch.

use crate::error::ApiError;

/// Each variant has the JSON of the event's object.
pub enum WatchEvent {
    /// The object was added or modified.
    Applied(String),
    Deleted(String),
    /// Only the object's `resourceVersion` counts. An event of an unknown type is read as this too.
    Bookmark(String),
}

/// The events that have arrived together, of which any error is the last that counts.
pub type Events = Vec<Result<WatchEvent, ApiError>>;

impl WatchEvent {
    /// The type of an event whose object is a `Status`.
    pub(super) const ERROR: &str = "ERROR";

    pub(super) fn new(event_type: &str, json: String) -> Self {
        match event_type {
            "ADDED" | "MODIFIED" => Self::Applied(json),
            "DELETED" => Self::Deleted(json),
            _ => Self::Bookmark(json),
        }
    }
}
