//! Times, which are text in JSON and seconds in protobuf.
//!
//! They are civil times, because `Timestamp` ends a day short of 9999-12-31, which is a common way to say "never".

use jiff::civil::{self, DateTime};
use jiff::{SignedDuration, Timestamp};
use serde_json::Value;

/// 0001-01-01T00:00:00Z, which is encoded as an empty message.
pub(super) const GO_ZERO_TIME: i64 = -62_135_596_800;
const EPOCH: DateTime = civil::datetime(1970, 1, 1, 0, 0, 0, 0);

pub(super) fn unix_seconds(json: &Value) -> Option<i64> {
    let text = json.as_str()?;
    Some(match text.strip_suffix('Z') {
        Some(utc) => EPOCH.duration_until(utc.parse().ok()?).as_secs(),
        None => text.parse::<Timestamp>().ok()?.as_second(),
    })
}

pub(super) fn rfc3339(unix_seconds: i64) -> Option<String> {
    let utc = EPOCH.checked_add(SignedDuration::from_secs(unix_seconds)).ok()?;
    Some(format!("{utc}Z"))
}
