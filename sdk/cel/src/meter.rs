//! Rewriting an expression so that it pays for each value that it makes or reads.
//!
//! An operation takes time by the size of its operands, and each of those has passed through `@charge`.
//! The few functions that take more go through `@costly`.

use cel::common::ast::operators::{IN, INDEX, OPT_INDEX, OPT_SELECT};
use cel::common::ast::{CallExpr, EntryExpr, Expr, IdedExpr};
use cel::common::types::{CelBytes, CelList, CelMap, CelOptional, CelString, DYN_TYPE};
use cel::common::value::{CowVal, Val};
use cel::{DeclarationError, Env, ExecutionError};

use crate::budget::charge;
use crate::dispatch::call;
use crate::reads::qualified_function;

/// No source text can name these functions.
const CHARGE: &str = "@charge";
const GLANCE: &str = "@glance";
const SEARCH: &str = "@search";
const COSTLY: &str = "@costly";

/// Their work, or their result, can be as large as the product of their operands.
const COSTLY_FUNCTIONS: [&str; 11] = [
    "@indexOf",
    "@lastIndexOf",
    "distinct",
    "indexOf",
    "join",
    "lastIndexOf",
    "replace",
    "sets.contains",
    "sets.equivalent",
    "sets.intersects",
    "split",
];
const MAX_OPERANDS: usize = 4;
const BYTES_PER_UNIT: u64 = 16;
/// An element takes memory, so a budget allows fewer elements than operations.
const UNITS_PER_ELEMENT: u64 = 4;

pub fn declare(env: &mut Env) -> Result<(), DeclarationError> {
    env.add_overload(CHARGE, CHARGE, vec![DYN_TYPE], charge_for)?;
    env.add_overload(GLANCE, GLANCE, vec![DYN_TYPE], glance_at)?;
    env.add_overload(SEARCH, SEARCH, vec![DYN_TYPE], search_in)?;
    for name in COSTLY_FUNCTIONS {
        let is_member = !name.contains('.');
        for operands in 1..=MAX_OPERANDS {
            let id = format!("{COSTLY} {name} {operands}");
            let types = Vec::from_iter((0..operands).map(|_| DYN_TYPE));
            env.add_overload_with(&format!("{COSTLY} {name}"), &id, types, move |args| {
                charge(cost_of(name, &args))?;
                call(name, is_member, args)
            })?;
        }
    }
    Ok(())
}

fn charge_for<'b, 'v>(mut args: Vec<CowVal<'b, 'v>>) -> Result<CowVal<'b, 'v>, ExecutionError> {
    let value = args.pop().ok_or(ExecutionError::MissingArgumentOrTarget)?;
    charge(1 + size_of(&*value))?;
    Ok(value)
}

/// Indexing a variable's list or map, or taking its size, reads none of the other elements.
fn glance_at<'b, 'v>(mut args: Vec<CowVal<'b, 'v>>) -> Result<CowVal<'b, 'v>, ExecutionError> {
    match args.pop() {
        Some(CowVal::Borrowed(value)) if value.as_iterable().is_some() => Ok(CowVal::Borrowed(value)),
        other => charge_for(Vec::from_iter(other)),
    }
}

/// `in` reads all of a list, but one key of a map.
fn search_in<'b, 'v>(args: Vec<CowVal<'b, 'v>>) -> Result<CowVal<'b, 'v>, ExecutionError> {
    let is_map = args.iter().all(|value| value.downcast_ref::<CelMap>().is_some());
    if is_map { glance_at(args) } else { charge_for(args) }
}

fn size_of(value: &dyn Val) -> u64 {
    if let Some(text) = value.downcast_ref::<CelString>() {
        text.len() as u64 / BYTES_PER_UNIT
    } else if let Some(bytes) = value.downcast_ref::<CelBytes>() {
        bytes.len() as u64 / BYTES_PER_UNIT
    } else if let Some(list) = value.downcast_ref::<CelList>() {
        list.iter().map(|item| UNITS_PER_ELEMENT + size_of(&**item)).sum()
    } else if let Some(map) = value.downcast_ref::<CelMap>() {
        map.iter().map(|(key, item)| UNITS_PER_ELEMENT + size_of(key.inner()) + size_of(&**item)).sum()
    } else {
        value.downcast_ref::<CelOptional>().and_then(CelOptional::option).map_or(0, size_of)
    }
}

/// What one of the [`COSTLY_FUNCTIONS`] costs on top of its operands.
fn cost_of(function: &str, args: &[CowVal]) -> u64 {
    let size = |position: usize| args.get(position).map_or(0, |arg| size_of(&**arg));
    let text = |position: usize| args.get(position).and_then(|arg| arg.downcast_ref::<CelString>());
    let occurrences = || text(0).zip(text(1)).map_or(0, |(text, part)| text.matches(part.inner()).count() as u64);
    let elements = size(0) / UNITS_PER_ELEMENT;
    match function {
        "replace" => occurrences() * text(2).map_or(0, |new| new.len() as u64) / BYTES_PER_UNIT,
        "split" => occurrences() * UNITS_PER_ELEMENT,
        "join" => elements * size(1),
        "distinct" => elements * elements,
        _ => elements * size(1) / UNITS_PER_ELEMENT,
    }
}

pub fn add_charges(expr: &mut IdedExpr, env: &Env) {
    pass_through(CHARGE, expr, env);
}

fn pass_through(function: &str, expr: &mut IdedExpr, env: &Env) {
    add_charges_within(expr, env);
    if !is_accumulation(expr) {
        let args = vec![std::mem::take(expr)];
        expr.expr = Expr::Call(CallExpr { func_name: function.into(), target: None, args });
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
            let qualified_name = qualified_function(call, env);
            let name = qualified_name.as_ref().unwrap_or(&call.func_name);
            let meter = if [INDEX, OPT_INDEX, OPT_SELECT, "size"].contains(&name.as_str()) { GLANCE } else { CHARGE };
            let mut target = call.target.as_deref_mut().filter(|_| qualified_name.is_none());
            if let Some(target) = &mut target {
                pass_through(meter, target, env);
            }
            for (position, arg) in call.args.iter_mut().enumerate() {
                if let (true, Expr::List(appended)) = (accumulates, &mut arg.expr) {
                    appended.elements.iter_mut().for_each(|element| add_charges(element, env));
                } else {
                    pass_through(if name == IN && position == 1 { SEARCH } else { meter }, arg, env);
                }
            }
            if COSTLY_FUNCTIONS.contains(&name.as_str()) && (target.is_some() || qualified_name.is_some()) {
                let args = target.map(std::mem::take).into_iter().chain(call.args.drain(..)).collect();
                *call = CallExpr { func_name: format!("{COSTLY} {name}"), target: None, args };
            }
        }
        Expr::Comprehension(comprehension) => {
            add_charges(&mut comprehension.iter_range, env);
            add_charges(&mut comprehension.accu_init, env);
            add_charges(&mut comprehension.loop_step, env);
            add_charges(&mut comprehension.result, env);
        }
        Expr::List(list) => {
            // A literal is paid for with its list.
            for element in list.elements.iter_mut().filter(|it| !matches!(it.expr, Expr::Literal(_))) {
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
