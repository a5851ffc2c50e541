//! From the file's bytes to its fields.

use std::fs::File;
use std::io::Read;
use std::path::Path;

use anyhow::{Result, anyhow, bail, ensure};
use encoding_rs_io::DecodeReaderBytesBuilder;
use serde::de::DeserializeOwned;
use serde_json::{Map, Value};

use super::file::Configuration;

const API_VERSION: &str = "kubescheduler.config.k8s.io/v1";
const KIND: &str = "KubeSchedulerConfiguration";
const MAX_BYTES: u64 = 4 << 20;

pub fn read(path: &Path) -> Result<Configuration> {
    let mut fields = parse(&read_text(path)?)?;
    normalize(&mut fields);
    for name in ["kind", "apiVersion"] {
        ensure!(fields.contains_key(name), "{name} is missing (expected {API_VERSION}, kind {KIND})");
    }
    take_type(&mut fields, KIND)?;
    let stray_list = find_stray_list(&fields);
    typed(fields).map_err(|error| match stray_list {
        Some(at) => anyhow!("{at}: it must be a mapping, not a list"),
        None => error,
    })
}

fn read_text(path: &Path) -> Result<String> {
    let mut bytes = Vec::new();
    File::open(path)?.take(MAX_BYTES + 1).read_to_end(&mut bytes)?;
    ensure!(bytes.len() as u64 <= MAX_BYTES, "the file is larger than 4 MiB");
    let mut text = String::new();
    let mut decoded = DecodeReaderBytesBuilder::new().utf8_passthru(true).strip_bom(true).build(&bytes[..]);
    decoded.read_to_string(&mut text)?;
    Ok(text)
}

fn parse(text: &str) -> Result<Map<String, Value>> {
    // JSON is YAML too.
    let options = serde_saphyr::options! { legacy_octal_numbers: true, with_snippet: false };
    let documents: Vec<Value> = serde_saphyr::from_str_multiple_with_options(text, options)
        .map_err(|error| anyhow!(error.render_with_formatter(&serde_saphyr::UserMessageFormatter)))?;
    match <[Value; 1]>::try_from(documents) {
        Ok([Value::Object(fields)]) => Ok(fields),
        Ok(_) => bail!("expected a {KIND}, which is a mapping"),
        Err(documents) => bail!("expected one {KIND}, but the file holds {} documents", documents.len()),
    }
}

/// A stray dash makes a list of a mapping. serde takes its items for fields by position, and then
/// blames the wrong thing.
fn find_stray_list(fields: &Map<String, Value>) -> Option<String> {
    let is_list = |value: &Value| value.as_array().is_some_and(|items| !items.is_empty());
    for name in ["clientConnection", "leaderElection"] {
        if fields.get(name).is_some_and(is_list) {
            return Some(name.into());
        }
    }
    for (index, profile) in fields.get("profiles")?.as_array()?.iter().enumerate() {
        for (point, set) in profile["plugins"].as_object().into_iter().flatten() {
            if is_list(set) {
                return Some(format!("profiles[{index}].plugins.{point}"));
            }
        }
    }
    None
}

/// Removes `kind` and `apiVersion`, which must be right if they are there.
pub fn take_type(fields: &mut Map<String, Value>, kind: &str) -> Result<()> {
    for (name, expected) in [("kind", kind), ("apiVersion", API_VERSION)] {
        if let Some(found) = fields.remove(name) {
            ensure!(found == expected, "{name}: expected {expected:?}, not {found}");
        }
    }
    Ok(())
}

pub fn typed<T: DeserializeOwned>(fields: Map<String, Value>) -> Result<T> {
    serde_path_to_error::deserialize(Value::Object(fields)).map_err(|error| anyhow!("{error}"))
}

/// A field with no value is not set, and `50.0` is 50. What `guestConfig` holds is the guest's business.
fn normalize(fields: &mut Map<String, Value>) {
    fields.retain(|_, value| !value.is_null());
    for (name, value) in fields {
        if !name.eq_ignore_ascii_case("guestConfig") {
            normalize_value(value);
        }
    }
}

fn normalize_value(value: &mut Value) {
    match value {
        Value::Object(fields) => normalize(fields),
        Value::Array(items) => {
            for item in items {
                normalize_value(item);
            }
        }
        Value::Number(number) if number.is_f64() => {
            if let Some(whole) = number.as_f64().filter(|float| float.fract() == 0.0 && float.abs() < 1e15) {
                *number = (whole as i64).into();
            }
        }
        _ => {}
    }
}
