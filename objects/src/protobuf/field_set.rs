//! The `fieldsV1` of a managed fields entry.

use serde_json::{Map, Value};

/// Writes a managed field set as JSON, restoring the key order that parsing it lost.
pub(super) fn put_field_set(out: &mut Vec<u8>, json: &Value) {
    let mut entries: Vec<_> = json.as_object().into_iter().flatten().collect();
    entries.sort_by_cached_key(|&(key, _)| PathElement::parse(key));
    out.push(b'{');
    for (i, (key, children)) in entries.into_iter().enumerate() {
        if i > 0 {
            out.push(b',');
        }
        serde_json::to_writer(&mut *out, key).expect("a Vec takes any string");
        out.push(b':');
        put_field_set(out, children);
    }
    out.push(b'}');
}

/// A key of a managed field set. The derived order is the server's, which is not alphabetical:
/// port 80 comes before port 443.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
enum PathElement<'a> {
    Itself,
    Field(&'a str),
    Key(Vec<(String, Scalar)>),
    Value(Scalar),
    Other(&'a str),
}

#[derive(PartialEq, Eq, PartialOrd, Ord)]
enum Scalar {
    Int(i64),
    String(String),
    Other,
}

impl<'a> PathElement<'a> {
    fn parse(key: &'a str) -> Self {
        let scalar = |json| match json {
            Value::String(text) => Scalar::String(text),
            other => other.as_i64().map_or(Scalar::Other, Scalar::Int),
        };
        let element = match key.split_once(':') {
            None if key == "." => Some(Self::Itself),
            Some(("f", name)) => Some(Self::Field(name)),
            Some(("k", json)) => serde_json::from_str(json)
                .ok()
                .map(|map: Map<_, _>| map.into_iter().map(|(k, v)| (k, scalar(v))).collect())
                .map(Self::Key),
            Some(("v", json)) => serde_json::from_str(json).ok().map(scalar).map(Self::Value),
            _ => None,
        };
        element.unwrap_or(Self::Other(key))
    }
}
