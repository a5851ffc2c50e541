//! Seeded choices. The API server reads a null as a field that is not set.

use std::cell::RefCell;
use std::ops::RangeInclusive;

use berth_tests::Value;

pub struct Dice(RefCell<fastrand::Rng>);

impl Dice {
    pub fn new(seed: u64) -> Self {
        Self(fastrand::Rng::with_seed(seed).into())
    }

    pub fn number(&self, range: RangeInclusive<u64>) -> u64 {
        self.0.borrow_mut().u64(range)
    }

    pub fn chance(&self, percent: u64) -> bool {
        self.number(1..=100) <= percent
    }

    pub fn pick<T: Clone>(&self, choices: &[T]) -> T {
        choices[self.number(0..=choices.len() as u64 - 1) as usize].clone()
    }

    /// The value, or null.
    pub fn maybe(&self, percent: u64, value: impl Into<Value>) -> Value {
        if self.chance(percent) { value.into() } else { Value::Null }
    }

    /// One of the choices, or null.
    pub fn maybe_one(&self, percent: u64, choices: &[impl Clone + Into<Value>]) -> Value {
        self.maybe(percent, self.pick(choices))
    }

    pub fn some<T>(&self, percent: u64, choices: impl IntoIterator<Item = T>) -> Vec<T> {
        choices.into_iter().filter(|_| self.chance(percent)).collect()
    }

    pub fn list(&self, length: RangeInclusive<u64>, item: impl Fn() -> Value) -> Value {
        (0..self.number(length)).map(|_| item()).collect()
    }
}

/// In a map of labels or quantities, a null would be an empty string or a zero.
pub fn without_nulls(value: Value) -> Value {
    match value {
        Value::Object(fields) => {
            fields.into_iter().filter(|(_, it)| !it.is_null()).map(|(key, it)| (key, without_nulls(it))).collect()
        }
        Value::Array(items) => items.into_iter().filter(|it| !it.is_null()).map(without_nulls).collect(),
        other => other,
    }
}
