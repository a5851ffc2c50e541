//! Checking the fields that an expression names against a schema.

use cel::common::ast::operators::{INDEX, OPT_INDEX, OPT_SELECT};
use cel::common::ast::{CallExpr, ComprehensionExpr, Expr, IdedExpr};

use crate::reads::{BIND_LOOP, Undeclared, literal_text};
use crate::tree::children;

/// What a schema says of a value.
pub trait Shape: Copy {
    /// `None` if it can have no such field.
    fn field(self, name: &str) -> Option<Self>;
    /// The shape of a list's items or a map's values.
    fn element(self) -> Option<Self>;
    fn is_list(self) -> bool;
}

/// The variables in scope, innermost last. Where a shape is `None`, any field is accepted.
pub struct Scope<S>(pub Vec<(String, Option<S>)>);

type Checked<S> = Result<Option<S>, Undeclared>;

fn field_of<S: Shape>(parent: Option<S>, name: &str, expr_id: u64) -> Checked<S> {
    parent.map(|parent| parent.field(name).ok_or_else(|| Undeclared { name: name.into(), expr_id })).transpose()
}

impl<S: Shape> Scope<S> {
    /// The expression's shape, if that can be told, or the first field in it that does not exist.
    pub fn check(&mut self, expr: &mut IdedExpr) -> Checked<S> {
        match &mut expr.expr {
            Expr::Ident(name) => Ok(self.0.iter().rfind(|(bound, _)| bound == name).and_then(|(_, shape)| *shape)),
            Expr::Select(select) => {
                let field = field_of(self.check(&mut select.operand)?, &select.field, expr.id)?;
                Ok(field.filter(|_| !select.test))
            }
            Expr::Call(call) => self.check_call(call, expr.id),
            Expr::Comprehension(comprehension) => self.check_loop(comprehension),
            _ => children(expr).into_iter().try_for_each(|child| self.check(child).map(drop)).map(|()| None),
        }
    }

    fn check_call(&mut self, call: &mut CallExpr, expr_id: u64) -> Checked<S> {
        let operands = call.target.as_deref_mut().into_iter().chain(&mut call.args);
        let shapes = operands.map(|operand| self.check(operand)).collect::<Result<Vec<_>, _>>()?;
        let first = shapes.first().copied().flatten();
        match (call.func_name.as_str(), call.args.last().and_then(literal_text)) {
            (INDEX | OPT_INDEX | OPT_SELECT, Some(key)) => field_of(first, key, expr_id),
            (INDEX | OPT_INDEX, None) => Ok(first.and_then(S::element)),
            ("orValue" | "value", _) => Ok(first),
            _ => Ok(None),
        }
    }

    fn check_loop(&mut self, it: &mut ComprehensionExpr) -> Checked<S> {
        let range = self.check(&mut it.iter_range)?;
        let initial = self.check(&mut it.accu_init)?;
        let element = range.and_then(S::element);
        let outer = self.0.len();
        self.0.push((it.accu_var.clone(), initial.filter(|_| it.iter_var == BIND_LOOP)));
        // The first variable is an index or a key, unless it is the only one of a loop over a list.
        let is_item = it.iter_var2.is_none() && range.is_some_and(S::is_list);
        self.0.push((it.iter_var.clone(), element.filter(|_| is_item)));
        self.0.extend(it.iter_var2.clone().map(|name| (name, element)));
        self.check(&mut it.loop_cond)?;
        self.check(&mut it.loop_step)?;
        let result = self.check(&mut it.result);
        self.0.truncate(outer);
        result
    }
}
