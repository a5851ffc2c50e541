//! What reading and validating the plugins' args have in common.

use std::fmt::Display;
use std::ops::RangeInclusive;

use berth_sdk::is_qualified_name;
use serde::{Deserialize, Deserializer};

/// As in Kubernetes, `null` is the same as leaving a field out.
pub fn nullable<'de, D: Deserializer<'de>, T: Deserialize<'de> + Default>(deserializer: D) -> Result<T, D::Error> {
    Option::deserialize(deserializer).map(Option::unwrap_or_default)
}

pub fn check_range(field: impl Display, value: i64, range: RangeInclusive<i64>) -> Result<(), String> {
    if range.contains(&value) {
        return Ok(());
    }
    Err(format!("{field}: {value} is not between {} and {}", range.start(), range.end()))
}

pub fn check_qualified_name(field: impl Display, name: &str) -> Result<(), String> {
    if is_qualified_name(name) {
        return Ok(());
    }
    Err(format!("{field}: {name:?} is not a valid name, such as `zone` or `example.com/zone`"))
}
