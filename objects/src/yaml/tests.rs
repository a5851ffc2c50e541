use std::marker::PhantomData;

use serde_json::{Value, json};

use super::{Error, Reader, decode};

fn documents(reader: &mut Reader) -> Result<Vec<Value>, Error> {
    std::iter::from_fn(|| reader.next_document(PhantomData).transpose()).collect()
}

/// kubectl prints `2.0` as `2`.
fn with_whole_floats_as_integers(value: Value) -> Value {
    match value {
        Value::Array(items) => items.into_iter().map(with_whole_floats_as_integers).collect(),
        Value::Object(fields) => fields.into_iter().map(|(key, it)| (key, with_whole_floats_as_integers(it))).collect(),
        _ => match value.as_f64().filter(|float| float.fract() == 0.0 && float.abs() < 1e15) {
            Some(whole) => (whole as i64).into(),
            None => value,
        },
    }
}

/// `tests/tests/simulate/yaml.rs` checks the table against kubectl.
#[test]
fn awkward_yaml_is_read_or_refused_as_by_kubectl() {
    let cases: Vec<Value> = serde_json::from_str(include_str!("../../../tests/cases/yaml.json")).unwrap();
    assert!(cases.len() > 50);
    for case in cases {
        let text = format!("probe: {}\n", case["yaml"].as_str().unwrap());
        match (documents(&mut Reader::of_manifests(text.as_bytes())), case["refused"].as_str()) {
            (Ok(mut read), None) => assert_eq!(with_whole_floats_as_integers(read[0]["probe"].take()), case["json"]),
            (Err(error), Some(expected)) => assert!(error.to_string().contains(expected), "{text}: {error}"),
            (read, _) => panic!("{case}: {read:?}"),
        }
    }
}

#[test]
fn a_file_reads_the_same_however_it_is_saved() {
    let windows = "\u{feff}a: |\r\n  é\r\n  b\r\n---\r\n\u{feff}c: 1\r\n";
    let utf16 = |order: fn(u16) -> [u8; 2]| Vec::from_iter(windows.encode_utf16().flat_map(order));
    for bytes in [windows.into(), utf16(u16::to_le_bytes), utf16(u16::to_be_bytes)] {
        let read = documents(&mut Reader::of_manifests(decode(&bytes[..]))).unwrap();
        assert_eq!(read, [json!({"a": "é\nb\n"}), json!({"c": 1})]);
    }
    let latin1 = documents(&mut Reader::of_manifests(decode(&b"a: caf\xe9"[..])));
    assert!(matches!(latin1, Err(Error::NotText)), "{latin1:?}");
}

#[test]
fn any_number_of_comments_may_stand_before_an_item() {
    let text = format!("a:\n-\n{}  b: 1", "  # note\n".repeat(2000));
    assert_eq!(documents(&mut Reader::of_config(text.as_bytes())).unwrap(), [json!({"a": [{"b": 1}]})]);
}
