use serde_json::json;

use super::support::*;
use crate::input::read;

const YAML: &str = "apiVersion: v1
kind: Pod
metadata:
  name: web
  labels:
    app: é
spec:
  containers:
  - name: app
";
const BODY: &str = r#""metadata": {"name": "web", "labels": {"app": "é"}}, "spec": {"containers": [{"name": "app"}]}"#;

#[test]
fn every_way_of_saving_a_pod_reads_the_same() {
    let expected = load(&[YAML]);
    assert_eq!(expected.manifests[0].origin, "a.yaml: Pod default/web");
    let json = format!(r#"{{"apiVersion": "v1", "kind": "Pod", {BODY}}}"#);
    let windows = format!("\u{feff}{YAML}").replace('\n', "\r\n");
    for text in [
        windows.clone(),
        format!("{windows}---\r\n{windows}"),
        format!("# ours\n---\n---\n{YAML}status:\n...\n---\n# nothing\n---\nnull\n"),
        YAML.replace("    app: é", "    <<: &a {app: x}\n    app: é\n    app: é\n  managedFields: [*a]"),
        format!("{json}\n{json}"),
        format!("{json}\n---\n{json}"),
        format!("[{json}, null]"),
        format!(r#"{{"apiVersion": "v1", "items": [{json}], "kind": "List"}}"#),
        format!(r#"{{"apiVersion": "v1", "items": [{{{BODY}}}], "kind": "PodList"}}"#),
        format!("apiVersion: v1\nitems:\n- {}\nkind: List", YAML.replace('\n', "\n  ")),
        format!("{YAML}---\n{{apiVersion: v1, kind: NodeList, items: null}}"),
        format!("{YAML}items: []\n---\n{{apiVersion: a.b/v1, kind: ConfigMap, metadata: {{name: a}}, items: [a, b]}}"),
    ] {
        assert_eq!(load(&[&text]).contents(), expected.contents(), "{text}");
    }
    for encode in [u16::to_le_bytes, u16::to_be_bytes] {
        assert_eq!(
            read_bytes(&Vec::from_iter(windows.encode_utf16().flat_map(encode))).unwrap().contents(),
            expected.contents()
        );
    }
}

#[test]
fn scalars_mean_what_they_mean_to_kubectl() {
    let values = "[yes, off, 'no', 0644, 0x1F, 1_000, 2.0, 1e3, 0.5, 1234e567, 2024-01-02, 1:30, inf, 500m]";
    let input = load(&[&object("example.com/v1", "Thing", "name: a, labels: {bare: }", &format!("spec: {values}"))]);
    let expected =
        json!([true, false, "no", 420, 31, 1000, 2, 1000, 0.5, "1234e567", "2024-01-02", "1:30", "inf", "500m"]);
    assert_eq!(input.get("a")["spec"], expected);
    assert_eq!(input.get("a")["metadata"], json!({"name": "a", "labels": {"bare": ""}}));
}

#[test]
fn of_a_repeated_key_the_last_wins_with_a_warning() {
    let input = load(&[&pod("name: a, labels: {disk: hdd, disk: ssd}", "")]);
    assert_eq!(input.get("a")["metadata"]["labels"], json!({"disk": "ssd"}));
    input.assert_warns(&["Pod a: \"disk\" is given twice; the last counts"]);
}

#[test]
fn a_broken_file_is_refused_with_the_cause_and_place() {
    for (text, expected) in [
        (format!("{YAML}  - name: [a\n"), "a.yaml: invalid YAML"),
        (format!("{YAML}{YAML}"), "\"apiVersion\" is repeated (is a --- missing between two objects?) at line 10"),
        ("{\"kind\": \"Pod\",\n}".into(), "invalid JSON: trailing comma at line 2"),
        (format!("{}---\n{YAML}", "{\"items\": []}\n".repeat(100_000)), "line 100001 column 2 (is it a ---?"),
        ("NAME READY\nweb 1/1".into(), "object 1 is plain text"),
        ("apiVersion: v1\nitems:\n- {kind: Pod}".into(), "is the file cut short?"),
        ("apiVersion: v1\nkind: List\nitems:\n  kind: Pod".into(), "items: it must be a list"),
        (YAML.replace("web", "{{ .Release.Name }}"), "not rendered?"),
        (object("apps.k8s.io/v1", "Deployment", "name: a", ""), "must be \"apps/v1\""),
        ("a\0b\0".into(), "it is not text"),
        (YAML.replace("kind: Pod", "kind: pod"), "kind must be \"Pod\", not \"pod\""),
        (YAML.replace("kind: Pod", "Kind: Pod"), "object 1 has no kind"),
        (YAML.replace("v1", "apps/v1"), "Pod web: apiVersion must be \"v1\", not \"apps/v1\""),
        (YAML.replace("apiVersion: v1", ""), "apiVersion is missing"),
        (YAML.replace("name: web", ""), "Pod (object 1): metadata.name: it is missing"),
        (YAML.replace("web", "7"), "metadata.name: invalid type"),
        (object("extensions/v1beta1", "Deployment", "name: a", ""), "must be \"apps/v1\""),
        (
            object("v1", "PersistentVolume", "name: a", "spec: {capacity: {storage: 1GB}}"),
            "a.yaml: PersistentVolume a: spec.capacity.storage: \"1GB\" is not a quantity",
        ),
    ] {
        assert_refused(try_load(&[&text]), expected);
    }
    assert_refused(read_bytes(b"# caf\xe9\nkind: Pod"), "UTF-8");
}

#[test]
fn only_wanted_kinds_are_kept_and_never_secrets() {
    let input = load(&[
        &object("v1", "Secret", "name: a", "data: {k: dg==}"),
        "{apiVersion: v1, kind: SecretList, items: [{metadata: {name: b}}]}",
        &object("v1", "ConfigMap", "", ""),
        &object("longhorn.io/v1beta2", "Node", "name: c, namespace: storage", ""),
        &object("scheduling.x-k8s.io/v1alpha1", "PodGroup", "name: d", ""),
        &object("v1", "PersistentVolume", "name: e, namespace: stray", ""),
        "replicaCount: 3",
        &object("apps/v1", "Deploymnet", "name: f", ""),
        "{apiVersion: v1, kind: List}",
    ]);
    let kept = Vec::from_iter(input.manifests.iter().map(|it| (&*it.namespace, &*it.name)));
    assert_eq!(kept, [("storage", "c"), ("default", "d"), ("", "e")]);
    input.assert_warns(&[
        "object 7 is skipped: it has no kind",
        "Deploymnet f: it is skipped: apps/v1 has no such kind",
    ]);
    load(&["# nothing"]).assert_warns(&["it holds no objects"]);
}

#[test]
fn copies_that_differ_are_refused_with_both_places() {
    let result = try_load(&[&pod("name: a", ""), YAML, &pod("name: a, namespace: default", "priority: 1")]);
    let message = result.err().unwrap().to_string();
    for part in ["Pod default/a is given twice", "a.yaml (object 1)", "a.yaml (object 3)"] {
        assert!(message.contains(part), "{message}");
    }
}

#[test]
fn directories_are_read_in_order_without_hidden_or_foreign_files() {
    let directory = tempfile::tempdir().unwrap();
    let paths = [directory.path().to_owned()];
    assert_refused(read(files(&paths), |_, _| false), "the directory has no .yaml");
    for (file, name) in [("c.yml", "c"), ("b/x.json", "b"), ("a.yaml", "a"), (".git/d.yaml", "d"), ("e.txt", "e")] {
        let path = directory.path().join(file);
        std::fs::create_dir_all(path.parent().unwrap()).unwrap();
        std::fs::write(path, pod(&format!("name: {name}, namespace: ns-{name}"), "")).unwrap();
    }
    let input = read(files(&paths), |_, _| true).unwrap();
    assert_eq!(input.names("Pod"), ["a", "b", "c"]);
    assert_eq!(input.names("Namespace"), ["ns-a", "ns-b", "ns-c"]);
    assert_eq!(input.get("ns-a")["metadata"]["labels"], json!({"kubernetes.io/metadata.name": "ns-a"}));
    assert_refused(read(files(&[directory.path().join("gone.yaml")]), |_, _| true), "gone.yaml: No such file");
}

#[test]
fn a_list_may_be_larger_than_the_yaml_readers_own_limits() {
    let item =
        |index| format!("- {{apiVersion: a.b/v1, kind: A, metadata: {{name: n{index}}}, x: [{}]}}\n", "1,".repeat(999));
    let list = format!("apiVersion: v1\nitems:\n{}kind: List", String::from_iter((0..260).map(item)));
    assert_eq!(load(&[&list]).manifests.len(), 260);
}

#[test]
fn bombs_and_oversized_input_are_refused() {
    let levels = (1..12).map(|level| format!("l{level}: &l{level} [{}]\n", format!("*l{}, ", level - 1).repeat(9)));
    assert_refused(try_load(&[&format!("l0: &l0 x\n{}", String::from_iter(levels))]), "aliases expand too far");
    let wide = |copies| format!("a: &a {}\nb: [{}]", "x".repeat(10_000), "*a, ".repeat(copies));
    assert_refused(try_load(&[&wide(1000)]), "larger than 8 MiB");
    assert_refused(try_load(&[wide(700).as_str(); 6]), "many times the size of the file");
    assert_refused(try_load(&[&("[".repeat(200) + &"]".repeat(200))]), "nested too deeply");
    assert_refused(try_load(&[&format!("a:\n{}x", "- ".repeat(100_000))]), "recursion limit");
    assert_refused(try_load(&[&format!("{{\"items\": {}", "[".repeat(100_000))]), "recursion limit");
    assert_refused(try_load(&[&format!("{{\"a\": {}", "[".repeat(100_000))]), "EOF while parsing");
    assert_refused(try_load(&[&format!("[{{\"a\": 1}}{}]", ",0".repeat(2_000_000))]), "more than 2000000 items");

    let sparse = tempfile::NamedTempFile::new().unwrap();
    sparse.as_file().set_len((2 << 30) + 1).unwrap();
    assert_refused(read(files(&[sparse.path().into()]), |_, _| true), "larger than 2 GiB");
}

#[test]
fn items_keep_their_order_and_numbers_whether_or_not_they_wait_for_the_lists_kind() {
    let items = [
        object("v1", "Node", "name: a", ""),
        "{metadata: {name: b}}".into(),
        object("v1", "ConfigMap", "name: skipped", ""),
        object("v1", "Node", "name: c", ""),
        "{metadata: {generateName: d-}}".into(),
    ];
    let items = format!("items: [{}]", items.join(", "));
    for keys in [["apiVersion: v1", &items, "kind: NodeList"], ["kind: NodeList", "apiVersion: v1", &items]] {
        assert_eq!(load(&[&keys.join("\n")]).names("Node"), ["a", "b", "c", "d-0"]);
        assert_refused(try_load(&[&keys.join("\n").replace("generateName", "x")]), "Node (object 5): metadata.name");
    }
}

#[test]
fn a_cut_explains_the_fault_in_the_last_item() {
    let cut = "apiVersion: v1\nitems:\n- apiVersion: v1\n  kind: Pod\n  metadata:\n    labels: {a: b}";
    assert_refused(try_load(&[cut]), "is the file cut short?");
}

#[test]
fn warnings_past_the_first_fifty_are_only_counted() {
    let input = load(&["replicaCount: 3"; 60]);
    assert_eq!(input.warnings[50..], ["and 10 more warnings"]);
}
