//! From what a status says, and what it should say, to a merge patch.

use berth_abi::Value;
use serde_json::{Map, Value as Json};

pub(super) fn to_json(value: Value) -> Json {
    let scalar = value.as_str().map(Json::from).or(value.as_bool().map(Json::from));
    match scalar.or(value.as_i64().map(Json::from)).or(value.as_f64().map(Json::from)) {
        Some(scalar) => scalar,
        None if value.is_null() => Json::Null,
        None if value.is_list() => value.items().map(to_json).collect(),
        None => value.fields().map(|(key, field)| (key, to_json(field))).collect(),
    }
}

/// The patch that replaces the `desired` fields, and leaves the others. It is empty if they are as desired.
pub(super) fn between(observed: &Json, desired: Map<String, Json>) -> Map<String, Json> {
    let mut patch = Map::new();
    for (key, wanted) in desired {
        let old = &observed[&key];
        match (old, wanted) {
            (_, wanted) if wanted == *old => {}
            (Json::Object(old_fields), Json::Object(mut fields)) => {
                for gone in old_fields.keys() {
                    fields.entry(gone).or_insert(Json::Null);
                }
                patch.insert(key, between(old, fields).into());
            }
            (_, wanted) => drop(patch.insert(key, wanted)),
        }
    }
    patch
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn only_what_differs_is_patched_and_nested_leftovers_go() {
        let observed = json!({"state": "Open", "used": {"cpu": "1", "gpu": "2"}, "message": "old", "theirs": 1});
        let desired = json!({"state": "Open", "used": {"cpu": "3"}, "message": null, "place": null, "new": [1]});
        let patch = between(&observed, desired.as_object().unwrap().clone());
        assert_eq!(Json::from(patch), json!({"used": {"cpu": "3", "gpu": null}, "message": null, "new": [1]}));
        assert!(between(&observed, observed.as_object().unwrap().clone()).is_empty());
    }
}
