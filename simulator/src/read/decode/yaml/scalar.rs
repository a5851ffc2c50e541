//! What a scalar means to kubectl, which follows YAML 1.1 in part.

use base64::prelude::{BASE64_STANDARD, Engine};
use granit_parser::{ScalarStyle, Tag};
use serde::de::Error as _;
use serde_json::{Number, Value};

use super::error::Error;

#[derive(Clone)]
pub struct Scalar {
    text: String,
    /// Neither quotes nor a tag make it text, so its spelling decides its type.
    is_bare: bool,
}

impl Scalar {
    pub fn new(text: String, style: ScalarStyle, tag: Option<&Tag>) -> Result<Self, Error> {
        let Some(tag) = tag else {
            return Ok(Self { text, is_bare: matches!(style, ScalarStyle::Plain { .. }) });
        };
        match tag.suffix_in_namespace("tag:yaml.org,2002:").as_deref() {
            Some("null" | "bool" | "int" | "float" | "merge") => Ok(Self { text, is_bare: true }),
            Some("binary") => Ok(Self { text: decode_binary(&text)?, is_bare: false }),
            _ => Ok(Self { text, is_bare: false }),
        }
    }

    pub fn text(&self) -> &str {
        &self.text
    }

    pub fn is_merge_key(&self) -> bool {
        self.is_bare && self.text == "<<"
    }

    pub fn is_null(&self) -> bool {
        self.is_bare && matches!(self.text.as_str(), "" | "~" | "null" | "Null" | "NULL")
    }

    pub fn into_value(self) -> Value {
        if self.is_null() {
            return Value::Null;
        }
        if !self.is_bare {
            return self.text.into();
        }
        match self.text.as_str() {
            "true" | "True" | "TRUE" | "y" | "Y" | "yes" | "Yes" | "YES" | "on" | "On" | "ON" => true.into(),
            "false" | "False" | "FALSE" | "n" | "N" | "no" | "No" | "NO" | "off" | "Off" | "OFF" => false.into(),
            text => match number(text) {
                Some(number) => number.into(),
                None => self.text.into(),
            },
        }
    }
}

fn decode_binary(text: &str) -> Result<String, Error> {
    let unwrapped = String::from_iter(text.split_whitespace());
    let bytes = BASE64_STANDARD.decode(unwrapped).map_err(|_| Error::custom("a !!binary value is not base64"))?;
    Ok(String::from_utf8_lossy(&bytes).into())
}

/// A commit hash like 1234e567 is too large for a number and so is text, which kubectl prints unquoted.
fn number(text: &str) -> Option<Number> {
    let digits = match text.chars().next()? {
        '0'..='9' | '+' | '-' => text.replace('_', ""),
        '.' if has_underscores_only_between_digits(text) => text.replace('_', ""),
        _ => return None,
    };
    integer(&digits).or_else(|| Number::from_f64(digits.parse().ok()?))
}

fn has_underscores_only_between_digits(text: &str) -> bool {
    let is_digit = |character: char| character.is_ascii_digit();
    text.match_indices('_').all(|(at, _)| text[..at].ends_with(is_digit) && text[at + 1..].starts_with(is_digit))
}

fn integer(text: &str) -> Option<Number> {
    let unsigned = text.strip_prefix(['+', '-']).unwrap_or(text);
    let (radix, digits) = match unsigned.split_at_checked(2) {
        Some(("0x" | "0X", digits)) => (16, digits),
        Some(("0o" | "0O", digits)) => (8, digits),
        Some(("0b" | "0B", digits)) => (2, digits),
        _ if unsigned.starts_with('0') => (8, unsigned),
        _ => (10, unsigned),
    };
    // Rust would take a second sign.
    if digits.starts_with(['+', '-']) {
        return None;
    }
    let magnitude = i128::from_str_radix(digits, radix).ok()?;
    Number::from_i128(if text.starts_with('-') { -magnitude } else { magnitude })
}
