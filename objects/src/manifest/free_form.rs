//! Reading JSON that no schema constrains, such as a claim's opaque parameters or a custom resource.
//!
//! Any user can store JSON that Go reads and serde_json refuses. One such value must not make its object unreadable.

use std::borrow::Cow;

use serde::de::DeserializeOwned;

use super::json::{InvalidManifest, parse};

/// The levels of nesting that are always kept. The API server takes 10,000, which no recursive reader could follow.
pub const KEPT_DEPTH: usize = 100;

/// As [`parse`], for a `T` that takes in every value of the object.
pub fn parse_free_form<T: DeserializeOwned>(json: &str) -> Result<T, InvalidManifest> {
    parse(json).or_else(|_| parse(&within_limits(json)))
}

/// The same JSON, in a form that serde_json reads. Broken JSON stays broken, unless the fault is in a part that is cut.
///
/// - A list or mapping below [`KEPT_DEPTH`] becomes `null`.
/// - Half a surrogate pair becomes U+FFFD, as it does in Go.
/// - A number at or beyond the end of `f64`'s range becomes ±1e308.
pub fn within_limits(json: &str) -> String {
    let mut kept = String::with_capacity(json.len());
    let mut depth = 0_usize;
    let mut rest = json;
    while !rest.is_empty() {
        let token;
        (token, rest) = rest.split_at(token_length(rest));
        let is_opening = matches!(token, "[" | "{");
        depth += usize::from(is_opening);
        if depth <= KEPT_DEPTH {
            kept += &readable(token);
        } else if is_opening && depth == KEPT_DEPTH + 1 {
            kept += "null";
        }
        if matches!(token, "]" | "}") {
            depth = depth.saturating_sub(1);
        }
    }
    kept
}

/// The length of the string, the number, or else the one character with which `text` begins.
fn token_length(text: &str) -> usize {
    if text.starts_with('"') {
        return string_length(text);
    }
    let is_of_number = |byte: &u8| byte.is_ascii_digit() || b"+-.eE".contains(byte);
    text.bytes().take_while(is_of_number).count().max(text.ceil_char_boundary(1))
}

fn string_length(text: &str) -> usize {
    let mut is_escaped = false;
    for (position, byte) in text.bytes().enumerate().skip(1) {
        if byte == b'"' && !is_escaped {
            return position + 1;
        }
        is_escaped = !is_escaped && byte == b'\\';
    }
    text.len()
}

fn readable(token: &str) -> Cow<'_, str> {
    if token.starts_with('"') {
        return if token.contains("\\u") { without_lone_surrogates(token).into() } else { token.into() };
    }
    match token.parse::<f64>() {
        Ok(number) if number.abs() > 1e308 && serde_json::from_str::<f64>(token).is_err() => {
            format!("{:e}", 1e308_f64.copysign(number)).into()
        }
        _ => token.into(),
    }
}

fn without_lone_surrogates(string: &str) -> String {
    const UNIT: usize = r"\u0000".len();
    let unit_at = |text: &str| u16::from_str_radix(text.strip_prefix("\\u")?.get(..4)?, 16).ok();
    let mut whole = String::with_capacity(string.len());
    let mut rest = string;
    while let Some(backslash) = rest.find('\\') {
        whole += &rest[..backslash];
        rest = &rest[backslash..];
        let (escape, length) = match (unit_at(rest), rest.get(UNIT..).and_then(unit_at)) {
            (Some(0xD800..0xDC00), Some(0xDC00..0xE000)) => (rest, 2 * UNIT),
            (Some(0xD800..0xE000), _) => (r"\ufffd", UNIT),
            _ => (rest, rest.ceil_char_boundary(2)),
        };
        whole += &escape[..length];
        rest = &rest[length..];
    }
    whole + rest
}

#[cfg(test)]
mod tests {
    use serde_json::{Value, json};

    use super::*;

    #[test]
    fn what_go_reads_is_read() {
        let odd = r#"{"\udc00": ["a\ud800\ud83d\ude00", "\\ud800 [\"", -1e999, 1.7976931348623158e308, 1.5, true]}"#;
        let expected = json!({"\u{fffd}": ["a\u{fffd}😀", "\\ud800 [\"", -1e308, 1e308, 1.5, true]});
        assert_eq!(parse_free_form::<Value>(odd).unwrap(), expected);
    }

    #[test]
    fn only_the_deepest_levels_are_cut() {
        let nested = |levels: usize, core: &str| "[".repeat(levels) + core + &"]".repeat(levels);
        let deep = format!(r#"{{"a":{},"b":1}}"#, nested(9000, r#""]""#));
        assert_eq!(within_limits(&deep), format!(r#"{{"a":{},"b":1}}"#, nested(KEPT_DEPTH - 1, "null")));
    }

    #[test]
    fn json_that_is_cut_short_is_still_refused() {
        let text = r#"{"é": ["\ud800\udc00\é\ud8é", 1e999]}"#;
        for (length, _) in text.char_indices() {
            assert!(parse_free_form::<Value>(&text[..length]).is_err(), "{length}");
        }
    }
}
