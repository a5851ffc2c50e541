//! Lists of resources, and arithmetic on them.

use std::collections::BTreeMap;
use std::fmt;

use serde::de::{self, DeserializeSeed, MapAccess, Visitor};
use serde::{Deserialize, Deserializer};

use berth_abi::Quantity;
use berth_abi::raw::detail::AmountData;

/// Amounts by resource name. None is negative.
#[derive(Clone, Default, PartialEq)]
pub struct ResourceList(BTreeMap<String, Quantity>);

impl ResourceList {
    pub fn get(&self, name: &str) -> Option<Quantity> {
        self.0.get(name).copied()
    }

    pub fn contains(&self, name: &str) -> bool {
        self.0.contains_key(name)
    }

    pub fn iter(&self) -> impl Iterator<Item = (&str, Quantity)> {
        self.0.iter().map(|(name, quantity)| (name.as_str(), *quantity))
    }

    pub fn set(&mut self, name: &str, quantity: Quantity) {
        match self.0.get_mut(name) {
            Some(held) => *held = quantity,
            None => {
                self.0.insert(name.into(), quantity);
            }
        }
    }

    pub fn set_if_missing(&mut self, name: &str, quantity: Quantity) {
        if !self.contains(name) {
            self.set(name, quantity);
        }
    }

    pub fn add(&mut self, name: &str, quantity: Quantity) {
        self.set(name, self.get(name).unwrap_or_default() + quantity);
    }

    pub fn add_all(&mut self, other: &Self) {
        for (name, quantity) in other.iter() {
            self.add(name, quantity);
        }
    }

    /// Makes the amount at least `quantity`.
    pub fn raise(&mut self, name: &str, quantity: Quantity) {
        self.set(name, self.get(name).unwrap_or_default().max(quantity));
    }

    pub fn raise_all(&mut self, other: &Self) {
        for (name, quantity) in other.iter() {
            self.raise(name, quantity);
        }
    }

    /// Millicores for `cpu`, otherwise whole units; 0 if it is missing.
    pub fn amount(&self, name: &str) -> i64 {
        let quantity = self.get(name).unwrap_or_default();
        if name == "cpu" { quantity.millis() } else { quantity.units() }
    }

    pub fn amounts(&self) -> Vec<AmountData> {
        self.amounts_of(|_| true)
    }

    pub fn standard_amounts(&self) -> [i64; 3] {
        ["cpu", "memory", "ephemeral-storage"].map(|name| self.amount(name))
    }

    /// The resources that kube-scheduler counts beside the standard ones.
    pub fn scalar_amounts(&self) -> Vec<AmountData> {
        self.amounts_of(|name| {
            name.contains('/') || name.starts_with("hugepages-") || name.starts_with("attachable-volumes-")
        })
    }

    fn amounts_of(&self, is_wanted: impl Fn(&str) -> bool) -> Vec<AmountData> {
        let names = self.0.keys().filter(|name| is_wanted(name));
        names.map(|name| AmountData { name: name.clone(), value: self.amount(name) }).collect()
    }
}

/// The `resources` of a container or a pod.
#[derive(Clone, Deserialize, Default)]
#[serde(default)]
pub struct Requirements {
    pub requests: ResourceList,
    pub limits: ResourceList,
}

impl Requirements {
    /// The API server's default: a limit alone is also the request, if the resource can be requested.
    pub fn default_requests(&mut self) {
        for (name, limit) in self.limits.iter() {
            if !matches!(name, "pids" | "swap") {
                self.requests.set_if_missing(name, limit);
            }
        }
    }
}

impl<'de> Deserialize<'de> for ResourceList {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        deserializer.deserialize_any(ListReader(QuantityReader::Strict))
    }
}

/// Reads a list in a pod's status.
pub fn reported_list<'de, D: Deserializer<'de>>(deserializer: D) -> Result<ResourceList, D::Error> {
    deserializer.deserialize_any(ListReader(QuantityReader::NegativeAsZero))
}

/// Reads one quantity in a pod's status.
pub fn reported_quantity<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Quantity, D::Error> {
    QuantityReader::NegativeAsZero.deserialize(deserializer)
}

struct ListReader(QuantityReader);

impl<'de> Visitor<'de> for ListReader {
    type Value = ResourceList;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("a map")
    }

    fn visit_unit<E>(self) -> Result<ResourceList, E> {
        Ok(ResourceList::default())
    }

    fn visit_map<A: MapAccess<'de>>(self, mut map: A) -> Result<ResourceList, A::Error> {
        let mut list = BTreeMap::new();
        while let Some(name) = map.next_key()? {
            list.insert(name, map.next_value_seed(self.0)?);
        }
        Ok(ResourceList(list))
    }
}

#[derive(Clone, Copy)]
enum QuantityReader {
    /// Refuses a negative quantity, as the API server does in a spec.
    Strict,
    /// The API server accepts a negative quantity in a pod's status.
    NegativeAsZero,
}

impl<'de> DeserializeSeed<'de> for QuantityReader {
    type Value = Quantity;

    fn deserialize<D: Deserializer<'de>>(self, deserializer: D) -> Result<Quantity, D::Error> {
        deserializer.deserialize_any(self)
    }
}

impl Visitor<'_> for QuantityReader {
    type Value = Quantity;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("a quantity")
    }

    fn visit_str<E: de::Error>(self, text: &str) -> Result<Quantity, E> {
        let quantity: Quantity = text.parse().map_err(E::custom)?;
        match self {
            _ if quantity >= Quantity::default() => Ok(quantity),
            Self::Strict => Err(E::custom("it is negative")),
            Self::NegativeAsZero => Ok(Quantity::default()),
        }
    }

    fn visit_u64<E: de::Error>(self, number: u64) -> Result<Quantity, E> {
        self.visit_str(&number.to_string())
    }

    fn visit_i64<E: de::Error>(self, number: i64) -> Result<Quantity, E> {
        self.visit_str(&number.to_string())
    }

    fn visit_f64<E: de::Error>(self, number: f64) -> Result<Quantity, E> {
        self.visit_str(&format!("{number:e}"))
    }
}
