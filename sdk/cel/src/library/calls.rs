//! For functions that take values of any type.

use cel::ExecutionError;
use cel::common::types::LIST_TYPE;
use cel::common::value::{CowVal, Val};

pub type Args<'b, 'v> = Vec<CowVal<'b, 'v>>;
pub type Outcome<'b, 'v> = Result<CowVal<'b, 'v>, ExecutionError>;

/// Anything but a list is its own only item.
pub fn items<'a, 'v>(value: &'a (dyn Val + 'v)) -> Vec<&'a (dyn Val + 'v)> {
    match value.as_iterable().filter(|_| LIST_TYPE.is_assignable(value)) {
        Some(list) => {
            let mut items = list.iter();
            std::iter::from_fn(|| items.next()).collect()
        }
        None => vec![value],
    }
}
