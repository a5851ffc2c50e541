//! `'%d of %s'.format([1, 'a'])`. Kubernetes keeps an earlier version of it than the `cel` crate has.

use cel::common::types::{
    CelBool, CelBytes, CelDouble, CelInt, CelString, CelType, CelUInt, Kind, LIST_TYPE, STRING_TYPE,
};
use cel::common::value::{CowVal, Val};
use cel::{DeclarationError, Env, ExecutionError};

use super::calls::{Args, Outcome, items};
use super::conversions::{split_exponent, text_of};
use crate::budget::charge;

const DEFAULT_PRECISION: u16 = 6;
const SUPERSCRIPTS: [char; 10] = ['⁰', '¹', '²', '³', '⁴', '⁵', '⁶', '⁷', '⁸', '⁹'];

pub fn declare(env: &mut Env) -> Result<(), DeclarationError> {
    env.add_member_overload("@format", "@format", STRING_TYPE, vec![LIST_TYPE], interpolate)
}

fn fault(message: impl ToString) -> ExecutionError {
    ExecutionError::function_error("format", message)
}

fn interpolate<'b, 'v>(args: Args<'b, 'v>) -> Outcome<'b, 'v> {
    let mut rest = args[0].downcast_ref::<CelString>().map_or("", |template| template.inner());
    let mut values = items(&*args[1]).into_iter();
    let mut text = String::new();
    while let Some((before, clause)) = rest.split_once('%') {
        text.push_str(before);
        let (precision, clause) = split_precision(clause)?;
        let mut after = clause.chars();
        match after.next().ok_or_else(|| fault("unexpected end of string"))? {
            '%' if precision.is_none() => text.push('%'),
            verb => {
                let value = values.next().ok_or_else(|| fault("too few arguments"))?;
                let precision = precision.unwrap_or(DEFAULT_PRECISION);
                charge(precision.into())?;
                let unsuitable = || fault(format!("%{verb} cannot format this {}", value.get_type().name()));
                text.push_str(&apply(verb, precision.into(), value).ok_or_else(unsuitable)?);
            }
        }
        rest = after.as_str();
    }
    Ok(CowVal::owned(CelString::from(text + rest)))
}

fn split_precision(clause: &str) -> Result<(Option<u16>, &str), ExecutionError> {
    let Some(digits) = clause.strip_prefix('.') else { return Ok((None, clause)) };
    let (digits, rest) = digits.split_at(digits.find(|c: char| !c.is_ascii_digit()).unwrap_or(digits.len()));
    Ok((Some(digits.parse().map_err(fault)?), rest))
}

fn apply(verb: char, precision: usize, value: &dyn Val) -> Option<String> {
    match verb {
        's' => plain(value),
        'd' => integer(value, |size| size.to_string()),
        'o' => integer(value, |size| format!("{size:o}")),
        'b' => {
            let bit = value.downcast_ref::<CelBool>().map(|truth| u8::from(*truth.inner()).to_string());
            bit.or_else(|| integer(value, |size| format!("{size:b}")))
        }
        'x' => hexadecimal(value),
        'X' => hexadecimal(value).map(|digits| digits.to_ascii_uppercase()),
        'f' => real(value, |size| with_thousands(&format!("{size:.precision$}"))),
        // Kubernetes takes the precision for a width.
        'e' => real(value, scientific).map(|text| format!("{text:>precision$}")),
        _ => None,
    }
}

fn integer(value: &dyn Val, digits: fn(u64) -> String) -> Option<String> {
    if let Some(int) = value.downcast_ref::<CelInt>() {
        let sign = if *int.inner() < 0 { "-" } else { "" };
        return Some(format!("{sign}{}", digits(int.inner().unsigned_abs())));
    }
    value.downcast_ref::<CelUInt>().map(|uint| digits(*uint.inner()))
}

fn hexadecimal(value: &dyn Val) -> Option<String> {
    let text = value.downcast_ref::<CelString>().map(|text| text.as_bytes());
    match text.or(value.downcast_ref::<CelBytes>().map(|bytes| &bytes[..])) {
        Some(bytes) => Some(bytes.iter().map(|byte| format!("{byte:02x}")).collect()),
        None => integer(value, |size| format!("{size:x}")),
    }
}

fn real(value: &dyn Val, digits: impl Fn(f64) -> String) -> Option<String> {
    let number = match value.downcast_ref::<CelString>().map(|text| text.inner()) {
        Some(name @ ("NaN" | "Infinity" | "-Infinity")) => name.parse().ok()?,
        _ => *value.downcast_ref::<CelDouble>()?.inner(),
    };
    let sign = if number < 0.0 { "-" } else { "" };
    Some(match number.abs() {
        size if size.is_nan() => "NaN".into(),
        f64::INFINITY => format!("{sign}∞"),
        size => format!("{sign}{}", digits(size)),
    })
}

fn with_thousands(number: &str) -> String {
    let mut text = number.to_owned();
    let point = number.find('.').unwrap_or(number.len());
    for position in (1..point).rev().skip(2).step_by(3) {
        text.insert(position, ',');
    }
    text
}

fn scientific(size: f64) -> String {
    let text = format!("{size:.6e}");
    let (mantissa, exponent) = split_exponent(&text);
    let sign = if exponent < 0 { "⁻" } else { "" };
    let digits = format!("{:02}", exponent.unsigned_abs());
    let power = String::from_iter(digits.bytes().map(|digit| SUPERSCRIPTS[usize::from(digit - b'0')]));
    format!("{mantissa}×10{sign}{power}")
}

fn plain(value: &dyn Val) -> Option<String> {
    match value.get_type().kind() {
        Kind::NullType => Some("null".into()),
        Kind::Type => Some(value.downcast_ref::<CelType>()?.name().into()),
        Kind::List => {
            let elements = items(value).into_iter().map(literal).collect::<Option<Vec<_>>>()?;
            Some(format!("[{}]", elements.join(", ")))
        }
        Kind::Map => {
            let mut keys = value.as_iterable()?.iter();
            let mut entries = Vec::new();
            while let Some(key) = keys.next() {
                entries.push([literal(key)?, literal(&*value.as_indexer()?.get(key).ok()?)?]);
            }
            entries.sort();
            Some(format!("{{{}}}", Vec::from_iter(entries.iter().map(|entry| entry.join(":"))).join(", ")))
        }
        Kind::Opaque => None,
        _ => text_of(value).ok(),
    }
}

/// Inside a list or map, a value is written much as in source text.
fn literal(value: &dyn Val) -> Option<String> {
    if let Some(double) = value.downcast_ref::<CelDouble>().filter(|double| double.is_finite()) {
        return Some(format!("{:.6}", double.inner()));
    }
    let text = plain(value)?;
    Some(match value.get_type().kind() {
        Kind::String | Kind::Double => quote(&text),
        Kind::Bytes => format!("b{}", quote(&text)),
        Kind::Timestamp => format!("timestamp({})", quote(&text)),
        Kind::Duration => format!("duration({})", quote(&text)),
        _ => text,
    })
}

fn quote(text: &str) -> String {
    let escape = |c: char| match c {
        '"' | '\\' => format!("\\{c}"),
        '\x07'..='\r' => format!("\\{}", char::from(b"abtnvfr"[c as usize - 7])),
        _ if c.is_ascii_control() => format!("\\x{:02x}", u32::from(c)),
        _ if c.is_control() || (c.is_whitespace() && c != ' ') => format!("\\u{:04x}", u32::from(c)),
        _ => c.into(),
    };
    format!("\"{}\"", String::from_iter(text.chars().map(escape)))
}
