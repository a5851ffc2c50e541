//! Opaque JSON as clients write it. Manifests carry a marker in its place, since a `Value` would reword it.

use berth_tests::devices::{DRIVER, claim};
use berth_tests::{Api, Value, json};

const MARKER: &str = "OPAQUE";
pub const PROTOBUF: &str = "application/vnd.kubernetes.protobuf";

/// Parameters that the API server stores byte for byte, each with a name.
pub fn spellings() -> Vec<(&'static str, Vec<u8>)> {
    let nested =
        |open: &str, close: &str, levels| format!(r#"{{"a":{}1{}}}"#, open.repeat(levels), close.repeat(levels));
    vec![
        ("python", br#"{"sharing": {"strategy": "Time Slicing"}, "kind": "Gpu", "who": "\u00e9\ud83d\ude00"}"#.into()),
        ("go", br#"{"kind":"Gpu","apiVersion":"v1","url":"a?b=1\u0026c=\u003cd\u003e"}"#.into()),
        ("indented", "{\n\t\"url\" : \"a?b=1&c=<d>\\/ \\\" é\u{2028}\\\\\",\r\n \"b\": [ ]\n}".into()),
        (
            "numbers",
            br#"{"a":123456789012345678901234567890,"b":1.0,"c":-0,"d":1E-999,"e":1.7976931348623158e308}"#.into(),
        ),
        ("largest", br#"{"a":1.7976931348623157e308}"#.into()),
        ("repeated", br#"{"a":1,"a":null}"#.into()),
        ("surrogates", br#"{"a":"\ud800","\udc00":1}"#.into()),
        ("latin-1", b"{\"a\": \"caf\xe9\"}".into()),
        ("reserved", br#"{"$serde_json::private::RawValue":1}"#.into()),
        ("ampersands", format!(r#"{{"a":"{}"}}"#, "&".repeat(10_000)).into()),
        ("deep", nested(r#"{"a":"#, "}", 130).into()),
        ("deepest", nested("[", "]", 4900).into()),
    ]
}

pub fn marker() -> Value {
    MARKER.into()
}

/// The `config` of a claim or a class.
pub fn marked_config() -> Value {
    json!([{"opaque": {"driver": DRIVER, "parameters": MARKER}}])
}

pub fn marked_claim(name: &str) -> Value {
    let mut claim = claim(name, 1);
    claim["spec"]["devices"]["config"] = marked_config();
    claim
}

/// The manifest's JSON, with `opaque` in place of each marker.
pub fn filled(manifest: &Value, opaque: &[u8]) -> Vec<u8> {
    Vec::from_iter(manifest.to_string().split(&marker().to_string()).map(str::as_bytes)).join(opaque)
}

/// A request that must succeed. The reply is left as bytes, since it may hold anything.
#[track_caller]
pub fn send(api: &Api, method: &str, path: &str, media_type: &str, body: &[u8]) -> Vec<u8> {
    let (status, reply) = api.raw(method, path, &[("Content-Type", media_type), ("Accept", media_type)], body).unwrap();
    assert!(status < 300, "{method} {path}: {:.2000}", String::from_utf8_lossy(&reply));
    reply
}

pub fn collection_of(manifest: &Value) -> String {
    Api::path(manifest).rsplit_once('/').unwrap().0.into()
}

#[track_caller]
pub fn create_with(api: &Api, manifest: &Value, opaque: &[u8]) {
    send(api, "POST", &collection_of(manifest), "application/json", &filled(manifest, opaque));
}

/// How often the stored object has exactly these bytes.
pub fn stored_copies(api: &Api, manifest: &Value, bytes: &[u8]) -> usize {
    let stored = send(api, "GET", &Api::path(manifest), PROTOBUF, b"");
    stored.windows(bytes.len()).filter(|window| *window == bytes).count()
}
