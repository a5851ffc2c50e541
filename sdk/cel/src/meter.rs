//! Rewriting an expression so that it pays for each value that it makes or reads.
//!
//! An operation takes time by the size of its operands, and each of those has passed through `@charge`.

use cel::common::ast::{CallExpr, EntryExpr, Expr, IdedExpr};
use cel::common::types::{CelBytes, CelList, CelMap, CelOptional, CelString, DYN_TYPE};
use cel::common::value::{CowVal, Val};
use cel::{DeclarationError, Env, ExecutionError};

use crate::budget::charge;
use crate::reads::qualified_function;

/// No source text can name it.
const CHARGE: &str = "@charge";
/// About a thousand elements, or 10 KiB of text. Without it, one `replace` could fill the memory.
const MAX_SIZE: u64 = 1100;
const BYTES_PER_UNIT: usize = 10;
/// Some operations, such as `sets.contains`, compare each element with each other.
const PAIRS_PER_UNIT: u64 = 32;

pub fn declare(env: &mut Env) -> Result<(), DeclarationError> {
    env.add_overload(CHARGE, CHARGE, vec![DYN_TYPE], charge_for)
}

fn charge_for<'b, 'v>(mut args: Vec<CowVal<'b, 'v>>) -> Result<CowVal<'b, 'v>, ExecutionError> {
    let value = args.pop().ok_or(ExecutionError::MissingArgumentOrTarget)?;
    let size = size_of(&*value);
    charge(if size > MAX_SIZE { u64::MAX } else { size + size * size / PAIRS_PER_UNIT })?;
    Ok(value)
}

fn size_of(value: &dyn Val) -> u64 {
    let contents = if let Some(text) = value.downcast_ref::<CelString>() {
        (text.len() / BYTES_PER_UNIT) as u64
    } else if let Some(bytes) = value.downcast_ref::<CelBytes>() {
        (bytes.len() / BYTES_PER_UNIT) as u64
    } else if let Some(list) = value.downcast_ref::<CelList>() {
        list.iter().map(|item| size_of(&**item)).sum()
    } else if let Some(map) = value.downcast_ref::<CelMap>() {
        map.iter().map(|(key, item)| size_of(key.inner()) + size_of(&**item)).sum()
    } else {
        value.downcast_ref::<CelOptional>().and_then(CelOptional::option).map_or(0, size_of)
    };
    1 + contents
}

pub fn add_charges(expr: &mut IdedExpr, env: &Env) {
    add_charges_within(expr, env);
    if !is_accumulation(expr) {
        let args = vec![std::mem::take(expr)];
        expr.expr = Expr::Call(CallExpr { func_name: CHARGE.into(), target: None, args });
    }
}

/// The evaluator knows a macro's loop by its shape, and then builds the result in place.
fn is_accumulation(expr: &IdedExpr) -> bool {
    match &expr.expr {
        Expr::Ident(name) => name == "@result",
        Expr::Call(call) => call.args.iter().any(is_accumulation),
        _ => false,
    }
}

fn add_charges_within(expr: &mut IdedExpr, env: &Env) {
    let accumulates = is_accumulation(expr);
    match &mut expr.expr {
        Expr::Call(call) => {
            let has_namespace = qualified_function(call, env).is_some();
            if let Some(target) = call.target.as_mut().filter(|_| !has_namespace) {
                add_charges(target, env);
            }
            for arg in &mut call.args {
                if accumulates && matches!(arg.expr, Expr::List(_)) {
                    add_charges_within(arg, env);
                } else {
                    add_charges(arg, env);
                }
            }
        }
        Expr::Comprehension(comprehension) => {
            add_charges(&mut comprehension.iter_range, env);
            add_charges(&mut comprehension.accu_init, env);
            add_charges(&mut comprehension.loop_step, env);
            add_charges(&mut comprehension.result, env);
        }
        Expr::List(list) => {
            for element in &mut list.elements {
                add_charges(element, env);
            }
        }
        Expr::Map(map) => {
            for entry in &mut map.entries {
                if let EntryExpr::MapEntry(entry) = &mut entry.expr {
                    add_charges(&mut entry.key, env);
                    add_charges(&mut entry.value, env);
                }
            }
        }
        // A chain of fields pays only for what it ends at.
        Expr::Select(select) if matches!(select.operand.expr, Expr::Ident(_) | Expr::Select(_)) => {
            add_charges_within(&mut select.operand, env);
        }
        Expr::Select(select) => add_charges(&mut select.operand, env),
        Expr::Ident(_) | Expr::Literal(_) | Expr::Struct(_) | Expr::Unspecified => {}
    }
}
