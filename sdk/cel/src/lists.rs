//! Recognising what the macros over lists expand to, and what counts a list's items.

use cel::common::ast::operators::{ADD, CONDITIONAL, LOGICAL_AND, LOGICAL_OR};
use cel::common::ast::{ComprehensionExpr, Expr, IdedExpr};

fn is_name(expr: &IdedExpr, wanted: &str) -> bool {
    matches!(&expr.expr, Expr::Ident(name) if name == wanted)
}

fn arguments_of<'a>(expr: &'a IdedExpr, function: &str) -> Option<&'a [IdedExpr]> {
    let Expr::Call(call) = &expr.expr else { return None };
    (call.func_name == function).then_some(&call.args)
}

/// The condition, if the loop is what `filter` expands to: its step is `condition ? result + [item] : result`.
pub fn filter_condition(it: &ComprehensionExpr) -> Option<&IdedExpr> {
    let [condition, kept, skipped] = arguments_of(&it.loop_step, CONDITIONAL)? else { return None };
    let [before, added] = arguments_of(kept, ADD)? else { return None };
    let Expr::List(added) = &added.expr else { return None };
    let adds_item = matches!(&added.elements[..], [item] if is_name(item, &it.iter_var));
    let keeps_result = [before, skipped, &it.result].iter().all(|expr| is_name(expr, &it.accu_var));
    (adds_item && keeps_result && it.iter_var2.is_none()).then_some(condition)
}

#[derive(Clone, Copy)]
pub enum Quantifier {
    All,
    Exists,
}

/// With the condition, if the loop is what `all` or `exists` expands to: its step is `result && condition`, or `||`.
pub fn quantifier(it: &ComprehensionExpr) -> Option<(Quantifier, &IdedExpr)> {
    [(Quantifier::All, LOGICAL_AND), (Quantifier::Exists, LOGICAL_OR)].into_iter().find_map(|(quantifier, operator)| {
        let [before, condition] = arguments_of(&it.loop_step, operator)? else { return None };
        [before, &it.result].iter().all(|expr| is_name(expr, &it.accu_var)).then_some((quantifier, condition))
    })
}

/// What `size` is asked of, as a function or as a method.
pub fn sized(expr: &IdedExpr) -> Option<&IdedExpr> {
    let Expr::Call(call) = &expr.expr else { return None };
    match (call.func_name.as_str(), call.target.as_deref(), &call.args[..]) {
        ("size", Some(operand), []) | ("size", None, [operand]) => Some(operand),
        _ => None,
    }
}
