//! A device as a selector sees it.

use std::collections::BTreeMap;
use std::sync::Arc;

use berth_abi::Quantity;
use berth_cel::{Budget, Expression, Path, Value};

use crate::api::{Attribute, Device, Scalar, qualify};

pub type Verdict = Result<bool, Arc<str>>;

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
#[derive(Clone, PartialEq, Eq, Hash)]
pub struct Facts {
    driver: String,
    is_shareable: bool,
    attributes: Vec<(String, Attribute)>,
    capacity: Vec<(String, Quantity)>,
}

impl Facts {
    pub fn new(subject: Subject, reads: &[Path]) -> Self {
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

    pub fn judge(&self, expression: &Expression, budget: &mut Budget) -> Verdict {
        expression.holds(vec![("device", self.to_value()?)], budget).map_err(|error| error.to_string().into())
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
