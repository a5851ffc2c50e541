//! Walking an object's JSON by the schema.

use serde_json::Value;

use super::field_set::put_field_set;
use super::schema::{Field, Kind, SCHEMA, Shape};
use super::time::{GO_ZERO_TIME, unix_seconds};
use super::wire::{put_bytes, put_int, put_nested};

/// Encodes a bare `core/v1` Pod, without the `k8s\0` envelope.
pub fn encode_pod(json: &Value) -> Vec<u8> {
    encode(SCHEMA.pod, json)
}

/// Encodes a bare `core/v1` Node, without the `k8s\0` envelope.
pub fn encode_node(json: &Value) -> Vec<u8> {
    encode(SCHEMA.node, json)
}

/// Wraps the results of [`encode_node`] in a NodeList.
pub fn encode_node_list<'a>(nodes: impl Iterator<Item = &'a [u8]>) -> Vec<u8> {
    let mut out = Vec::new();
    // ListMeta's selfLink, resourceVersion and continue are not pointers.
    put_nested(&mut out, 1, |out| {
        for number in 1..=3 {
            put_bytes(out, number, b"");
        }
    });
    for node in nodes {
        put_bytes(&mut out, 2, node);
    }
    out
}

impl Kind {
    fn accepts(self, json: &Value) -> bool {
        match self {
            Self::String => json.is_string(),
            Self::Bool => json.is_boolean(),
            Self::Int32 => int32(json).is_some(),
            Self::Int64 => json.is_i64(),
            Self::Quantity => json.is_string() || json.is_number(),
            Self::Time => unix_seconds(json).is_some(),
            Self::IntOrString => json.is_string() || int32(json).is_some(),
            Self::FieldsV1 | Self::Message(_) => json.is_object(),
        }
    }
}

fn encode(message: usize, json: &Value) -> Vec<u8> {
    let mut out = Vec::new();
    put_message(&mut out, message, json);
    out
}

fn put_message(out: &mut Vec<u8>, message: usize, object: &Value) {
    for field in &SCHEMA.messages[message] {
        let Field { number, kind, .. } = *field;
        let json = field.name.map_or(object, |name| &object[name]);
        match (field.shape, json) {
            (Shape::Always | Shape::OmitEmpty, _) => put_value(out, number, kind, json),
            (Shape::Optional, _) if kind.accepts(json) => put_value(out, number, kind, json),
            (Shape::Repeated, Value::Array(items)) => {
                for item in items.iter().filter(|item| kind.accepts(item)) {
                    put_value(out, number, kind, item);
                }
            }
            (Shape::Map, Value::Object(map)) => {
                // Any crate in the build can turn on serde_json's `preserve_order`.
                let mut entries: Vec<_> = map.iter().filter(|(_, v)| kind.accepts(v)).collect();
                entries.sort_unstable_by_key(|&(key, _)| key);
                for (key, value) in entries {
                    put_nested(out, number, |out| {
                        put_bytes(out, 1, key.as_bytes());
                        put_value(out, 2, kind, value);
                    });
                }
            }
            _ => {}
        }
    }
}

/// Writes Go's zero value if `json` is not of this kind.
fn put_value(out: &mut Vec<u8>, number: u32, kind: Kind, json: &Value) {
    let text = json.as_str().unwrap_or_default().as_bytes();
    match kind {
        Kind::String => put_bytes(out, number, text),
        Kind::Bool => put_int(out, number, json.as_bool().unwrap_or(false).into()),
        Kind::Int32 => put_int(out, number, int32(json).unwrap_or(0).into()),
        Kind::Int64 => put_int(out, number, json.as_i64().unwrap_or(0)),
        // Not made canonical: the server has done that, and a guest parses either spelling.
        Kind::Quantity => put_nested(out, number, |out| match json {
            Value::String(_) => put_bytes(out, 1, text),
            Value::Number(bare) => put_bytes(out, 1, bare.to_string().as_bytes()),
            _ => put_bytes(out, 1, b"0"),
        }),
        Kind::Time => put_nested(out, number, |out| {
            if let Some(seconds) = unix_seconds(json).filter(|&s| s != GO_ZERO_TIME) {
                put_int(out, 1, seconds);
                // Kubernetes drops the nanoseconds but still emits their field.
                put_int(out, 2, 0);
            }
        }),
        Kind::IntOrString => put_nested(out, number, |out| {
            put_int(out, 1, json.is_string().into());
            put_int(out, 2, int32(json).unwrap_or(0).into());
            put_bytes(out, 3, text);
        }),
        Kind::FieldsV1 => put_nested(out, number, |out| {
            put_nested(out, 1, |out| put_field_set(out, json));
        }),
        Kind::Message(message) => put_nested(out, number, |out| put_message(out, message, json)),
    }
}

fn int32(json: &Value) -> Option<i32> {
    json.as_i64()?.try_into().ok()
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn field(kind: Kind, json: Value) -> Vec<u8> {
        let mut out = Vec::new();
        put_value(&mut out, 1, kind, &json);
        out
    }

    fn contains(bytes: &[u8], part: &[u8]) -> bool {
        bytes.windows(part.len()).any(|window| window == part)
    }

    #[test]
    fn absent_structs_are_emitted_with_their_zero_fields() {
        let metadata = b"\x0a\x10\x0a\0\x12\0\x1a\0\x22\0\x2a\0\x32\0\x38\0\x42\0";
        let spec = b"\x12\x08\x0a\0\x12\0\x1a\0\x20\0";
        assert!(encode_node(&json!({})).starts_with(&[&metadata[..], spec].concat()));
    }

    #[test]
    fn wrong_types_and_unknown_keys_count_as_absent() {
        let pod = json!({
            "metadata": {"name": 1, "labels": {"a": []}, "deletionTimestamp": "soon"},
            "spec": {"containers": [null, "c"], "priority": 1_i64 << 31, "affinity": 1, "new": 1},
            "status": [],
        });
        assert_eq!(encode_pod(&pod), encode_pod(&json!({})));
        assert_eq!(encode_pod(&json!("pod")), encode_pod(&json!({})));
    }

    #[test]
    fn inlined_structs_read_their_parents_keys() {
        let pod = json!({"spec": {"volumes": [{"name": "v", "secret": {"secretName": "s"}}]}});
        let volume = b"\x0a\x01v\x12\x05\x32\x03\x0a\x01s";
        assert!(contains(&encode_pod(&pod), volume));
    }

    #[test]
    fn maps_are_sorted_and_repeated_scalars_are_unpacked() {
        let pod = encode_pod(&json!({"spec": {
            "nodeSelector": {"b": "", "a": "1"},
            "securityContext": {"supplementalGroups": [1, 2]},
        }}));
        let selector = b"\x3a\x06\x0a\x01a\x12\x011\x3a\x05\x0a\x01b\x12\0";
        assert!(contains(&pod, selector));
        assert!(contains(&pod, b"\x72\x04\x20\x01\x20\x02"));
    }

    #[test]
    fn quantities_and_ports_take_strings_or_numbers() {
        assert_eq!(field(Kind::Quantity, json!("2")), b"\x0a\x03\x0a\x012");
        assert_eq!(field(Kind::Quantity, json!(0.5)), b"\x0a\x05\x0a\x030.5");
        assert_eq!(field(Kind::Quantity, Value::Null), b"\x0a\x03\x0a\x010");
        let port = |json| field(Kind::IntOrString, json);
        assert_eq!(port(json!(80)), b"\x0a\x06\x08\0\x10\x50\x1a\0");
        assert_eq!(port(json!("p")), b"\x0a\x07\x08\x01\x10\0\x1a\x01p");
    }

    #[test]
    fn times_are_whole_seconds() {
        let time = |text: &str| field(Kind::Time, json!(text));
        assert_eq!(time("1970-01-01T00:00:05.9Z"), b"\x0a\x04\x08\x05\x10\0");
        assert_eq!(time("1970-01-01T01:00:05+01:00"), b"\x0a\x04\x08\x05\x10\0");
        assert_eq!(time("0001-01-01T00:00:00Z"), b"\x0a\0");
        let last = unix_seconds(&json!("9999-12-31T23:59:59Z"));
        assert_eq!(last, Some(253_402_300_799));
    }

    #[test]
    fn managed_fields_keep_the_servers_order() {
        let raw = r#"{".":{},"f:a":{},"k:{\"port\":80}":{},"k:{\"port\":443}":{"f:b":{}}}"#;
        let encoded = field(Kind::FieldsV1, serde_json::from_str(raw).unwrap());
        assert_eq!(&encoded[4..], raw.as_bytes());
    }

    #[test]
    fn long_bodies_get_a_wider_length() {
        let encoded = field(Kind::Quantity, json!("1".repeat(200)));
        assert_eq!(&encoded[..7], b"\x0a\xcb\x01\x0a\xc8\x011");
        assert_eq!(encoded.len(), 206);
    }

    #[test]
    fn a_node_list_starts_with_empty_metadata() {
        let list = encode_node_list([&b"a"[..], b"bc"].into_iter());
        assert_eq!(list, b"\x0a\x06\x0a\0\x12\0\x1a\0\x12\x01a\x12\x02bc");
    }
}
