//! An expression with its names looked up, and its constants worked out.

use std::cmp::Ordering;

use cel::Context;
use cel::common::ast::{CallExpr, ComprehensionExpr, Expr, IdedExpr, operators};

use super::constant::Constant;
use crate::lists::{Quantifier, filter_condition, quantifier, sized};
use crate::reads::BIND_LOOP;

pub enum Term {
    Constant(Constant),
    /// It counts from the innermost variable. The subject is the outermost.
    Variable(usize),
    Field(Box<Term>, String),
    Has(Box<Term>, String),
    Not(Box<Term>),
    Size(Box<Term>),
    Binary(Operator, Box<[Term; 2]>),
    Conditional(Box<[Term; 3]>),
    /// `cel.bind`: a value, and then the term in which it is the innermost variable.
    Bind(Box<[Term; 2]>),
    Quantified(Quantifier, Box<Loop>),
    /// The size of what `filter` gives.
    Count(Box<Loop>),
    Unknown,
}

#[derive(Clone, Copy)]
pub enum Operator {
    And,
    Or,
    Equals,
    NotEquals,
    Order(fn(Ordering) -> bool),
    Arithmetic(fn(i64, i64) -> Option<i64>),
    OfTexts(fn(&str, &str) -> bool),
    In,
    Index,
}

pub struct Loop {
    pub range: Term,
    pub has_two_variables: bool,
    pub condition: Term,
}

impl Operator {
    fn of_function(name: &str) -> Option<Self> {
        Some(match name {
            operators::LOGICAL_AND => Self::And,
            operators::LOGICAL_OR => Self::Or,
            operators::EQUALS => Self::Equals,
            operators::NOT_EQUALS => Self::NotEquals,
            operators::LESS => Self::Order(Ordering::is_lt),
            operators::LESS_EQUALS => Self::Order(Ordering::is_le),
            operators::GREATER => Self::Order(Ordering::is_gt),
            operators::GREATER_EQUALS => Self::Order(Ordering::is_ge),
            operators::ADD => Self::Arithmetic(i64::checked_add),
            operators::SUBSTRACT => Self::Arithmetic(i64::checked_sub),
            operators::MULTIPLY => Self::Arithmetic(i64::checked_mul),
            operators::DIVIDE => Self::Arithmetic(i64::checked_div),
            operators::IN => Self::In,
            operators::INDEX => Self::Index,
            _ => return None,
        })
    }

    fn of_method(name: &str) -> Option<Self> {
        Some(Self::OfTexts(match name {
            "contains" => |text, part| text.contains(part),
            "endsWith" => |text, end| text.ends_with(end),
            "startsWith" => |text, start| text.starts_with(start),
            _ => return None,
        }))
    }
}

impl Term {
    /// `constants` has every variable but the subjects.
    pub fn new(expr: &IdedExpr, subject: &str, constants: &Context) -> Self {
        Translation { variables: vec![subject], constants }.term(expr)
    }
}

struct Translation<'a, 'v> {
    /// The innermost is last.
    variables: Vec<&'a str>,
    constants: &'a Context<'a, 'v>,
}

impl<'a> Translation<'a, '_> {
    /// Hoisting has put a name in the place of each call and loop that is constant.
    fn is_constant(&self, expr: &IdedExpr) -> bool {
        match &expr.expr {
            Expr::Literal(_) => true,
            Expr::Ident(name) => !self.variables.contains(&name.as_str()),
            Expr::Select(select) => self.is_constant(&select.operand),
            Expr::List(list) => list.elements.iter().all(|element| self.is_constant(element)),
            _ => false,
        }
    }

    fn term(&mut self, expr: &'a IdedExpr) -> Term {
        if self.is_constant(expr) {
            let value = cel::Value::resolve_val(expr, self.constants);
            return value.map_or(Term::Unknown, |value| Term::Constant(Constant::of(&*value)));
        }
        if let Some(operand) = sized(expr) {
            return self.size(operand);
        }
        match &expr.expr {
            Expr::Ident(name) => {
                self.variables.iter().rev().position(|it| it == name).map_or(Term::Unknown, Term::Variable)
            }
            Expr::Select(select) if select.test => Term::Has(self.term(&select.operand).into(), select.field.clone()),
            Expr::Select(select) => Term::Field(self.term(&select.operand).into(), select.field.clone()),
            Expr::Call(call) => self.call(call),
            Expr::Comprehension(comprehension) => self.comprehension(comprehension),
            _ => Term::Unknown,
        }
    }

    fn size(&mut self, operand: &'a IdedExpr) -> Term {
        if let Expr::Comprehension(filter) = &operand.expr
            && let Some(condition) = filter_condition(filter)
        {
            return Term::Count(self.loop_of(filter, condition));
        }
        Term::Size(self.term(operand).into())
    }

    fn call(&mut self, call: &'a CallExpr) -> Term {
        match (call.func_name.as_str(), call.target.as_deref(), &call.args[..]) {
            (operators::LOGICAL_NOT, None, [operand]) => Term::Not(self.term(operand).into()),
            // It checks only times and durations, which are not known here.
            (crate::rewrite::IN_RANGE, None, [difference]) => self.term(difference),
            (operators::CONDITIONAL, None, [condition, one, other]) => {
                Term::Conditional([condition, one, other].map(|operand| self.term(operand)).into())
            }
            (name, None, [left, right]) => self.binary(Operator::of_function(name), [left, right]),
            (name, Some(target), [argument]) => self.binary(Operator::of_method(name), [target, argument]),
            _ => Term::Unknown,
        }
    }

    fn binary(&mut self, operator: Option<Operator>, operands: [&'a IdedExpr; 2]) -> Term {
        let Some(operator) = operator else { return Term::Unknown };
        Term::Binary(operator, operands.map(|operand| self.term(operand)).into())
    }

    fn comprehension(&mut self, comprehension: &'a ComprehensionExpr) -> Term {
        if comprehension.iter_var == BIND_LOOP {
            let value = self.term(&comprehension.accu_init);
            let result = self.term_with([&comprehension.accu_var], &comprehension.result);
            return Term::Bind([value, result].into());
        }
        let Some((quantifier, condition)) = quantifier(comprehension) else { return Term::Unknown };
        Term::Quantified(quantifier, self.loop_of(comprehension, condition))
    }

    fn loop_of(&mut self, comprehension: &'a ComprehensionExpr, condition: &'a IdedExpr) -> Box<Loop> {
        let ComprehensionExpr { iter_range, iter_var, iter_var2, .. } = comprehension;
        let range = self.term(iter_range);
        let condition = self.term_with([iter_var].into_iter().chain(iter_var2), condition);
        Box::new(Loop { range, has_two_variables: iter_var2.is_some(), condition })
    }

    fn term_with(&mut self, variables: impl IntoIterator<Item = &'a String>, expr: &'a IdedExpr) -> Term {
        let outer = self.variables.len();
        self.variables.extend(variables.into_iter().map(String::as_str));
        let term = self.term(expr);
        self.variables.truncate(outer);
        term
    }
}
