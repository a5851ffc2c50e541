//! What a scalar means to kubectl, which follows YAML 1.1 in part.

use std::borrow::Cow;

use base64::prelude::{BASE64_STANDARD, Engine};
use granit_parser::{ScalarStyle, Tag};
use serde::de::Error as _;
use serde_json::{Number, Value};

use super::error::Fault;

#[derive(Clone)]
pub struct Scalar {
    text: String,
    /// Whether the spelling decides the type. Quotes, and most tags, make a scalar text.
    is_bare: bool,
}

impl Scalar {
    pub fn new(text: String, style: ScalarStyle, tag: Option<&Tag>) -> Result<Self, Fault> {
        let Some(tag) = tag else {
            return Ok(Self { text, is_bare: style == ScalarStyle::Plain });
        };
        let name = tag.suffix_in_namespace("tag:yaml.org,2002:").unwrap_or_default();
        let suits_tag = match &*name {
            "null" => Value::is_null,
            "bool" => Value::is_boolean,
            "int" => |value: &Value| value.is_i64() || value.is_u64(),
            "float" => Value::is_number,
            "binary" => return Ok(Self { text: decode_binary(&text)?, is_bare: false }),
            _ => return Ok(Self { is_bare: name == "merge" && text == "<<", text }),
        };
        if !resolve(&text).is_some_and(|value| suits_tag(&value)) {
            return Err(Fault::custom(format!("{text:?} is not a !!{name}")));
        }
        Ok(Self { text, is_bare: true })
    }

    pub fn text(&self) -> &str {
        &self.text
    }

    pub fn is_merge_key(&self) -> bool {
        self.is_bare && self.text == "<<"
    }

    pub fn is_null(&self) -> bool {
        self.resolved() == Some(Value::Null)
    }

    pub fn into_value(self) -> Result<Value, Fault> {
        if self.is_bare && is_not_finite(&self.text) {
            return Err(Fault::custom(format!("{} is a number that JSON cannot hold", self.text)));
        }
        Ok(self.resolved().unwrap_or_else(|| self.text.into()))
    }

    /// kubectl types a key as it does a value, and then prints it: `on` becomes "true", and `010` becomes "8".
    pub fn as_key(&self) -> Result<Cow<'_, str>, Fault> {
        match self.resolved() {
            None => Ok(Cow::Borrowed(&self.text)),
            Some(Value::Null) => Err(Fault::custom("a key is missing or null")),
            Some(value) => Ok(match value.as_f64().filter(|_| value.is_f64()) {
                Some(float) => print_as_go(float as f32).into(),
                None => value.to_string().into(),
            }),
        }
    }

    fn resolved(&self) -> Option<Value> {
        if self.is_bare { resolve(&self.text) } else { None }
    }
}

/// What an unquoted scalar is, unless it is text.
fn resolve(text: &str) -> Option<Value> {
    match text {
        "" | "~" | "null" | "Null" | "NULL" => Some(Value::Null),
        "true" | "True" | "TRUE" | "y" | "Y" | "yes" | "Yes" | "YES" | "on" | "On" | "ON" => Some(true.into()),
        "false" | "False" | "FALSE" | "n" | "N" | "no" | "No" | "NO" | "off" | "Off" | "OFF" => Some(false.into()),
        _ => number(text).map(Value::Number),
    }
}

fn is_not_finite(text: &str) -> bool {
    let unsigned = text.strip_prefix(['+', '-']).unwrap_or(text);
    matches!(unsigned, ".inf" | ".Inf" | ".INF") || matches!(text, ".nan" | ".NaN" | ".NAN")
}

/// Go's `%g`, with the fewest digits.
fn print_as_go(float: f32) -> String {
    let scientific = format!("{float:e}");
    match scientific.split_once('e').and_then(|(digits, exponent)| Some((digits, exponent.parse::<i32>().ok()?))) {
        Some((digits, exponent)) if !(-4..6).contains(&exponent) => format!("{digits}e{exponent:+03}"),
        _ => float.to_string(),
    }
}

fn decode_binary(text: &str) -> Result<String, Fault> {
    let unwrapped = String::from_iter(text.split_whitespace());
    let bytes = BASE64_STANDARD.decode(unwrapped).map_err(|_| Fault::custom("a !!binary value is not base64"))?;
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
