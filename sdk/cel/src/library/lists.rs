//! Kubernetes' methods of lists, and `includes`, which also takes a single value.

use std::cmp::Ordering;

use cel::common::types::{CelBool, CelInt, DYN_TYPE, Kind, LIST_TYPE};
use cel::common::value::{CowVal, Val};
use cel::{DeclarationError, Env, ExecutionError};

use super::calls::{Args, Outcome, items};

pub fn declare(env: &mut Env) -> Result<(), DeclarationError> {
    env.add_member_overload("isSorted", "list.isSorted()", LIST_TYPE, vec![], is_sorted)?;
    env.add_member_overload("sum", "list.sum()", LIST_TYPE, vec![], sum)?;
    env.add_member_overload("min", "list.min()", LIST_TYPE, vec![], |args| extreme(&args, Ordering::Less))?;
    env.add_member_overload("max", "list.max()", LIST_TYPE, vec![], |args| extreme(&args, Ordering::Greater))?;
    env.add_member_overload("indexOf", "list.indexOf(dyn)", LIST_TYPE, vec![DYN_TYPE], index_of)?;
    env.add_member_overload("lastIndexOf", "list.lastIndexOf(dyn)", LIST_TYPE, vec![DYN_TYPE], last_index_of)?;
    env.add_member_overload("includes", "dyn.includes(dyn)", DYN_TYPE, vec![DYN_TYPE], includes)
}

fn unsupported(function: &str, item: &dyn Val) -> ExecutionError {
    ExecutionError::no_such_overload(function, vec![item.get_type().name().into()])
}

/// As in Kubernetes, items of two types count as equal.
fn compare(one: &dyn Val, other: &dyn Val) -> Result<Ordering, ExecutionError> {
    Ok(one.as_comparer().ok_or_else(|| unsupported("_<_", one))?.compare(other).unwrap_or(Ordering::Equal))
}

fn is_sorted<'b, 'v>(args: Args<'b, 'v>) -> Outcome<'b, 'v> {
    let mut is_sorted = true;
    for pair in items(&*args[0]).windows(2) {
        is_sorted &= compare(pair[0], pair[1])?.is_le();
    }
    Ok(CowVal::owned(CelBool::from(is_sorted)))
}

fn sum<'b, 'v>(args: Args<'b, 'v>) -> Outcome<'b, 'v> {
    let items = items(&*args[0]);
    let Some((first, rest)) = items.split_first() else { return Ok(CowVal::owned(CelInt::from(0))) };
    if !matches!(first.get_type().kind(), Kind::Int | Kind::UInt | Kind::Double | Kind::Duration) {
        return Err(unsupported("sum", *first));
    }
    let mut total: Box<dyn Val + 'v> = first.clone_as_boxed();
    for item in rest {
        let next = total.as_adder().ok_or_else(|| unsupported("sum", *item))?.add(*item)?.into_owned();
        total = next;
    }
    Ok(total.into())
}

/// The item that is `wanted` compared with every other.
fn extreme<'b, 'v>(args: &Args<'b, 'v>, wanted: Ordering) -> Outcome<'b, 'v> {
    let items = items(&*args[0]);
    let mut best = *items.first().ok_or_else(|| ExecutionError::function_error("min or max", "the list is empty"))?;
    for item in items {
        if compare(item, best)? == wanted {
            best = item;
        }
    }
    Ok(CowVal::Owned(best.clone_as_boxed()))
}

fn index<'b, 'v>(position: Option<usize>) -> Outcome<'b, 'v> {
    Ok(CowVal::owned(CelInt::from(position.map_or(-1, |position| position as i64))))
}

fn index_of<'b, 'v>(args: Args<'b, 'v>) -> Outcome<'b, 'v> {
    index(items(&*args[0]).iter().position(|item| item.equals(&*args[1])))
}

fn last_index_of<'b, 'v>(args: Args<'b, 'v>) -> Outcome<'b, 'v> {
    index(items(&*args[0]).iter().rposition(|item| item.equals(&*args[1])))
}

fn includes<'b, 'v>(args: Args<'b, 'v>) -> Outcome<'b, 'v> {
    Ok(CowVal::owned(CelBool::from(items(&*args[0]).iter().any(|item| item.equals(&*args[1])))))
}
