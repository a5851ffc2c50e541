//! From the API server's bytes to JSON text.

/// serde_json refuses to keep a value as text if a mapping in it begins with this key.
const RESERVED_KEY: &str = r#""$serde_json::private::RawValue":"#;
/// Only Berth's copy has this key, since a write takes opaque JSON from the stored bytes.
const RENAMED_KEY: &str = r#""$serde_json::private::RawValue_":"#;

/// The API server passes on opaque JSON, such as a claim's parameters, as any user wrote it. One such object must not
/// spoil a whole list or watch. So bytes that are not UTF-8 become U+FFFD, as in Go, and the reserved key is renamed.
pub fn into_text(bytes: Vec<u8>) -> String {
    let text = String::from_utf8(bytes).unwrap_or_else(|error| String::from_utf8_lossy(error.as_bytes()).into_owned());
    if text.contains(RESERVED_KEY) { text.replace(RESERVED_KEY, RENAMED_KEY) } else { text }
}
