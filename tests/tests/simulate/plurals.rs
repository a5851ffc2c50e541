//! Plugins that pair a kind with the wrong plural. Every command loads plugins alike, and so does a reload.

use berth_tests::json;

use crate::{Desk, example};

/// A plugin that accepts every node, and declares this line.
fn declaring(line: &str) -> Vec<u8> {
    let section = format!(r#"(@custom "berth" "abi 1\nhook Filter\n{line}\n")"#);
    wat::parse_str(format!(r#"(module {section} (memory 1) (func (export "berth_call") (param i32)))"#)).unwrap()
}

fn desk(first: &str, second: &str) -> Desk {
    let desk = Desk::new().with("in.yaml", example());
    desk.with("first.wasm", declaring(first)).with("second.wasm", declaring(second))
}

const ARGS: &str = "--plugin first.wasm --plugin second.wasm in.yaml";

#[test]
fn a_wrong_plural_of_a_built_in_kind_is_refused() {
    for verb in ["read", "may-read"] {
        let desk = desk("read v1 ConfigMap configmaps", &format!("{verb} v1 PersistentVolumeClaim pvcs"));
        desk.assert_refused(ARGS, &["plugin second", r#""pvcs""#, r#""persistentvolumeclaims""#]);
    }
}

#[test]
fn plugins_must_agree_on_the_plural_of_a_custom_kind() {
    let right = "read example.com/v1 Widget widgets";
    desk(right, "may-read example.com/v1 Widget wdgets").assert_refused(ARGS, &["plugin first", "plugin second"]);
    assert_ne!(desk(right, right).json(ARGS)["pods"], json!([]));
}
