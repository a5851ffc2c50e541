//! CEL selectors. Each is compiled once, and evaluated once for all devices that look alike to it.

use std::cell::{Cell, RefCell};
use std::collections::BTreeMap;
use std::rc::Rc;

use berth_abi::Quantity;
use berth_cel::{Budget, Expression, Path, Value};
use rustc_hash::FxHashMap;

use crate::api::{Attribute, Device, Scalar, qualify};

const MAX_SELECTORS: usize = 512;
const MAX_RESULTS: usize = 1 << 16;
/// A selector has one budget for all devices, and each evaluation adds this to it. A costly one that reads
/// a serial number would otherwise stall the scheduler for minutes.
const REFILL: u64 = 1000;

type Verdict = Result<bool, Rc<str>>;

/// A device, and the numbers by which a verdict on it is kept.
#[derive(Clone, Copy)]
pub struct Subject<'a> {
    pub driver: &'a str,
    pub device: &'a Device,
    pub index: u32,
    /// Changes whenever an index may have passed to another device.
    pub numbering: u64,
}

/// All of a device that one selector can read.
#[derive(PartialEq, Eq, Hash)]
struct Facts {
    driver: String,
    is_shareable: bool,
    attributes: Vec<(String, Attribute)>,
    capacity: Vec<(String, Quantity)>,
}

impl Facts {
    fn new(subject: Subject, reads: &[Path]) -> Self {
        let Subject { driver, device, .. } = subject;
        let is_read = |field: &str, name: &str| {
            let (domain, id) = qualify(name, driver);
            reads.iter().any(|path| path.iter().zip(["device", field, domain, id]).all(|(read, part)| read == part))
        };
        let attributes = device.attributes.iter().filter(|(name, _)| is_read("attributes", name));
        let capacity = device.capacity.iter().filter(|(name, _)| is_read("capacity", name));
        Self {
            driver: driver.into(),
            is_shareable: device.allow_multiple_allocations,
            attributes: attributes.map(|(name, value)| (name.clone(), value.clone())).collect(),
            capacity: capacity.map(|(name, capacity)| (name.clone(), capacity.value.0)).collect(),
        }
    }

    fn by_domain<'a>(&'a self, values: Vec<(&'a String, Value)>) -> Value {
        let mut domains = BTreeMap::<&str, Vec<_>>::new();
        for (name, value) in values {
            let (domain, id) = qualify(name, &self.driver);
            domains.entry(domain).or_default().push((id, value));
        }
        Value::map_of_maps(domains.into_iter().map(|(domain, values)| (domain, Value::map(values))))
    }

    fn to_value(&self) -> Result<Value, String> {
        let mut attributes = Vec::new();
        for (name, attribute) in &self.attributes {
            let value = attribute_value(attribute).ok_or_else(|| format!("attribute {name}: unsupported value"))?;
            attributes.push((name, value));
        }
        let capacity = self.capacity.iter().map(|(name, amount)| (name, Value::quantity(*amount))).collect();
        Ok(Value::map([
            ("driver", Value::text(&self.driver)),
            ("allowMultipleAllocations", Value::bool(self.is_shareable)),
            ("attributes", self.by_domain(attributes)),
            ("capacity", self.by_domain(capacity)),
        ]))
    }
}

fn scalar_value(scalar: &Scalar) -> Option<Value> {
    match scalar {
        Scalar::Bool(value) => Some(Value::bool(*value)),
        Scalar::Int(value) => Some(Value::int(*value)),
        Scalar::Text(value) => Some(Value::text(value)),
        Scalar::Version(value) => Value::version(value),
    }
}

fn attribute_value(attribute: &Attribute) -> Option<Value> {
    match attribute {
        Attribute::One(scalar) => scalar_value(scalar),
        Attribute::List(scalars) if scalars.is_empty() => None,
        Attribute::List(scalars) => Some(Value::list(scalars.iter().map(scalar_value).collect::<Option<Vec<_>>>()?)),
    }
}

pub struct Selector {
    expression: Expression,
    budget: Cell<Budget>,
    by_facts: RefCell<FxHashMap<Facts, Verdict>>,
    by_index: RefCell<Vec<Option<bool>>>,
    numbering: Cell<u64>,
}

impl Selector {
    fn compile(source: &str) -> Result<Self, String> {
        let expression = Expression::compile(source, &["device"]).map_err(|error| error.to_string())?;
        let fields = ["driver", "attributes", "capacity", "allowMultipleAllocations"];
        let mut read_fields = expression.reads().iter().filter_map(|path| path.get(1));
        if let Some(field) = read_fields.find(|field| !fields.contains(&field.as_str())) {
            return Err(format!("undefined field '{field}'"));
        }
        Ok(Self {
            expression,
            budget: Cell::new(Budget::FULL),
            by_facts: RefCell::default(),
            by_index: RefCell::default(),
            numbering: Cell::new(0),
        })
    }

    pub fn selects(&self, subject: Subject) -> Verdict {
        let mut by_index = self.by_index.borrow_mut();
        if self.numbering.replace(subject.numbering) != subject.numbering {
            by_index.clear();
        }
        let index = subject.index as usize;
        if by_index.len() <= index {
            by_index.resize(index + 1, None);
        }
        if let Some(is_selected) = by_index[index] {
            return Ok(is_selected);
        }
        let is_selected = self.selects_facts(Facts::new(subject, self.expression.reads()))?;
        by_index[index] = Some(is_selected);
        Ok(is_selected)
    }

    fn selects_facts(&self, facts: Facts) -> Verdict {
        let mut by_facts = self.by_facts.borrow_mut();
        if by_facts.len() >= MAX_RESULTS {
            by_facts.clear();
        }
        by_facts.entry(facts).or_insert_with_key(|facts| self.evaluate(facts)).clone()
    }

    fn evaluate(&self, facts: &Facts) -> Verdict {
        let mut budget = self.budget.get();
        if !budget.is_spent() {
            budget.refill(REFILL);
        }
        let verdict = self.expression.holds(vec![("device", facts.to_value()?)], &mut budget);
        self.budget.set(budget);
        verdict.map_err(|error| error.to_string().into())
    }
}

/// By their source. One that does not compile has the compiler's message.
#[derive(Default)]
pub struct Selectors(RefCell<FxHashMap<String, Result<Rc<Selector>, String>>>);

impl Selectors {
    /// The error begins with the position of the selector at fault.
    pub fn compile_all(&self, selectors: &[crate::api::Selector]) -> Result<Vec<Rc<Selector>>, String> {
        let mut compiled = Vec::with_capacity(selectors.len());
        for (position, selector) in selectors.iter().enumerate() {
            let source = selector.expression();
            let source = source.ok_or_else(|| format!("selector #{position}: CEL expression empty"))?;
            let outcome = self.compile(source);
            compiled.push(outcome.map_err(|error| format!("selector #{position}: CEL compile error: {error}"))?);
        }
        Ok(compiled)
    }

    fn compile(&self, source: &str) -> Result<Rc<Selector>, String> {
        let mut known = self.0.borrow_mut();
        if let Some(outcome) = known.get(source) {
            return outcome.clone();
        }
        if known.len() >= MAX_SELECTORS {
            known.clear();
        }
        let outcome = Selector::compile(source).map(Rc::new);
        known.insert(source.into(), outcome.clone());
        outcome
    }
}

/// Whether all of them compile and select the device.
pub fn all_select(selectors: &Result<Vec<Rc<Selector>>, String>, subject: Subject) -> bool {
    selectors.as_ref().is_ok_and(|all| all.iter().all(|selector| selector.selects(subject) == Ok(true)))
}
