//! Searching a string from an offset, which Kubernetes lets lie beyond the end.

use cel::common::types::{CelInt, CelString, INT_TYPE, STRING_TYPE};
use cel::common::value::CowVal;
use cel::{DeclarationError, Env};

use super::calls::{Args, Outcome};
use crate::dispatch::call;

pub fn declare(env: &mut Env) -> Result<(), DeclarationError> {
    let operands = || vec![STRING_TYPE, INT_TYPE];
    env.add_member_overload("@indexOf", "@indexOf", STRING_TYPE, operands(), |args| search("indexOf", args))?;
    env.add_member_overload("@lastIndexOf", "@lastIndexOf", STRING_TYPE, operands(), |args| search("lastIndexOf", args))
}

fn search<'b, 'v>(function: &str, mut args: Args<'b, 'v>) -> Outcome<'b, 'v> {
    let length = |position: usize| args[position].downcast_ref::<CelString>().map_or(0, |text| text.chars().count());
    if length(1) == 0 {
        return Ok(args.remove(2));
    }
    if args[2].downcast_ref::<CelInt>().is_some_and(|offset| *offset.inner() >= length(0) as i64) {
        return Ok(CowVal::owned(CelInt::from(-1)));
    }
    call(function, true, args)
}
