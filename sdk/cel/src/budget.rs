//! How much work an evaluation may do. A unit is about one operation.

use std::cell::Cell;

use cel::ExecutionError;

thread_local! {
    /// What the running evaluation has left, if it has a budget. A CEL function is given only its arguments.
    static LEFT: Cell<Option<u64>> = const { Cell::new(None) };
}

/// The units that are left. One can serve many evaluations.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Budget(u64);

impl Budget {
    /// Kubernetes allows one evaluation a million of its units. It counts neither literals nor logic, and counts
    /// lists for less, so ten of these units stand for one of its own.
    pub const FULL: Self = Self(10_000_000);

    pub const fn new(units: u64) -> Self {
        Self(units)
    }

    pub fn left(self) -> u64 {
        self.0
    }

    pub fn is_spent(self) -> bool {
        self.0 == 0
    }

    /// Runs an evaluation, whose [`charge`]s come out of this budget.
    pub(crate) fn spend_on<T>(&mut self, evaluate: impl FnOnce() -> T) -> T {
        LEFT.set(Some(self.0));
        let result = evaluate();
        self.0 = LEFT.take().unwrap_or(0);
        result
    }
}

/// The error is of the one sort that `||` and `&&` do not absorb.
pub(crate) fn charge(units: u64) -> Result<(), ExecutionError> {
    LEFT.set(LEFT.get().map(|left| left.saturating_sub(units)));
    if LEFT.get() == Some(0) { Err(ExecutionError::Interrupted) } else { Ok(()) }
}
