//! How much work an evaluation may do. A unit is about one operation, as in Kubernetes.

use std::cell::Cell;

use cel::ExecutionError;

thread_local! {
    /// What the running evaluation has left. A CEL function is given only its arguments.
    static LEFT: Cell<u64> = const { Cell::new(0) };
}

/// The units that are left. One can serve many evaluations.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Budget(u64);

impl Budget {
    /// What Kubernetes allows one evaluation.
    pub const FULL: Self = Self(1_000_000);

    pub fn is_spent(self) -> bool {
        self.0 == 0
    }

    /// It never grows past [`FULL`](Self::FULL).
    pub fn refill(&mut self, units: u64) {
        self.0 = self.0.saturating_add(units).min(Self::FULL.0);
    }

    /// Runs an evaluation, whose [`charge`]s come out of this budget.
    pub(crate) fn spend_on<T>(&mut self, evaluate: impl FnOnce() -> T) -> T {
        LEFT.set(self.0);
        let result = evaluate();
        self.0 = LEFT.get();
        result
    }
}

/// The error is of the one sort that `||` and `&&` do not absorb.
pub(crate) fn charge(units: u64) -> Result<(), ExecutionError> {
    LEFT.set(LEFT.get().saturating_sub(units));
    if LEFT.get() == 0 { Err(ExecutionError::Interrupted) } else { Ok(()) }
}
