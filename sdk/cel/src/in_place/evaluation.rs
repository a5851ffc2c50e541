//! Evaluating a term. Throughout, `None` means giving up.

use std::cmp::Ordering;

use super::constant::Constant;
use super::data::{Data, Item};
use super::term::{Loop, Operator, Term};
use crate::lists::Quantifier;

/// A list or a map, of the subject or not.
#[derive(Clone, Copy)]
pub enum Source<'a, D> {
    Subject(D),
    Constant(&'a Constant),
}

type Operand<'a, D> = Item<'a, Source<'a, D>>;

/// A variable, and those outside it.
struct Scope<'s, 'a, D> {
    value: Operand<'a, D>,
    outer: Option<&'s Scope<'s, 'a, D>>,
}

pub fn evaluate<'a, D: Data<'a>>(term: &'a Term, subject: D) -> Option<Operand<'a, D>> {
    Scope { value: Item::Map(Source::Subject(subject)), outer: None }.evaluate(term)
}

fn of_subject<'a, D>(item: Item<'a, D>) -> Operand<'a, D> {
    match item {
        Item::Bool(truth) => Item::Bool(truth),
        Item::Int(number) => Item::Int(number),
        Item::Text(text) => Item::Text(text),
        Item::List(list) => Item::List(Source::Subject(list)),
        Item::Map(map) => Item::Map(Source::Subject(map)),
        // No operation takes a null, so it stands for each value that is not known here.
        Item::Null | Item::Double(_) | Item::Numeral(_) => Item::Null,
    }
}

fn of_constant<D>(constant: &Constant) -> Operand<'_, D> {
    match constant {
        Constant::Bool(truth) => Item::Bool(*truth),
        Constant::Int(number) => Item::Int(*number),
        Constant::Text(text) => Item::Text(text),
        Constant::List(_) => Item::List(Source::Constant(constant)),
        Constant::Map(_) => Item::Map(Source::Constant(constant)),
        Constant::Other => Item::Null,
    }
}

impl<'a, D: Data<'a>> Source<'a, D> {
    fn get(self, key: &str) -> Option<Operand<'a, D>> {
        match self {
            Self::Subject(map) => map.get(key).map(of_subject),
            Self::Constant(Constant::Map(map)) => map.get(key).map(of_constant),
            Self::Constant(_) => None,
        }
    }
}

/// Whether `test` holds for some index and item of a list, or some key and value of a map.
fn any<'a, D: Data<'a>>(
    range: Operand<'a, D>,
    mut test: impl FnMut(Operand<'a, D>, Operand<'a, D>) -> Option<bool>,
) -> Option<bool> {
    let is_decisive = |outcome: &Option<bool>| *outcome != Some(false);
    let decisive = match range {
        Item::List(Source::Subject(list)) => {
            (0..).zip(list.items()).map(|(index, item)| test(Item::Int(index), of_subject(item))).find(is_decisive)
        }
        Item::List(Source::Constant(Constant::List(list))) => {
            (0..).zip(list).map(|(index, item)| test(Item::Int(index), of_constant(item))).find(is_decisive)
        }
        Item::Map(Source::Subject(map)) => {
            map.entries().map(|(key, value)| test(Item::Text(key), of_subject(value))).find(is_decisive)
        }
        Item::Map(Source::Constant(Constant::Map(map))) => {
            map.iter().map(|(key, value)| test(Item::Text(key), of_constant(value))).find(is_decisive)
        }
        _ => return None,
    };
    decisive.unwrap_or(Some(false))
}

fn are_equal<D>(left: Item<D>, right: Item<D>) -> Option<bool> {
    match (left, right) {
        (Item::Text(left), Item::Text(right)) => Some(left == right),
        (Item::Int(left), Item::Int(right)) => Some(left == right),
        (Item::Bool(left), Item::Bool(right)) => Some(left == right),
        _ => None,
    }
}

fn order_of<D>(left: Item<D>, right: Item<D>) -> Option<Ordering> {
    match (left, right) {
        (Item::Text(left), Item::Text(right)) => Some(left.cmp(right)),
        (Item::Int(left), Item::Int(right)) => Some(left.cmp(&right)),
        _ => None,
    }
}

fn apply<'a, D: Data<'a>>(operator: Operator, left: Operand<'a, D>, right: Operand<'a, D>) -> Option<Operand<'a, D>> {
    let truth = match (operator, left, right) {
        (Operator::Equals, ..) => are_equal(left, right)?,
        (Operator::NotEquals, ..) => !are_equal(left, right)?,
        (Operator::Order(holds), ..) => holds(order_of(left, right)?),
        (Operator::OfTexts(holds), Item::Text(text), Item::Text(part)) => holds(text, part),
        (Operator::In, Item::Text(key), Item::Map(map)) => map.get(key).is_some(),
        (Operator::In, _, Item::List(_)) => any(right, |_, item| are_equal(left, item))?,
        (Operator::Arithmetic(result), Item::Int(left), Item::Int(right)) => return result(left, right).map(Item::Int),
        (Operator::Index, Item::Map(map), Item::Text(key)) => return map.get(key),
        (Operator::Index, Item::List(Source::Subject(list)), Item::Int(index)) => {
            return list.items().nth(index.try_into().ok()?).map(of_subject);
        }
        _ => return None,
    };
    Some(Item::Bool(truth))
}

/// For how many of a range's items or entries `test` holds.
fn count<'a, D: Data<'a>>(
    range: Operand<'a, D>,
    mut test: impl FnMut(Operand<'a, D>, Operand<'a, D>) -> Option<bool>,
) -> Option<Operand<'a, D>> {
    let mut count = 0;
    any(range, |key, value| {
        count += i64::from(test(key, value)?);
        Some(false)
    })?;
    Some(Item::Int(count))
}

impl<'a, D: Data<'a>> Scope<'_, 'a, D> {
    fn with(&self, value: Operand<'a, D>) -> Scope<'_, 'a, D> {
        Scope { value, outer: Some(self) }
    }

    /// Most terms are constants and variables, which are not worth a call.
    #[inline(always)]
    fn evaluate(&self, term: &'a Term) -> Option<Operand<'a, D>> {
        match term {
            Term::Constant(constant) => Some(of_constant(constant)),
            Term::Variable(0) => Some(self.value),
            _ => self.evaluate_operation(term),
        }
    }

    fn evaluate_operation(&self, term: &'a Term) -> Option<Operand<'a, D>> {
        match term {
            Term::Variable(depth) => Some(std::iter::successors(Some(self), |scope| scope.outer).nth(*depth)?.value),
            Term::Field(map, key) => self.map(map)?.get(key),
            Term::Has(map, key) => Some(Item::Bool(self.map(map)?.get(key).is_some())),
            Term::Not(operand) => Some(Item::Bool(!self.holds(operand)?)),
            Term::Size(operand) => count(self.evaluate(operand)?, |_, _| Some(true)),
            Term::Binary(operator, operands) => self.binary(*operator, operands),
            Term::Conditional(operands) => {
                let [condition, one, other] = &**operands;
                self.evaluate(if self.holds(condition)? { one } else { other })
            }
            Term::Bind(operands) => {
                let [value, result] = &**operands;
                self.with(self.evaluate(value)?).evaluate(result)
            }
            Term::Quantified(quantifier, body) => self.quantified(*quantifier, body).map(Item::Bool),
            Term::Count(body) => {
                let range = self.evaluate(&body.range)?;
                count(range, |key, value| self.step(body, range, key, value))
            }
            Term::Constant(_) | Term::Unknown => None,
        }
    }

    fn holds(&self, term: &'a Term) -> Option<bool> {
        let Item::Bool(truth) = self.evaluate(term)? else { return None };
        Some(truth)
    }

    fn map(&self, term: &'a Term) -> Option<Source<'a, D>> {
        let Item::Map(map) = self.evaluate(term)? else { return None };
        Some(map)
    }

    fn binary(&self, operator: Operator, [left, right]: &'a [Term; 2]) -> Option<Operand<'a, D>> {
        match operator {
            Operator::And => Some(Item::Bool(self.holds(left)? && self.holds(right)?)),
            Operator::Or => Some(Item::Bool(self.holds(left)? || self.holds(right)?)),
            _ => apply(operator, self.evaluate(left)?, self.evaluate(right)?),
        }
    }

    /// Stopping early is right in any order, because in CEL a decisive item outweighs an error in another.
    fn quantified(&self, quantifier: Quantifier, body: &'a Loop) -> Option<bool> {
        let range = self.evaluate(&body.range)?;
        let decisive = matches!(quantifier, Quantifier::Exists);
        let is_decided = any(range, |key, value| Some(self.step(body, range, key, value)? == decisive))?;
        Some(is_decided == decisive)
    }

    /// A lone variable is a map's key, but a list's item.
    fn step(&self, body: &'a Loop, range: Operand<'a, D>, key: Operand<'a, D>, value: Operand<'a, D>) -> Option<bool> {
        match range {
            _ if body.has_two_variables => self.with(key).with(value).holds(&body.condition),
            Item::Map(_) => self.with(key).holds(&body.condition),
            _ => self.with(value).holds(&body.condition),
        }
    }
}
