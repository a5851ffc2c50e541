//! Scalars, anchors and merges.

use std::process::Command;

use serde_json::{Value, json};

use super::support::*;

fn thing(spec: &str) -> String {
    format!("apiVersion: example.com/v1\nkind: Thing\nmetadata: {{name: a}}\nspec: {spec}\n")
}

fn read(spec: &str) -> Value {
    let input = load(&[&thing(spec)]);
    input.assert_warns(&[]);
    input.get("a")["spec"].take()
}

fn read_with_kubectl(spec: &str) -> Value {
    let file = tempfile::NamedTempFile::new().unwrap();
    std::fs::write(&file, thing(spec)).unwrap();
    let mut kubectl = Command::new("kubectl");
    kubectl.args(["annotate", "--local", "--output=json", "seen=yes", "--filename"]).arg(file.path());
    let output = kubectl.output().unwrap();
    assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
    serde_json::from_slice::<Value>(&output.stdout).unwrap()["spec"].take()
}

#[track_caller]
fn assert_read_as_kubectl_does(values: &[String]) {
    let list = String::from_iter(values.iter().map(|value| format!("\n- {value}")));
    let ours = read(&list);
    let theirs = read_with_kubectl(&list);
    for (index, value) in values.iter().enumerate() {
        assert!(!ours[index].is_null() && ours[index] == theirs[index], "{value}: {}, {}", ours[index], theirs[index]);
    }
}

#[test]
fn all_that_may_be_a_number_is_read_as_kubectl_reads_it() {
    let mut values = Vec::new();
    for sign in ["", "+", "-", "++"] {
        for start in ["", "0", "1", "_", ".", "0x", "0X", "0o", "0b", "1.", "1e", "1E-"] {
            for end in ["1", "07", "8", "1_0", "_5", "5_", "F", "2e3", "4e567", "+1", "1.5", "1:30", "5m"] {
                values.push(format!("{sign}{start}{end}"));
            }
        }
    }
    // By a slip kubectl takes a sign there, which nobody writes.
    values.retain(|value| !value.contains("0b+"));
    assert_read_as_kubectl_does(&values);
}

#[test]
fn words_tags_anchors_and_merges_are_read_as_kubectl_reads_them() {
    let words = "y N yes YeS On oN OFF True tRue nUll inf -inf nan 2024-01-02 10.0.0.1 9223372036854775807";
    let others = [
        "'1'",
        "|\n  1",
        "!!str 1",
        "!!int '1'",
        "!!float '1.5'",
        "!!bool 'yes'",
        "!!timestamp 2024-01-02",
        "!!binary |\n  aGVs\n  bG8=",
        "!custom 1",
        "&list [&map {a: &one 1, b: 2}, *map, *one]",
        "[*list, *map, &one 2, *one]",
        "{&key k: 1, of: *key}",
        "&merged {<<: *map, a: 3}",
        "{<<: [{b: 4}, *merged], c: {<<: *merged}}",
        "{!!merge <<: *map, '<<': text}",
    ];
    assert_read_as_kubectl_does(&Vec::from_iter(words.split(' ').chain(others).map(String::from)));
}

#[test]
fn the_last_key_or_merge_wins_with_a_warning_if_it_replaces_an_own_key() {
    assert_eq!(read("{<<: {a: 2, b: 2, c: 2}, <<: {b: 3}, a: 1, c: null}"), json!({"a": 1, "b": 3}));
    let input = load(&[&thing("{a: 1, <<: {a: 2}}")]);
    assert_eq!(input.get("a")["spec"], json!({"a": 2}));
    input.assert_warns(&["Thing a: \"a\" is given twice; the last counts"]);
}

#[test]
fn an_item_may_be_merged_from_another() {
    let first = object("v1", "Node", "name: a", "");
    let list = format!("kind: List\nitems:\n- &first {first}\n- {{kind: Node, <<: *first, metadata: {{name: b}}}}");
    assert_eq!(load(&[&list]).names("Node"), ["a", "b"]);
}

#[test]
fn faults_are_refused_with_their_line() {
    for (spec, expected) in [
        ("&loop [*loop]", "an alias is inside its own anchor at line 4"),
        ("*nothing", "unknown anchor at line 4"),
        ("\n  <<:\n  - 1\n  next: 2", "<< takes a mapping, or a list of them at line 6"),
        ("\n  : text", "a key is missing or null at line 5"),
        ("!!binary '?'", "not base64 at line 4"),
    ] {
        assert_refused(try_load(&[&thing(spec)]), expected);
    }
}

#[test]
fn limits_hold_through_aliases_and_merges() {
    let nested = |inner: &str| "[".repeat(70) + inner + &"]".repeat(70);
    let deep = format!("{{a: &a {}, <<: {{b: {}}}}}", nested(""), nested("*a"));
    assert_refused(try_load(&[&thing(&deep)]), "nested too deeply");

    let repeated = format!("{{a: &a {{text: {}}}, <<: [{}]}}", "x".repeat(10_000), "*a, ".repeat(10_000));
    assert_refused(try_load(&[&thing(&repeated)]), "many times the size of the file");

    let written_out = format!("\n  <<:\n{}", "  - {}\n".repeat(1_100_000));
    assert_refused(try_load(&[&thing(&written_out)]), "expand too far");
}
