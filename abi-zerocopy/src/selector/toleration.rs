//! How a toleration's value matches a taint's.
//!
//! Guest ABI 1 has no field for a toleration's operator. With `Gt` or `Lt`, the value is stored behind a `>` or
//! a `<`. No taint's value has either, so to a plugin built without this the toleration matches nothing.

use crate::text::same;

/// Whether a toleration with this stored value matches a taint's value.
#[inline]
pub fn tolerates_value(stored: &str, taint_value: &str) -> bool {
    if stored.starts_with(['>', '<']) { compares(stored, taint_value) } else { same(stored, taint_value) }
}

#[cold]
fn compares(stored: &str, taint_value: &str) -> bool {
    let (operator, bound) = stored.split_at(1);
    let (Some(value), Some(bound)) = (decimal(taint_value), decimal(bound)) else { return false };
    if operator == ">" { value > bound } else { value < bound }
}

/// Kubernetes allows no plus sign and no leading zero here.
fn decimal(text: &str) -> Option<i64> {
    let digits = text.strip_prefix('-').unwrap_or(text);
    if text != "0" && digits.starts_with(['0', '+']) {
        return None;
    }
    text.parse().ok()
}
