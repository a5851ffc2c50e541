//! The values of variables.

use std::collections::HashMap;

use berth_abi::Quantity;
use cel::ExecutionError;
use cel::common::traits::{Container, Indexer, Iterable, Sizer};
use cel::common::types::{
    CelBool, CelDouble, CelInt, CelList, CelMap, CelMapKey, CelNull, CelString, CelTimestamp, Type,
};
use cel::common::value::{CowVal, Val};

use crate::library::{CelQuantity, CelSemver};

pub struct Value(Box<dyn Val>);

fn cel_map<'k>(entries: impl IntoIterator<Item = (&'k str, Value)>) -> CelMap<'static> {
    let entries = entries.into_iter().map(|(key, value)| (CelMapKey::from(key.to_owned()), value.0));
    CelMap::from(entries.collect::<HashMap<_, _>>())
}

impl Value {
    pub fn bool(value: bool) -> Self {
        Self(Box::new(CelBool::from(value)))
    }

    pub fn int(value: i64) -> Self {
        Self(Box::new(CelInt::from(value)))
    }

    pub fn double(value: f64) -> Self {
        Self(Box::new(CelDouble::from(value)))
    }

    pub fn null() -> Self {
        Self(Box::new(CelNull))
    }

    /// So many seconds after the Unix epoch.
    pub fn timestamp(seconds: i64) -> Self {
        let time = chrono::DateTime::from_timestamp(seconds, 0).unwrap_or_default();
        Self(Box::new(CelTimestamp::from(time.fixed_offset())))
    }

    pub fn text(value: &str) -> Self {
        Self(Box::new(CelString::from(value.to_owned())))
    }

    pub fn quantity(value: Quantity) -> Self {
        Self(Box::new(CelQuantity::from(value)))
    }

    /// `None` unless it is a semantic version.
    pub fn version(text: &str) -> Option<Self> {
        Some(Self(Box::new(CelSemver(text.parse().ok()?))))
    }

    pub fn list(items: impl IntoIterator<Item = Self>) -> Self {
        Self(Box::new(CelList::from(Vec::from_iter(items.into_iter().map(Self::into_val)))))
    }

    pub fn map<'k>(entries: impl IntoIterator<Item = (&'k str, Self)>) -> Self {
        Self(Box::new(cel_map(entries)))
    }

    /// A map in which looking up any other key gives an empty map.
    pub fn map_of_maps<'k>(entries: impl IntoIterator<Item = (&'k str, Self)>) -> Self {
        Self(Box::new(MapOfMaps(cel_map(entries))))
    }

    pub(crate) fn into_val(self) -> Box<dyn Val> {
        self.0
    }
}

#[derive(Clone, Debug)]
struct MapOfMaps(CelMap<'static>);

impl Val for MapOfMaps {
    fn get_type(&self) -> &Type {
        Self::cel_type()
    }

    fn cel_type() -> &'static Type {
        CelMap::cel_type()
    }

    fn as_container(&self) -> Option<&dyn Container> {
        Some(&self.0)
    }

    fn as_indexer<'b, 'v>(&'b self) -> Option<&'b (dyn Indexer + 'v)> {
        Some(self)
    }

    fn into_indexer<'v>(self: Box<Self>) -> Option<Box<dyn Indexer + 'v>> {
        Some(self)
    }

    fn as_iterable<'b, 'v>(&'b self) -> Option<&'b (dyn Iterable + 'v)> {
        Some(&self.0)
    }

    fn as_sizer(&self) -> Option<&dyn Sizer> {
        Some(&self.0)
    }

    fn equals(&self, other: &dyn Val) -> bool {
        self.0.equals(other)
    }

    fn clone_as_boxed<'v>(&self) -> Box<dyn Val + 'v> {
        Box::new(self.clone())
    }
}

impl Indexer for MapOfMaps {
    fn get<'b, 'v>(&'b self, key: &dyn Val) -> Result<CowVal<'b, 'v>, ExecutionError>
    where
        Self: 'v,
    {
        if self.0.contains(key)? { Indexer::get(&self.0, key) } else { Ok(CowVal::owned(cel_map([]))) }
    }

    fn steal<'v>(self: Box<Self>, key: &dyn Val) -> Result<Box<dyn Val + 'v>, ExecutionError>
    where
        Self: 'v,
    {
        Ok(Indexer::get(&*self, key)?.into_owned())
    }
}
