//! A value that is the same for every subject.

use std::collections::BTreeMap;

use cel::common::types::{CelBool, CelInt, CelList, CelMap, CelString};
use cel::common::value::Val;

pub enum Constant {
    Bool(bool),
    Int(i64),
    Text(String),
    List(Vec<Constant>),
    Map(BTreeMap<String, Constant>),
    /// A value of any other type.
    Other,
}

impl Constant {
    pub fn of(value: &dyn Val) -> Self {
        if let Some(text) = value.downcast_ref::<CelString>() {
            Self::Text(text.inner().into())
        } else if let Some(truth) = value.downcast_ref::<CelBool>() {
            Self::Bool(*truth.inner())
        } else if let Some(number) = value.downcast_ref::<CelInt>() {
            Self::Int(*number.inner())
        } else if let Some(list) = value.downcast_ref::<CelList>() {
            Self::List(list.iter().map(|item| Self::of(&**item)).collect())
        } else {
            value.downcast_ref::<CelMap>().and_then(Self::of_map).unwrap_or(Self::Other)
        }
    }

    /// `None` unless every key is text.
    fn of_map(map: &CelMap) -> Option<Self> {
        let mut entries = BTreeMap::new();
        for (key, value) in map.iter() {
            entries.insert(key.inner().downcast_ref::<CelString>()?.inner().into(), Self::of(&**value));
        }
        Some(Self::Map(entries))
    }
}
