//! Timestamps.

use serde::de::Error;
use serde::{Deserialize, Deserializer};

/// Milliseconds since the epoch; 0 for no time.
pub fn millis(time: Option<jiff::Timestamp>) -> i64 {
    time.map_or(0, |time| time.as_millisecond())
}

/// Reads a time in a status, where a client can put any that Go has. Go's range reaches a little
/// beyond jiff's, and a time out there counts as none.
pub fn reported<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Option<jiff::Timestamp>, D::Error> {
    let Some(text) = Option::<String>::deserialize(deserializer)? else { return Ok(None) };
    match text.parse() {
        Ok(time) => Ok(Some(time)),
        Err(_) if ["-0001-", "9999-12-3", "10000-"].iter().any(|date| text.starts_with(date)) => Ok(None),
        Err(error) => Err(D::Error::custom(error)),
    }
}
