//! Our protobuf against a real API server's.

use berth_objects::protobuf::{decode_node, decode_pod, encode_node, encode_pod};
use berth_tests::{Api, ControlPlane, Value, json, repository};

fn varint(bytes: &mut &[u8]) -> usize {
    let (number, rest) = bytes.split_at(bytes.iter().position(|byte| *byte < 0x80).unwrap() + 1);
    *bytes = rest;
    number.iter().rev().fold(0, |sum, byte| sum << 7 | usize::from(byte & 0x7f))
}

/// The object inside the reply's envelope, a `runtime.Unknown` whose second field is `raw`.
fn served_protobuf(api: &Api, manifest: &Value) -> Vec<u8> {
    let accept = [("Accept", "application/vnd.kubernetes.protobuf")];
    let (_, reply) = api.raw("GET", &Api::path(manifest), &accept, &[]).unwrap();
    let mut rest = reply.strip_prefix(b"k8s\0").unwrap();
    loop {
        let (field, length) = (varint(&mut rest) >> 3, varint(&mut rest));
        let value = rest.split_off(..length).unwrap();
        if field == 2 {
            return value.to_vec();
        }
    }
}

fn without_nulls(json: Value) -> Value {
    match json {
        Value::Object(fields) => {
            fields.into_iter().filter(|(_, it)| !it.is_null()).map(|(key, it)| (key, without_nulls(it))).collect()
        }
        Value::Array(items) => items.into_iter().map(without_nulls).collect(),
        scalar => scalar,
    }
}

fn assert_decodes_to_the_served_json(api: &Api, manifest: &Value) {
    let mut theirs = without_nulls(api.get(manifest));
    theirs.as_object_mut().unwrap().retain(|key, _| key != "apiVersion" && key != "kind");
    let ours = if manifest["kind"] == "Pod" {
        theirs["metadata"].as_object_mut().unwrap().remove("managedFields").unwrap();
        decode_pod(&served_protobuf(api, manifest))
    } else {
        decode_node(&served_protobuf(api, manifest))
    };
    assert_eq!(ours.unwrap().parse::<Value>().unwrap(), theirs);
}

#[test]
fn a_rich_pod_and_node_are_encoded_and_decoded_as_the_api_server_does() {
    let plane = ControlPlane::start();
    let api = &plane.api;
    let check = |manifest: &Value, encode: fn(&Value) -> Vec<u8>| {
        let (ours, theirs) = (encode(&api.get(manifest)), served_protobuf(api, manifest));
        assert_eq!(ours.escape_ascii().to_string(), theirs.escape_ascii().to_string());
        assert_decodes_to_the_served_json(api, manifest);
    };
    for (name, encode) in [("node", encode_node as fn(&Value) -> _), ("pod", encode_pod)] {
        let text = std::fs::read(repository(&format!("tests/fixtures/rich-{name}.json"))).unwrap();
        let manifest: Value = serde_json::from_slice(&text).unwrap();
        api.create(&manifest);
        check(&manifest, encode);

        api.patch(&manifest, "/status", &json!({"status": manifest["status"]}));
        check(&manifest, encode);

        if name == "pod" {
            api.delete(&manifest);
            assert_eq!(api.get(&manifest)["metadata"]["deletionGracePeriodSeconds"], 10);
            check(&manifest, encode);
        }
    }
}
