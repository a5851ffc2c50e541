//! An expression that is evaluated for many values of some variables, its *subjects*.

use std::rc::Rc;

use cel::Context;
use cel::common::ast::IdedExpr;
use cel::common::types::{CelBool, CelDouble, CelInt, CelUInt};
use cel::common::value::Val;

use crate::expression::{Error, Parsed, contain, environment};
use crate::hoist::Hoisted;
use crate::in_place::{self, Data, Item, Term};
use crate::reads::{Path, Undeclared};
use crate::rewrite;
use crate::shape::{Scope, Shape};
use crate::value::Value;

/// Its work has no bound, so run it in a sandbox.
pub struct Formula {
    whole: IdedExpr,
    hoisted: Hoisted,
    reads: Vec<Path>,
    first_subject: String,
}

/// A label is easily taken for a number or a bool.
fn type_of_field(path: &[&str]) -> Option<&'static str> {
    matches!(path, [_, "metadata", "labels" | "annotations", _]).then_some("string")
}

impl Formula {
    /// It checks the syntax, and that each function, variable and field exists. Most types are checked as it runs.
    pub fn compile<S: Shape>(source: &str, variables: &[(&str, S)], subjects: &[&str]) -> Result<Self, Error> {
        contain(|| {
            let names = Vec::from_iter(variables.iter().map(|(name, _)| *name));
            let lists = Vec::from_iter(variables.iter().filter(|(_, shape)| shape.is_list()).map(|(name, _)| *name));
            let Parsed { mut expr, source_info, reads } = Parsed::new(source, &names, &lists, type_of_field)?;
            let mut scope = Scope(variables.iter().map(|(name, shape)| (name.to_string(), Some(*shape))).collect());
            scope.check(&mut expr).map_err(|Undeclared { name, expr_id }| {
                Error::at(expr_id, &source_info, &format!("undefined field '{name}'"))
            })?;
            rewrite::follow_kubernetes(&mut expr);
            let first_subject = subjects.first().copied().unwrap_or_default().into();
            Ok(Self { hoisted: Hoisted::new(expr.clone(), subjects), whole: expr, reads, first_subject })
        })
    }

    /// Nothing outside these parts of its variables can change its result.
    pub fn reads(&self) -> &[Path] {
        &self.reads
    }

    /// Takes every variable but the subjects, and works out all that depends on those alone.
    pub fn prepare(self: Rc<Self>, variables: Vec<(&str, Value)>) -> Prepared {
        let mut context = Context::with_env(environment());
        for (name, value) in variables {
            context.add_variable_as_val(name, value.into_val());
        }
        let has_parts = self.hoisted.parts.iter().all(|(name, part)| {
            let value = contain(|| {
                let value = cel::Value::resolve_val(part, &context).map_err(|it| Error::of_evaluation(&it))?;
                Ok(value.into_owned())
            });
            value.map(|value| context.add_variable_as_val(name, value)).is_ok()
        });
        let in_place = Term::new(&self.hoisted.rest, &self.first_subject, &context);
        Prepared { formula: self, context, has_parts, in_place }
    }
}

/// A formula that lacks only its subjects.
pub struct Prepared {
    formula: Rc<Formula>,
    context: Context<'static, 'static>,
    /// If a part failed, only the whole expression can tell whether that matters: `||` may absorb it.
    has_parts: bool,
    in_place: Term,
}

impl Prepared {
    /// As [`holds`](Self::holds), but many times faster, from the first subject alone. `None` if that cannot tell.
    pub fn holds_in_place<'a>(&'a self, subject: impl Data<'a>) -> Option<bool> {
        let Item::Bool(truth) = in_place::evaluate(&self.in_place, subject)? else { return None };
        Some(truth)
    }

    /// Likewise for [`number`](Self::number).
    pub fn number_in_place<'a>(&'a self, subject: impl Data<'a>) -> Option<f64> {
        let Item::Int(number) = in_place::evaluate(&self.in_place, subject)? else { return None };
        Some(number as f64)
    }

    pub fn holds(&self, subjects: Vec<(&str, Value)>) -> Result<bool, Error> {
        self.evaluate(subjects, "bool", |result| result.downcast_ref::<CelBool>().map(|truth| *truth.inner()))
    }

    /// The result, which may be an int, a uint or a double, but not NaN.
    pub fn number(&self, subjects: Vec<(&str, Value)>) -> Result<f64, Error> {
        let number = self.evaluate(subjects, "a number", |result| {
            let int = result.downcast_ref::<CelInt>().map(|it| *it.inner() as f64);
            let uint = result.downcast_ref::<CelUInt>().map(|it| *it.inner() as f64);
            int.or(uint).or(result.downcast_ref::<CelDouble>().map(|it| *it.inner()))
        })?;
        if number.is_nan() { Err(Error::of_type("a number", "NaN")) } else { Ok(number) }
    }

    fn evaluate<T>(
        &self,
        subjects: Vec<(&str, Value)>,
        wanted: &str,
        read: fn(&dyn Val) -> Option<T>,
    ) -> Result<T, Error> {
        let expr = if self.has_parts { &self.formula.hoisted.rest } else { &self.formula.whole };
        let mut context = self.context.new_inner_scope();
        for (name, value) in subjects {
            context.add_variable_as_val(name, value.into_val());
        }
        contain(|| {
            let result = cel::Value::resolve_val(expr, &context).map_err(|it| Error::of_evaluation(&it))?;
            read(&*result).ok_or_else(|| Error::of_type(wanted, result.get_type().name()))
        })
    }
}
