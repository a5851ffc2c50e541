//! Reading `guestConfig`.

use serde::Deserialize;
use serde::de::DeserializeOwned;
use serde_json::Value;

/// The config of a plugin that takes none.
#[derive(Clone, Copy, Debug, Default, Deserialize)]
#[serde(deny_unknown_fields)]
#[non_exhaustive]
pub struct NoConfig {}

/// `guestConfig` is JSON, plain text or absent; the plugin's type decides which it takes.
pub(crate) fn parse<T: DeserializeOwned>(bytes: &[u8]) -> Result<T, String> {
    let text = String::from_utf8_lossy(bytes);
    match parse_json(&text) {
        Ok(config) => Ok(config),
        // If the type takes no text either, the error about JSON is the useful one.
        Err(error) => T::deserialize(Value::String(text.into_owned())).map_err(|_| error),
    }
}

fn parse_json<T: DeserializeOwned>(text: &str) -> Result<T, String> {
    let json = if text.trim().is_empty() { "{}" } else { text };
    let value: Value =
        serde_json::from_str(json).map_err(|error| format!("it is not JSON ({error}); write it as a mapping"))?;
    serde_path_to_error::deserialize(value).map_err(|error| error.to_string())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[derive(Debug, Deserialize, PartialEq)]
    struct Limits {
        most: u32,
    }

    #[test]
    fn the_type_decides_between_json_and_text() {
        assert_eq!(parse(br#"{"most": 3}"#), Ok(Limits { most: 3 }));
        assert_eq!(parse(b"42"), Ok(String::from("42")));
        assert!(parse::<NoConfig>(b"").is_ok());
    }

    #[test]
    fn errors_name_the_field() {
        assert!(parse::<Limits>(br#"{"most": "x"}"#).unwrap_err().starts_with("most: "));
        assert!(parse::<Limits>(b"").unwrap_err().contains("missing field `most`"));
        assert!(parse::<NoConfig>(br#"{"typo": 1}"#).unwrap_err().contains("typo"));
    }
}
