//! Redirecting the calls that the `cel` crate answers otherwise than Kubernetes.
//!
//! A function cannot be declared twice, so each stand-in has a name with `@`, which no source text can spell.

use std::mem::take;

use cel::common::ast::operators::{CONDITIONAL, SUBSTRACT};
use cel::common::ast::{CallExpr, ComprehensionExpr, Expr, IdedExpr, ListExpr, LiteralValue};

use crate::reads::BIND_LOOP;
use crate::tree::children;

pub const IN_RANGE: &str = "@inRange";
const OPTIONAL: &str = "@optional";
const PARTS_OF_TIME: [&str; 8] =
    ["getDate", "getDayOfMonth", "getDayOfWeek", "getDayOfYear", "getFullYear", "getHours", "getMinutes", "getMonth"];

pub fn follow_kubernetes(expr: &mut IdedExpr) {
    children(expr).into_iter().for_each(follow_kubernetes);
    let Expr::Call(call) = &mut expr.expr else { return };
    match (call.func_name.as_str(), call.target.as_deref_mut(), &mut call.args[..]) {
        (name @ ("bool" | "double" | "duration" | "string" | "timestamp" | "uint"), None, [_])
        | (name @ "format", Some(_), [_])
        | (name @ ("indexOf" | "lastIndexOf"), Some(_), [_, _]) => {
            call.func_name = format!("@{name}");
        }
        (name, Some(time), []) if PARTS_OF_TIME.contains(&name) => *time = call_of("@inUtc", None, vec![take(time)]),
        (SUBSTRACT, None, operands) if !operands.iter().any(|it| matches!(it.expr, Expr::Literal(_))) => {
            *expr = call_of(IN_RANGE, None, vec![take(expr)]);
        }
        ("or", Some(optional), [fallback]) => *expr = unless_present(take(optional), variable(), take(fallback)),
        ("orValue", Some(optional), [fallback]) if can_fail(fallback) => {
            let value = call_of("value", Some(variable()), Vec::new());
            *expr = unless_present(take(optional), value, take(fallback));
        }
        _ => {}
    }
}

fn can_fail(expr: &IdedExpr) -> bool {
    match &expr.expr {
        Expr::Literal(_) => false,
        Expr::List(list) => list.elements.iter().any(can_fail),
        Expr::Map(map) => !map.entries.is_empty(),
        _ => true,
    }
}

fn node(expr: Expr) -> IdedExpr {
    IdedExpr { id: 0, expr }
}

fn variable() -> IdedExpr {
    node(Expr::Ident(OPTIONAL.into()))
}

fn call_of(name: &str, target: Option<IdedExpr>, args: Vec<IdedExpr>) -> IdedExpr {
    node(Expr::Call(CallExpr { func_name: name.into(), target: target.map(Box::new), args }))
}

/// `cel.bind(@optional, optional, @optional.hasValue() ? present : fallback)`, so that a fallback that is not
/// needed cannot fail.
fn unless_present(optional: IdedExpr, present: IdedExpr, fallback: IdedExpr) -> IdedExpr {
    let has_value = call_of("hasValue", Some(variable()), Vec::new());
    node(Expr::Comprehension(Box::new(ComprehensionExpr {
        iter_range: node(Expr::List(ListExpr::new(Vec::new()))),
        iter_var: BIND_LOOP.into(),
        iter_var2: None,
        accu_var: OPTIONAL.into(),
        accu_init: optional,
        loop_cond: node(Expr::Literal(LiteralValue::Boolean(false.into()))),
        loop_step: variable(),
        result: call_of(CONDITIONAL, None, vec![has_value, present, fallback]),
    })))
}
