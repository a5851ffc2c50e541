//! Taking long literal lists and maps out of an expression. Kubernetes makes each once, and not in every step of a loop.

use cel::common::ast::{Expr, IdedExpr};

use crate::tree::children;

/// Shorter ones stay, among them those by which the evaluator knows a macro's loop.
const MIN_LITERALS: usize = 4;

pub struct Table {
    /// The variable that now stands for it, which no source text can name.
    pub name: String,
    pub literal: IdedExpr,
}

pub fn take_out(expr: &mut IdedExpr, tables: &mut Vec<Table>) {
    if count_literals(expr).is_some_and(|count| count >= MIN_LITERALS) {
        let name = format!("@table{}", tables.len());
        let literal = std::mem::replace(expr, IdedExpr { id: expr.id, expr: Expr::Ident(name.clone()) });
        tables.push(Table { name, literal });
        return;
    }
    for child in children(expr) {
        take_out(child, tables);
    }
}

/// `None` if the expression has anything but literals, lists and maps.
fn count_literals(expr: &mut IdedExpr) -> Option<usize> {
    match expr.expr {
        Expr::Literal(_) => Some(1),
        Expr::List(_) | Expr::Map(_) => children(expr).into_iter().map(count_literals).sum(),
        _ => None,
    }
}
