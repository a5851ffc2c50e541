//! Kubernetes quantities, parsed without floating point.

use std::fmt;
use std::str::FromStr;

/// An exact amount in thousandths, rounded up as the API server rounds resources, and capped at
/// `i64::MAX` units either way.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Quantity(i128);

const MAX_MILLIS: i128 = i64::MAX as i128 * 1000;

impl Quantity {
    /// So many whole units.
    pub fn from_units(units: i64) -> Self {
        Self(i128::from(units) * 1000)
    }

    /// So many thousandths.
    pub fn from_millis(millis: i64) -> Self {
        Self(millis.into())
    }

    pub(crate) fn from_float(value: f64) -> Option<Self> {
        // The shortest text that reads back as this float is what the user typed.
        format!("{value:e}").parse().ok()
    }

    /// Thousandths, saturating.
    pub fn millis(self) -> i64 {
        saturate(self.0)
    }

    /// Whole units, rounded away from zero, saturating.
    pub fn units(self) -> i64 {
        saturate((self.0 + self.0.signum() * 999) / 1000)
    }
}

impl std::ops::Add for Quantity {
    type Output = Self;

    fn add(self, other: Self) -> Self {
        Self((self.0 + other.0).clamp(-MAX_MILLIS, MAX_MILLIS))
    }
}

fn saturate(value: i128) -> i64 {
    value.clamp(i64::MIN.into(), i64::MAX.into()) as i64
}

/// Text that is not a quantity.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct InvalidQuantity(String);

impl fmt::Display for InvalidQuantity {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{:?} is not a quantity (write it like 2, 500m, 1.5Gi or 1e9)", self.0)
    }
}

impl std::error::Error for InvalidQuantity {}

impl FromStr for Quantity {
    type Err = InvalidQuantity;

    fn from_str(text: &str) -> Result<Self, InvalidQuantity> {
        parse(text.trim()).ok_or_else(|| InvalidQuantity(text.chars().take(64).collect()))
    }
}

/// The powers of 1024 and of 10 that a suffix stands for.
fn scale(suffix: &str) -> Option<(usize, i64)> {
    const BINARY: [&str; 7] = ["", "Ki", "Mi", "Gi", "Ti", "Pi", "Ei"];
    const DECIMAL: [&str; 10] = ["n", "u", "m", "", "k", "M", "G", "T", "P", "E"];
    if let Some(power) = BINARY.iter().position(|known| *known == suffix) {
        Some((power, 0))
    } else if let Some(power) = DECIMAL.iter().position(|known| *known == suffix) {
        Some((0, power as i64 * 3 - 9))
    } else {
        Some((0, suffix.strip_prefix(['e', 'E'])?.parse::<i32>().ok()?.into()))
    }
}

fn parse(text: &str) -> Option<Quantity> {
    let unsigned = text.strip_prefix(['+', '-']).unwrap_or(text);
    let end = unsigned.find(|c: char| !c.is_ascii_digit() && c != '.').unwrap_or(unsigned.len());
    let (number, suffix) = unsigned.split_at(end);
    let (whole, fraction) = number.split_once('.').unwrap_or((number, ""));
    if fraction.contains('.') || whole.len() + fraction.len() == 0 {
        return None;
    }
    let (binary, decimal) = scale(suffix)?;

    // Long multiplication, least significant digit first, keeps any number of digits exact.
    let mut digits: Vec<u8> = whole.bytes().chain(fraction.bytes()).rev().map(|digit| digit - b'0').collect();
    for _ in 0..binary {
        let mut carry = 0;
        digits.extend([0; 4]);
        for digit in &mut digits {
            carry += u32::from(*digit) * 1024;
            (*digit, carry) = ((carry % 10) as u8, carry / 10);
        }
    }
    let exponent = decimal + 3 - fraction.len() as i64;
    let (dropped, kept) = digits.split_at((-exponent).clamp(0, digits.len() as i64) as usize);
    let zeros = std::iter::repeat_n(&0, exponent.clamp(0, 30) as usize);
    let millis = kept.iter().rev().chain(zeros).fold(0, |sum, &digit| (sum * 10 + i128::from(digit)).min(MAX_MILLIS));
    let millis = (millis + i128::from(dropped.iter().any(|&digit| digit != 0))).min(MAX_MILLIS);
    Some(Quantity(if text.starts_with('-') { -millis } else { millis }))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_notation_is_exact() {
        for (text, millis) in [
            ("0", 0),
            ("100m", 100),
            ("0.1", 100),
            (".5", 500),
            ("5.", 5000),
            ("+1k", 1_000_000),
            ("-1.5", -1500),
            ("0.5Gi", 536_870_912_000),
            ("1.1Ki", 1_126_400),
            ("129e6", 129_000_000_000),
            ("1E-3", 1),
            ("1n", 1),
            ("1500001u", 1_501),
            ("1e-2000000000", 1),
            ("0e2000000000", 0),
            ("0.00000000000000000000000000000000000000001Ei", 1),
        ] {
            assert_eq!(text.parse().map(Quantity::millis), Ok(millis), "{text}");
        }
    }

    #[test]
    fn huge_amounts_saturate() {
        assert_eq!("8E".parse().map(Quantity::units), Ok(8_000_000_000_000_000_000));
        for text in ["8Ei", "1e2000000000", &"9".repeat(200)] {
            assert_eq!(text.parse().map(Quantity::units), Ok(i64::MAX), "{text}");
        }
    }

    #[test]
    fn typos_are_errors_rather_than_zero() {
        for text in ["", "Gi", ".", "1GB", "1K", "1gi", "1 Gi", "1,5", "1.2.3", "1e", "--1", "1e1.5", "１"] {
            assert!(text.parse::<Quantity>().is_err(), "{text}");
        }
    }
}
