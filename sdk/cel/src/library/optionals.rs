//! The functions between lists and optional values.

use cel::common::types::{CelList, CelOptional, LIST_TYPE};
use cel::common::value::{CowVal, Val};
use cel::{DeclarationError, Env, ExecutionError};

use super::calls::{Args, Outcome, items};

pub fn declare(env: &mut Env) -> Result<(), DeclarationError> {
    env.add_member_overload("first", "list.first()", LIST_TYPE, vec![], |args| optional(items(&*args[0]).first()))?;
    env.add_member_overload("last", "list.last()", LIST_TYPE, vec![], |args| optional(items(&*args[0]).last()))?;
    env.add_member_overload("unwrapOpt", "list.unwrapOpt()", LIST_TYPE, vec![], present_values)?;
    env.add_overload("optional.unwrap", "optional.unwrap(list)", vec![LIST_TYPE], present_values)
}

fn optional<'b, 'v>(item: Option<&&(dyn Val + 'v)>) -> Outcome<'b, 'v> {
    Ok(CowVal::owned(item.map_or_else(CelOptional::none, |item| CelOptional::of(item.clone_as_boxed()))))
}

fn present_values<'b, 'v>(args: Args<'b, 'v>) -> Outcome<'b, 'v> {
    let mut values: Vec<Box<dyn Val + 'v>> = Vec::new();
    for item in items(&*args[0]) {
        let error = || ExecutionError::function_error("optional.unwrap", "an element is not optional");
        let optional = item.downcast_ref::<CelOptional>().ok_or_else(error)?;
        values.extend(optional.option().map(|value| value.clone_as_boxed()));
    }
    Ok(CowVal::owned(CelList::from(values)))
}
