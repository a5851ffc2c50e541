//! Editing trees that may have any shape. Assigning through `Value`'s index would panic on a field of
//! the wrong type; these leave such a field alone, for whoever parses the object to report.

use anyhow::{Context, Result, anyhow};
use berth_abi::Quantity;
use berth_objects::ByName;
use serde::Deserialize;
use serde_json::{Map, Value};

pub type Fields = Map<String, Value>;

/// Empty unless the value is a string.
pub fn text(value: &Value) -> &str {
    value.as_str().unwrap_or_default()
}

pub fn items(value: &Value) -> &[Value] {
    value.as_array().map_or(&[], Vec::as_slice)
}

pub fn has_finished(pod: &Value) -> bool {
    ["Succeeded", "Failed"].contains(&text(&pod["status"]["phase"]))
}

pub fn items_mut<'a>(tree: &'a mut Value, pointer: &str) -> impl Iterator<Item = &'a mut Value> + use<'a> {
    tree.pointer_mut(pointer).and_then(Value::as_array_mut).into_iter().flatten()
}

/// The mapping at a path, created if it is missing.
fn mapping<'a>(tree: &'a mut Value, path: &[&str]) -> Option<&'a mut Fields> {
    path.iter().try_fold(tree.as_object_mut()?, |fields, key| {
        fields.entry(*key).or_insert_with(|| Fields::new().into()).as_object_mut()
    })
}

pub fn set(tree: &mut Value, path: &[&str], key: &str, value: impl Into<Value>) {
    if let Some(fields) = mapping(tree, path) {
        fields.insert(key.into(), value.into());
    }
}

/// Sets a field unless it has a value.
pub fn default(tree: &mut Value, path: &[&str], key: &str, value: impl Into<Value>) {
    if let Some(fields) = mapping(tree, path) {
        fields.entry(key).or_insert_with(|| value.into());
    }
}

/// Copies the fields of `from` that the mapping at a path lacks.
pub fn default_all(tree: &mut Value, path: &[&str], from: &Value) {
    for (key, value) in from.as_object().into_iter().flatten() {
        default(tree, path, key, value.clone());
    }
}

/// The list at a path, created if it is missing.
pub fn list<'a>(tree: &'a mut Value, path: &[&str], key: &str) -> Option<&'a mut Vec<Value>> {
    mapping(tree, path)?.entry(key).or_insert_with(|| Value::Array(Vec::new())).as_array_mut()
}

pub fn compact(tree: &Value) -> String {
    let mut json = serde_json::to_string(tree).unwrap_or_default();
    json.shrink_to_fit();
    json
}

/// Reads part of a tree, with the field at fault in any error.
pub fn typed<'a, T: Deserialize<'a>>(tree: &'a Value) -> Result<T> {
    serde_path_to_error::deserialize(ByName::new(tree)).map_err(|error| anyhow!("{error}"))
}

/// Checks a quantity, or each in a mapping of them, if it is there.
pub fn check_quantities(value: &Value, field: &str) -> Result<()> {
    let written = match value {
        Value::Null => return Ok(()),
        Value::Object(all) => {
            for (key, quantity) in all {
                check_quantities(quantity, &format!("{field}.{key}"))?;
            }
            return Ok(());
        }
        Value::String(written) => written.clone(),
        other => other.to_string(),
    };
    written.parse::<Quantity>().with_context(|| field.to_owned())?;
    Ok(())
}

/// Removes a field from the mapping at a JSON pointer.
pub fn remove(tree: &mut Value, pointer: &str, key: &str) {
    if let Some(fields) = tree.pointer_mut(pointer).and_then(Value::as_object_mut) {
        fields.remove(key);
    }
}

/// `None` unless the value is a quantity, written as text or as a number.
pub fn quantity(value: &Value) -> Option<Quantity> {
    match value {
        Value::String(written) => written.parse().ok(),
        Value::Number(number) => number.to_string().parse().ok(),
        _ => None,
    }
}

/// Each quantity of a mapping.
pub fn quantities(value: &Value) -> impl Iterator<Item = (&str, Quantity)> {
    value.as_object().into_iter().flatten().filter_map(|(name, amount)| Some((name.as_str(), quantity(amount)?)))
}
