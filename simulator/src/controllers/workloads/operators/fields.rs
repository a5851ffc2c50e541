//! Reading the fields that the table names. Berth has no schema of these kinds, so a slip must not pass for a default.

use anyhow::{Context, Result, bail};
use serde_json::Value;

use crate::read::operators::Count;

/// Such as `spec.replicas`.
pub fn field_name(pointer: &str) -> String {
    pointer.trim_start_matches('/').replace('/', ".")
}

fn stem(key: &str) -> String {
    key.trim_end_matches('s').to_lowercase()
}

/// The field at `pointer` within `base`. It is an error if that is missing, but misspelt or too high up.
pub fn optional<'a>(object: &'a Value, base: &str, pointer: &str) -> Result<Option<&'a Value>> {
    let whole = format!("{base}{pointer}");
    if let Some(value) = object.pointer(&whole) {
        return Ok(Some(value).filter(|value| !value.is_null()));
    }
    let Some((parent, wanted)) = whole.rsplit_once('/') else { return Ok(None) };
    for place in [parent, base] {
        let mut keys = object.pointer(place).and_then(Value::as_object).into_iter().flat_map(|fields| fields.keys());
        if let Some(key) = keys.find(|key| stem(key) == stem(wanted)) {
            bail!("{}.{key}: there is no such field; write {}", field_name(place), field_name(&whole));
        }
    }
    Ok(None)
}

/// As [`optional`], for a field that `read` takes only if it is `wanted`.
pub fn typed<'a, T>(
    object: &'a Value,
    base: &str,
    pointer: &str,
    wanted: &str,
    read: impl Fn(&'a Value) -> Option<T>,
) -> Result<Option<T>> {
    let problem = || format!("{}: it must be {wanted}", field_name(&format!("{base}{pointer}")));
    optional(object, base, pointer)?.map(|value| read(value).with_context(problem)).transpose()
}

pub fn is_true(object: &Value, base: &str, pointer: &str) -> Result<bool> {
    Ok(typed(object, base, pointer, "true or false", Value::as_bool)?.unwrap_or(false))
}

pub fn count(count: &Count, role: &str, object: &Value) -> Result<u32> {
    let read = |pointer: &str| {
        // Spark's settings are all text.
        let whole_number = |value: &Value| match value.as_str() {
            Some(text) if pointer.starts_with("/sparkConf/") => text.parse().ok(),
            _ => u32::try_from(value.as_u64()?).ok(),
        };
        typed(object, role, pointer, "a whole number", whole_number)
    };
    let mut number = count.at.map(read).transpose()?.flatten().unwrap_or(count.default);
    for pointer in count.at_least {
        number = number.max(read(pointer)?.unwrap_or(0));
    }
    Ok(number.min(count.at_most.map(read).transpose()?.flatten().unwrap_or(u32::MAX)))
}
