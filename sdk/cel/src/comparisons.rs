//! Comparisons that can never hold. Kubernetes' type checker refuses them, and as they run they are just false.

use cel::common::ast::operators::{EQUALS, INDEX, NOT_EQUALS, OPT_INDEX, OPT_SELECT};
use cel::common::ast::{Expr, IdedExpr, LiteralValue};

use crate::reads::literal_text;
use crate::tree::children;

/// The name of a field's type, by its path from a variable. `None` if that is not known.
pub type FieldTypes = fn(&[&str]) -> Option<&'static str>;

pub struct Mismatch {
    pub expr_id: u64,
    pub message: String,
}

fn path_of(expr: &IdedExpr) -> Option<Vec<&str>> {
    let (parent, key) = match &expr.expr {
        Expr::Ident(name) => return Some(vec![name]),
        Expr::Select(select) if !select.test => (&*select.operand, select.field.as_str()),
        Expr::Call(call) if call.func_name == INDEX => (call.args.first()?, literal_text(call.args.get(1)?)?),
        _ => return None,
    };
    let mut path = path_of(parent)?;
    path.push(key);
    Some(path)
}

fn type_of(expr: &IdedExpr, field_types: FieldTypes) -> Option<&'static str> {
    match &expr.expr {
        Expr::Literal(LiteralValue::String(_)) => Some("string"),
        Expr::Literal(LiteralValue::Boolean(_)) => Some("bool"),
        Expr::Literal(LiteralValue::Int(_) | LiteralValue::UInt(_) | LiteralValue::Double(_)) => Some("number"),
        Expr::Call(call) if [OPT_INDEX, OPT_SELECT].contains(&call.func_name.as_str()) => Some("optional"),
        _ => field_types(&path_of(expr)?),
    }
}

fn mismatch_in(expr: &IdedExpr, field_types: FieldTypes) -> Option<Mismatch> {
    let Expr::Call(call) = &expr.expr else { return None };
    let ([left, right], EQUALS | NOT_EQUALS) = (&call.args[..], call.func_name.as_str()) else { return None };
    let types = [type_of(left, field_types)?, type_of(right, field_types)?];
    let hint = if types.contains(&"optional") { "; take the optional's value with orValue" } else { "" };
    let message = format!("cannot compare {} with {}{hint}", types[0], types[1]);
    (types[0] != types[1]).then_some(Mismatch { expr_id: expr.id, message })
}

pub fn check(expr: &mut IdedExpr, variables: &[&str], field_types: FieldTypes) -> Result<(), Mismatch> {
    if let Expr::Comprehension(it) = &expr.expr {
        let mut names = [&it.iter_var, &it.accu_var].into_iter().chain(&it.iter_var2);
        if names.any(|name| variables.contains(&name.as_str())) {
            return Ok(());
        }
    }
    if let Some(mismatch) = mismatch_in(expr, field_types) {
        return Err(mismatch);
    }
    children(expr).into_iter().try_for_each(|child| check(child, variables, field_types))
}
