//! A duration as Go writes it.

use std::time::Duration;

use serde::Deserialize;
use serde_json::Value;

#[derive(Clone, Copy, Deserialize, Default)]
#[serde(try_from = "Value")]
pub struct GoDuration(pub Duration);

impl GoDuration {
    /// Go cannot tell a zero from a field that was left out.
    pub fn or_if_zero(self, default: Duration) -> Duration {
        if self.0.is_zero() { default } else { self.0 }
    }
}

impl TryFrom<Value> for GoDuration {
    type Error = String;

    fn try_from(value: Value) -> Result<Self, String> {
        match value.as_str().and_then(parse) {
            Some(duration) => Ok(Self(duration)),
            None => Err(format!("{value} is not a duration (write it like 250ms, 15s or 1m30s)")),
        }
    }
}

fn parse(text: &str) -> Option<Duration> {
    if text == "0" {
        return Some(Duration::ZERO);
    }
    let signed: jiff::SignedDuration = text.parse().ok()?;
    // Go's range, which is safe to add to a clock.
    let nanos = i64::try_from(signed.as_nanos()).ok()?;
    Some(Duration::from_nanos(nanos.try_into().ok()?))
}
