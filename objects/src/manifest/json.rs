//! Parsing JSON, with errors that name the field at fault.

use serde::de::DeserializeOwned;

use crate::by_name::ByName;

/// etcd holds 1.5 MiB an object unless told otherwise.
const MAX_BYTES: usize = 8 << 20;

/// A manifest that cannot be read, with the field at fault.
#[derive(Clone, Debug, thiserror::Error)]
#[error("{0}")]
pub struct InvalidManifest(pub(super) String);

/// Reads one object, or the part of it that `T` has fields for.
pub fn parse<T: DeserializeOwned>(json: &str) -> Result<T, InvalidManifest> {
    if json.len() > MAX_BYTES && unescaped_len(json) > MAX_BYTES {
        return Err(InvalidManifest("the object is larger than 8 MiB".into()));
    }
    let mut parser = serde_json::Deserializer::from_str(json);
    let parsed = T::deserialize(ByName::new(&mut parser)).and_then(|value| parser.end().map(|()| value));
    parsed.map_err(|error| describe::<T>(json, &error))
}

pub fn require_name(name: &str) -> Result<(), InvalidManifest> {
    if name.is_empty() {
        return Err(InvalidManifest("metadata.name: it is missing".into()));
    }
    Ok(())
}

/// The length with each escape as one byte. The API server sends six for each `<`, `>` and `&` that it stores.
fn unescaped_len(json: &str) -> usize {
    let mut bytes = json.bytes();
    let mut len = 0;
    while let Some(byte) = bytes.next() {
        len += 1;
        if byte == b'\\' && bytes.next() == Some(b'u') {
            // Skips the four digits.
            bytes.nth(3);
        }
    }
    len
}

/// Parses again to find the field. Tracking the path is slow, so only a failure pays for it.
fn describe<T: DeserializeOwned>(json: &str, error: &serde_json::Error) -> InvalidManifest {
    // The position is in our JSON, not in the user's file.
    let text = error.to_string();
    let cause = text.rsplit_once(" at line ").map_or(text.as_str(), |(cause, _)| cause);
    match serde_path_to_error::deserialize::<_, T>(ByName::new(&mut serde_json::Deserializer::from_str(json))) {
        Err(tracked) => InvalidManifest(format!("{}: {cause}", tracked.path())),
        Ok(_) => InvalidManifest(cause.into()),
    }
}
