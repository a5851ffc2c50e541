//! Taking out of an expression the parts that do not depend on some variables, to evaluate them only once.

use cel::common::ast::{Expr, IdedExpr};

use crate::tree::children;

pub struct Hoisted {
    /// Each part, after the variable that stands for it in `rest`.
    pub parts: Vec<(String, IdedExpr)>,
    pub rest: IdedExpr,
}

impl Hoisted {
    pub fn new(mut expr: IdedExpr, varying: &[&str]) -> Self {
        let mut parts = Vec::new();
        hoist(&mut expr, &mut varying.iter().map(|name| name.to_string()).collect(), &mut parts);
        Self { parts, rest: expr }
    }
}

fn mentions(expr: &mut IdedExpr, names: &[String]) -> bool {
    match &expr.expr {
        Expr::Ident(name) => names.contains(name),
        _ => children(expr).into_iter().any(|child| mentions(child, names)),
    }
}

fn hoist(expr: &mut IdedExpr, varying: &mut Vec<String>, parts: &mut Vec<(String, IdedExpr)>) {
    if matches!(expr.expr, Expr::Call(_) | Expr::Comprehension(_)) && !mentions(expr, varying) {
        // No source text can name it.
        let name = format!("@part{}", parts.len());
        let stand_in = IdedExpr { id: expr.id, expr: Expr::Ident(name.clone()) };
        parts.push((name, std::mem::replace(expr, stand_in)));
        return;
    }
    let outer = varying.len();
    if let Expr::Comprehension(it) = &expr.expr {
        varying.extend([&it.accu_var, &it.iter_var].into_iter().chain(&it.iter_var2).cloned());
    }
    for child in children(expr) {
        hoist(child, varying, parts);
    }
    varying.truncate(outer);
}
