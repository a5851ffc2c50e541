//! Files as people save them, and what is refused.

use std::io::{BufWriter, Write};
use std::process::{Child, Stdio};

use berth_tests::objects::{node, pod};

use crate::*;

const PLACED: &str = "web-0=node-1 web-1=node-2 web-2=node-0 report=-";

#[test]
fn standard_input_and_directories_read_as_a_file_does() {
    let example = example();
    let (nodes, work) = example.split_once("---").unwrap();
    let desk = Desk::new().with("all.yaml", &example).with("stdin", work).with("in/a.yml", nodes);
    let desk = desk.with("in/more/b.yaml", work).with("in/README.md", "[").with("in/.hidden/c.yaml", "[");
    for args in ["all.yaml", "in/a.yml -", "in", "in all.yaml"] {
        assert_eq!(desk.placed(args), PLACED, "{args}");
    }
}

#[test]
fn every_way_of_saving_the_example_gives_the_same_result() {
    let text = example();
    let utf16 = |order: fn(u16) -> [u8; 2]| Vec::from_iter(format!("\u{feff}{text}").encode_utf16().flat_map(order));
    let foreign = "apiVersion: example.com/v1\nkind: Widget\nmetadata: {name: w}\nspec: {cpu: lots}\n---\n";
    let merged = "<<: {requests: {cpu: 500m, memory: 1Gi}}";
    let variants = [
        ("CRLF", text.replace('\n', "\r\n").into_bytes()),
        ("a byte-order mark", format!("\u{feff}{text}").into()),
        ("UTF-16LE", utf16(u16::to_le_bytes)),
        ("UTF-16BE", utf16(u16::to_be_bytes)),
        ("comments", text.replace('\n', " # é: [\n").into()),
        ("a merge key", text.replace("requests: {cpu: 500m, memory: 1Gi}", merged).into()),
        ("empty documents", format!("---\n{}---\n", text.replace("---\n", "---\n# Source: none\n---\n---\n")).into()),
        ("nulls", text.replace("\nspec:\n", "\nstatus: ~\nspec:\n  affinity:\n  volumes: null\n").into()),
        ("numbers for quantities", text.replace('"', "").replace("500m", "0.5").into()),
        ("an unknown kind", format!("{foreign}{text}").into()),
    ];
    let expected = Desk::new().with("in.yaml", &text).out("--explain in.yaml");
    for (name, bytes) in variants {
        assert_ne!(bytes, text.as_bytes(), "{name}");
        let ran = Desk::new().with("in.yaml", bytes).run("--explain in.yaml");
        assert_eq!((ran.status, &*ran.err, &ran.out), (Some(0), "", &expected), "{name}");
    }
}

#[test]
fn bad_input_is_refused_with_the_file_object_and_field() {
    for (from, to, naming) in [
        (
            "memory: 40Gi",
            "memory: 40GB",
            &["Pod default/report", "containers[0].resources.requests", "memory", "40GB"][..],
        ),
        ("memory: 32Gi", "memory: lots", &["Node node-0", "status.allocatable", "memory", "lots"]),
        ("cpu: 500m", "cpu: half", &["StatefulSet default/web", "resources.requests", "cpu", "half"]),
        ("replicas: 3", "replicas: three", &["StatefulSet default/web", "spec.replicas"]),
        ("nodeName: node-0", "nodeName: [node-0]", &["Pod default/cache", "spec.nodeName"]),
        ("nodeName: node-0", "priorityClassName: gold", &["Pod default/cache", "spec.priorityClassName", "gold"]),
        ("apiVersion: apps/v1", "apiVersion: apps/v1beta1", &["StatefulSet", "apiVersion"]),
        ("kind: NodeList", "kind: Nodelist", &["Nodelist", "no kind"]),
        ("{name: cache}", "{name: cache", &["invalid YAML", "line"]),
    ] {
        let desk = Desk::new().with("bad.yaml", example().replace(from, to));
        desk.assert_refused("bad.yaml", &[naming, &["bad.yaml"]].concat());
    }
}

#[test]
fn a_stray_dash_is_refused_in_a_new_object_and_in_a_dump() {
    for metadata in ["{name: a}", "{name: a, uid: a}"] {
        for (kind, rest, field) in [
            ("Pod", "spec: []", "spec"),
            ("Pod", "status: []", "status"),
            ("Pod", "spec: {affinity: [{podAntiAffinity: {}}]}", "spec.affinity"),
            ("Pod", "spec: {containers: [{name: a, resources: [{}]}]}", "spec.containers[0].resources"),
            ("Pod", "spec: {tolerations: [[a, Exists]]}", "spec.tolerations[0]"),
            ("Node", "spec: [true]", "spec"),
        ] {
            let object = format!("{{apiVersion: v1, kind: {kind}, metadata: {metadata}, {rest}}}");
            let fault = format!("a: {field}: it must be a mapping, not a list");
            Desk::new().with("bad.yaml", object).assert_refused("bad.yaml", &["bad.yaml", kind, &fault]);
        }
    }
}

#[test]
fn bad_usage_is_refused() {
    let desk = Desk::new().with("in.yaml", example()).with("text.wasm", "not a module");
    for (args, naming) in [
        ("", "FILE"),
        ("-o xml in.yaml", "xml"),
        ("missing.yaml", "missing.yaml"),
        ("--config missing.yaml in.yaml", "missing.yaml"),
        ("--compare missing.yaml in.yaml", "missing.yaml"),
        ("--config in.yaml in.yaml", "KubeSchedulerConfiguration"),
        ("--plugin missing.wasm in.yaml", "missing.wasm"),
        ("--plugin text.wasm in.yaml", "text"),
    ] {
        desk.assert_refused(args, &[naming]);
    }
}

#[test]
fn a_setting_that_is_not_honoured_is_refused_or_warned_about_by_name() {
    let desk = |body: &str| Desk::new().with("in.yaml", example()).with("config.yaml", format!("{CONFIG_HEAD}{body}"));
    let args = |plugin, args| format!("profiles: [{{pluginConfig: [{{name: {plugin}, args: {args}}}]}}]");
    for (body, name) in [
        ("extenders: [{urlPrefix: x}]".into(), "extenders"),
        ("percentageOfNodes: 5".into(), "percentageOfNodes"),
        (args("VolumeBinding", "{shape: [{utilization: 0, score: 11}]}"), "shape"),
        (args("NodeResourcesFit", "{scoringStrategy: {type: Packed}}"), "scoringStrategy.type"),
        (args("InterPodAffinity", "{hardWeight: 1}"), "hardWeight"),
    ] {
        desk(&body).assert_refused("--config config.yaml in.yaml", &["config.yaml", name]);
    }
    let ran = desk("parallelism: 4").run("--config config.yaml in.yaml");
    assert!(ran.status == Some(0) && ran.err.contains("config.yaml: parallelism is ignored"), "{ran:?}");
}

#[test]
fn a_misspelt_field_is_warned_about_apart_from_the_result() {
    let mut web = pod("web", 0);
    web["spec"]["nodeSelecter"] = json!({"disk": "ssd"});
    let desk = Desk::new().with_objects("in.json", &[node("a", 1), web]);
    assert_eq!(desk.placed("in.json"), "web=a");
    assert!(desk.run("in.json").err.contains("in.json: Pod default/web: unknown field spec.nodeSelecter"));
}

const JSON_ITEM: &str = r#"{"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": "c"}}"#;
const YAML_ITEM: &str = "{apiVersion: v1, kind: ConfigMap, metadata: {name: c}}";

fn simulate_standard_input() -> Child {
    let mut command = Command::new(dist("bin/scheduler-shim"));
    command.args(["simulate", "-"]).env("BERTH_CACHE_DIR", repository("dist/test-cache"));
    command.stdin(Stdio::piped()).stdout(Stdio::null()).stderr(Stdio::piped()).spawn().unwrap()
}

fn peak_memory_kib(child: &Child) -> u64 {
    let status = fs::read_to_string(format!("/proc/{}/status", child.id())).unwrap();
    let peak = status.lines().find_map(|line| line.strip_prefix("VmHWM:")).unwrap();
    peak.trim_end_matches("kB").trim().parse().unwrap()
}

#[test]
fn nothing_is_kept_of_a_kind_that_nothing_reads() {
    let untyped_item = r#"{"metadata": {"name": "c"}},"#;
    for (head, item, tail) in [
        (r#"{"apiVersion": "v1", "items": ["#, format!("{JSON_ITEM},"), r#"null], "kind": "List"}"#),
        (r#"{"apiVersion": "v1", "kind": "ConfigMapList", "items": ["#, untyped_item.into(), "null]}"),
        ("[", format!("{JSON_ITEM},"), "null]"),
        ("", format!("{JSON_ITEM}\n"), ""),
        ("apiVersion: v1\nitems:\n", format!("- {YAML_ITEM}\n"), "kind: List"),
        ("", format!("---\n{YAML_ITEM}\n"), ""),
        // Each object of an unknown kind gets a warning.
        ("", format!("{}\n", JSON_ITEM.replace("ConfigMap", "NoSuchKind")), ""),
    ] {
        let mut child = simulate_standard_input();
        let mut input = child.stdin.take().unwrap();
        // A pipe holds little, so the shim has read nearly all that has been written.
        input.write_all(format!("{head}{}", item.repeat((2 << 20) / item.len())).as_bytes()).unwrap();
        let before = peak_memory_kib(&child);
        input.write_all(item.repeat(100_000).as_bytes()).unwrap();
        let growth = peak_memory_kib(&child).saturating_sub(before);
        input.write_all(tail.as_bytes()).unwrap();
        drop(input);

        let output = child.wait_with_output().unwrap();
        assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
        assert!(growth < 6 << 10, "100,000 of {item} took {growth} KiB");
    }
}

#[test]
fn a_list_that_never_ends_is_refused_while_it_is_read() {
    let mut child = simulate_standard_input();
    let mut input = BufWriter::new(child.stdin.take().unwrap());
    write!(input, "[").unwrap();
    let written = (0..3_000_000).take_while(|_| write!(input, "{JSON_ITEM},").is_ok()).count();
    drop(input);

    let output = child.wait_with_output().unwrap();
    assert_eq!(output.status.code(), Some(2));
    assert!(String::from_utf8_lossy(&output.stderr).contains("a list has more than 2000000 items"));
    assert!(written < 2_100_000, "it read {written} items");
}
