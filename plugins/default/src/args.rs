//! What reading and validating the plugins' args have in common.

use std::fmt::Display;
use std::ops::RangeInclusive;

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

fn is_word(text: &str, at_ends: fn(&u8) -> bool, inside: &[u8]) -> bool {
    let bytes = text.as_bytes();
    bytes.first().is_some_and(at_ends)
        && bytes.last().is_some_and(at_ends)
        && bytes.iter().all(|byte| at_ends(byte) || inside.contains(byte))
}

pub fn is_label_value(text: &str) -> bool {
    text.is_empty() || text.len() <= 63 && is_word(text, u8::is_ascii_alphanumeric, b"-_.")
}

/// The syntax of label keys and resource names.
fn is_qualified_name(text: &str) -> bool {
    let is_dns_label = |part| is_word(part, |byte| byte.is_ascii_lowercase() || byte.is_ascii_digit(), b"-");
    let name = match text.split_once('/') {
        Some((prefix, name)) if prefix.len() <= 253 && prefix.split('.').all(is_dns_label) => name,
        _ => text,
    };
    !name.is_empty() && is_label_value(name)
}
