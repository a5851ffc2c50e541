//! The number in a CEL quantity. It is finer and wider than the scheduler's own, which counts thousandths in 64 bits.

use std::cmp::Ordering;
use std::ops::{Add, Neg};

const NANOS: i128 = 1_000_000_000;
const DECIMAL_SUFFIXES: [&str; 10] = ["n", "u", "m", "", "k", "M", "G", "T", "P", "E"];
const BINARY_SUFFIXES: [&str; 6] = ["Ki", "Mi", "Gi", "Ti", "Pi", "Ei"];

#[derive(Clone, Copy, Debug)]
pub struct Amount {
    /// Exact, until it saturates at about 1e29 units.
    nanos: i128,
    approximate: f64,
    /// Kubernetes converts to an integer only what was written as one, and briefly: not `1000m`, nor `1.0`.
    is_integral: bool,
}

impl Amount {
    pub fn from_units(units: i64) -> Self {
        Self { nanos: i128::from(units) * NANOS, approximate: units as f64, is_integral: true }
    }

    pub fn from_millis(millis: i64) -> Self {
        if millis % 1000 == 0 {
            return Self::from_units(millis / 1000);
        }
        Self { nanos: i128::from(millis) * (NANOS / 1000), approximate: millis as f64 * 1e-3, is_integral: false }
    }

    pub fn parse(text: &str) -> Option<Self> {
        let (whole, rest) = split_digits(text.strip_prefix(['+', '-']).unwrap_or(text));
        let (fraction, suffix) = rest.strip_prefix('.').map_or(("", rest), split_digits);
        let whole = Some(whole.trim_start_matches('0')).filter(|whole| !whole.is_empty()).unwrap_or("0");
        let digits = format!("{whole}{fraction}");
        let places = fraction.len() as i64;
        let size = match BINARY_SUFFIXES.iter().position(|known| *known == suffix) {
            Some(position) => Self::binary(&digits, places, position + 1),
            None => Self::decimal(&digits, decimal_exponent(suffix)? - places),
        };
        (!text.is_empty()).then(|| if text.starts_with('-') { -size } else { size })
    }

    fn decimal(digits: &str, exponent: i64) -> Self {
        let nanos = round_up(digits, exponent + 9);
        let float = |digits: &str, exponent: i64| format!("{digits}e{exponent}").parse().unwrap_or(0.0);
        // Kubernetes multiplies what it stores, and so rounds twice.
        let approximate = match digits.len() {
            _ if exponent < -9 || nanos == 0 => nanos as f64 * 1e-9,
            ..=18 => float(digits, 0) * float("1", exponent),
            _ => float(digits, exponent + 9) * 1e-9,
        };
        Self { nanos, approximate, is_integral: digits.len() <= 18 && exponent >= 0 }
    }

    /// The digits times 1024 to the `power`, and at most the largest int.
    fn binary(digits: &str, places: i64, power: usize) -> Self {
        // Eighteen places can be multiplied without overflow.
        let whole = round_up(digits, 18 - places);
        let product = |part: i128| part.saturating_mul(1 << (10 * power));
        let nanos = product(whole / NANOS).saturating_add((product(whole % NANOS) + NANOS - 1) / NANOS);
        let nanos = nanos.min(i128::from(i64::MAX) * NANOS);
        let is_integral = places == 0 && digits.len() + 3 * power <= 14;
        Self { nanos, approximate: nanos as f64 / 1e9, is_integral }
    }

    pub fn compare(self, other: Self) -> Ordering {
        let is_saturated = self.nanos.unsigned_abs() >= i128::MAX.unsigned_abs();
        let beyond = if is_saturated { self.approximate.total_cmp(&other.approximate) } else { Ordering::Equal };
        self.nanos.cmp(&other.nanos).then(beyond)
    }

    pub fn integer(self) -> Option<i64> {
        i64::try_from(self.nanos / NANOS).ok().filter(|_| self.is_integral)
    }

    pub fn approximate(self) -> f64 {
        self.approximate
    }
}

impl PartialEq for Amount {
    fn eq(&self, other: &Self) -> bool {
        self.compare(*other).is_eq()
    }
}

impl Add for Amount {
    type Output = Self;

    fn add(self, other: Self) -> Self {
        match (self.nanos, other.nanos) {
            (_, 0) => self,
            (0, _) => other,
            _ => Self {
                nanos: self.nanos.saturating_add(other.nanos),
                approximate: self.approximate + other.approximate,
                is_integral: self.is_integral && other.is_integral,
            },
        }
    }
}

impl Neg for Amount {
    type Output = Self;

    fn neg(self) -> Self {
        Self { nanos: self.nanos.saturating_neg(), approximate: 0.0 - self.approximate, ..self }
    }
}

fn split_digits(text: &str) -> (&str, &str) {
    text.split_at(text.find(|c: char| !c.is_ascii_digit()).unwrap_or(text.len()))
}

fn decimal_exponent(suffix: &str) -> Option<i64> {
    match DECIMAL_SUFFIXES.iter().position(|known| *known == suffix) {
        Some(position) => Some(3 * position as i64 - 9),
        None => suffix.strip_prefix(['e', 'E'])?.parse::<i32>().ok().map(i64::from),
    }
}

/// The digits times ten to the `exponent`, saturating.
fn round_up(digits: &str, exponent: i64) -> i128 {
    let kept = (digits.len() as i64 + exponent).clamp(0, digits.len() as i64);
    let (kept, dropped) = digits.split_at(kept as usize);
    let whole = format!("0{kept}").parse().unwrap_or(i128::MAX);
    let whole = whole.saturating_mul(10_i128.saturating_pow(exponent.clamp(0, 40) as u32));
    whole.saturating_add(dropped.bytes().any(|digit| digit != b'0').into())
}
