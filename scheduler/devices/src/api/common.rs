//! What several kinds have in common.

use std::collections::BTreeMap;

use berth_abi::Quantity;
use serde::de::{DeserializeOwned, Error};
use serde::{Deserialize, Deserializer, Serialize, Serializer};
use serde_json::Value;
use serde_json::value::RawValue;

/// Whether the kind is Kubernetes' own PodGroup, in any version.
pub fn is_pod_group(api_version: &str, kind: &str) -> bool {
    kind == "PodGroup" && api_version.starts_with("scheduling.k8s.io/")
}

/// Go writes some empty lists as `null`.
pub fn nullable<'de, D: Deserializer<'de>, T: Deserialize<'de> + Default>(deserializer: D) -> Result<T, D::Error> {
    Option::deserialize(deserializer).map(Option::unwrap_or_default)
}

/// A JSON object whose values are kept as text. Any value can be read that way, and is written back unchanged.
#[derive(Clone, Debug, Default, Deserialize, Serialize)]
#[serde(transparent)]
pub struct RawObject(BTreeMap<String, Box<RawValue>>);

impl RawObject {
    /// Removes a field, and parses it. A field that is missing or null gives the default.
    pub fn take<T: DeserializeOwned + Default>(&mut self, key: &str) -> serde_json::Result<T> {
        let Some(value) = self.0.remove(key) else { return Ok(T::default()) };
        nullable(&*value)
    }

    pub fn set(&mut self, key: &str, value: &impl Serialize) -> serde_json::Result<()> {
        self.0.insert(key.into(), serde_json::value::to_raw_value(value)?);
        Ok(())
    }

    pub fn remove(&mut self, key: &str) {
        self.0.remove(key);
    }

    fn texts(&self) -> impl Iterator<Item = (&String, &str)> {
        self.0.iter().map(|(key, value)| (key, value.get()))
    }
}

impl PartialEq for RawObject {
    fn eq(&self, other: &Self) -> bool {
        self.texts().eq(other.texts())
    }
}

/// The domain of an attribute or capacity, and its name there. By default the domain is the driver.
pub fn qualify<'a>(name: &'a str, driver: &'a str) -> (&'a str, &'a str) {
    name.split_once('/').unwrap_or((driver, name))
}

/// A quantity in a manifest.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub struct Amount(pub Quantity);

impl<'de> Deserialize<'de> for Amount {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let text = match Value::deserialize(deserializer)? {
            Value::String(text) => text,
            other => other.to_string(),
        };
        text.parse().map(Self).map_err(D::Error::custom)
    }
}

impl Serialize for Amount {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_str(&self.0)
    }
}
