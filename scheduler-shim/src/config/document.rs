//! From the file's bytes to its fields.

use std::fs::File;
use std::io::Read;
use std::marker::PhantomData;
use std::path::Path;

use anyhow::{Result, anyhow, bail, ensure};
use berth_objects::{ByName, yaml};
use serde::de::DeserializeOwned;
use serde_json::{Map, Value};

use super::file::Configuration;

const API_VERSION: &str = "kubescheduler.config.k8s.io/v1";
const KIND: &str = "KubeSchedulerConfiguration";
const MAX_BYTES: u64 = 4 << 20;

pub fn read(path: &Path, warnings: &mut Vec<String>) -> Result<Configuration> {
    let mut bytes = Vec::new();
    File::open(path)?.take(MAX_BYTES + 1).read_to_end(&mut bytes)?;
    ensure!(bytes.len() as u64 <= MAX_BYTES, "the file is larger than 4 MiB");

    let mut fields = parse(&bytes, warnings)?;
    normalize(&mut fields);
    for name in ["kind", "apiVersion"] {
        ensure!(fields.contains_key(name), "{name} is missing (expected {API_VERSION}, kind {KIND})");
    }
    take_type(&mut fields, KIND)?;
    typed(fields)
}

/// JSON is YAML too.
fn parse(bytes: &[u8], warnings: &mut Vec<String>) -> Result<Map<String, Value>> {
    let mut reader = yaml::Reader::of_config(yaml::decode(bytes));
    let mut documents = Vec::new();
    while let Some(document) = reader.next_document(PhantomData::<Value>)? {
        if !document.is_null() {
            documents.push(document);
        }
    }
    warnings.extend(reader.into_warnings());
    match <[Value; 1]>::try_from(documents) {
        Ok([Value::Object(fields)]) => Ok(fields),
        Ok(_) => bail!("expected a {KIND}, which is a mapping"),
        Err(documents) => bail!("expected one {KIND}, but the file holds {} documents", documents.len()),
    }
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
    serde_path_to_error::deserialize(ByName::allowing_empty_list(Value::Object(fields)))
        .map_err(|error| anyhow!("{error}"))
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
