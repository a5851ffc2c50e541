//! Kubernetes quantities, parsed without floating point.

use std::fmt;
use std::str::FromStr;

/// An exact amount in thousandths, rounded up as the API server rounds resources, and capped at
/// `i64::MAX` units either way.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Quantity(i128);

const MAX_MILLIS: i128 = i64::MAX as i128 * 1000;
const BINARY: [&str; 7] = ["", "Ki", "Mi", "Gi", "Ti", "Pi", "Ei"];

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

    #[cfg(feature = "host")]
    pub fn times(self, count: usize) -> Self {
        Self(self.0.saturating_mul(count as i128).clamp(-MAX_MILLIS, MAX_MILLIS))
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

impl std::ops::Sub for Quantity {
    type Output = Self;

    fn sub(self, other: Self) -> Self {
        self + Self(-other.0)
    }
}

/// In a form that parses back exactly, such as `500m`, `12` or `40Gi`.
impl fmt::Display for Quantity {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if self.0 % 1000 != 0 {
            return write!(f, "{}m", self.0);
        }
        let units = self.0 / 1000;
        let power = if units == 0 { 0 } else { units.trailing_zeros() / 10 };
        write!(f, "{}{}", units >> (10 * power), BINARY[power as usize])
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

/// What a suffix multiplies by.
enum Scale {
    PowerOf1024(usize),
    PowerOf10(i64),
}

impl Scale {
    fn parse(suffix: &str) -> Option<Self> {
        const DECIMAL: [&str; 10] = ["n", "u", "m", "", "k", "M", "G", "T", "P", "E"];
        if let Some(position) = BINARY.iter().position(|known| *known == suffix) {
            return Some(Self::PowerOf1024(position));
        }
        if let Some(position) = DECIMAL.iter().position(|known| *known == suffix) {
            return Some(Self::PowerOf10(position as i64 * 3 - 9));
        }
        let exponent: i64 = suffix.strip_prefix(['e', 'E'])?.parse().ok()?;
        // Kubernetes reads 64 bits and keeps the low 32.
        Some(Self::PowerOf10((exponent as i32).into()))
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

    // In thousandths, the amount is these digits, least significant first, times ten to the exponent.
    let mut digits: Vec<u8> = whole.bytes().chain(fraction.bytes()).rev().map(|digit| digit - b'0').collect();
    let mut exponent = 3 - fraction.len() as i64;
    match Scale::parse(suffix)? {
        Scale::PowerOf10(power) => exponent += power,
        Scale::PowerOf1024(power) => {
            for _ in 0..power {
                multiply_by_1024(&mut digits);
            }
        }
    }
    let millis = round_up(&digits, exponent);
    Some(Quantity(if text.starts_with('-') { -millis } else { millis }))
}

/// Long multiplication keeps any number of digits exact.
fn multiply_by_1024(digits: &mut Vec<u8>) {
    digits.extend([0; 4]);
    let mut carry = 0;
    for digit in digits {
        let product = u32::from(*digit) * 1024 + carry;
        *digit = (product % 10) as u8;
        carry = product / 10;
    }
}

/// The digits times ten to the exponent, as a whole number of at most `MAX_MILLIS`.
fn round_up(digits: &[u8], exponent: i64) -> i128 {
    let (fraction, whole) = digits.split_at((-exponent).clamp(0, digits.len() as i64) as usize);
    // Thirty zeros take any other digit past the cap.
    let zeros = std::iter::repeat_n(&0, exponent.clamp(0, 30) as usize);
    let mut number = 0;
    for digit in whole.iter().rev().chain(zeros) {
        number = (number * 10 + i128::from(*digit)).min(MAX_MILLIS);
    }
    if fraction.iter().any(|digit| *digit != 0) {
        number += 1;
    }
    number.min(MAX_MILLIS)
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
            ("2e4294967299", 2_000_000),
            ("0.00000000000000000000000000000000000000001Ei", 1),
        ] {
            assert_eq!(text.parse().map(Quantity::millis), Ok(millis), "{text}");
        }
    }

    #[test]
    fn what_is_printed_is_short_and_exact() {
        for text in ["0", "500m", "-1500m", "1000", "3Ki", "-40Gi", "7Ei"] {
            assert_eq!(text.parse::<Quantity>().unwrap().to_string(), text);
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
