//! Small inputs built after public bug reports, each with the answer of a real cluster.

use crate::*;

/// Under `expect` are pods' nodes, and perhaps some keys of the `summary`.
fn faults_of(case: &Value) -> Vec<String> {
    let desk = match case["text"].as_str() {
        Some(text) => Desk::new().with("stdin", text),
        None => Desk::new().with_objects("stdin", items(&case["objects"])),
    };
    let config = case["config"].to_string().replace("file://dist/", &format!("file://{}", dist("").display()));
    let mut args = Vec::from_iter(case["flags"].as_array().into_iter().flatten().filter_map(Value::as_str));
    args.push(if case["config"].is_null() { "-" } else { "--config config.json -" });
    let output = desk.with("config.json", config).json(&args.join(" "));

    let holds = |key: &str, wanted: &Value| match wanted.as_object() {
        Some(figures) => figures.iter().all(|(name, value)| output[key][name] == *value),
        None => items(&output["pods"]).iter().any(|pod| pod["name"] == key && pod["node"] == *wanted),
    };
    let wrong = case["expect"].as_object().unwrap().iter().filter(|(key, wanted)| !holds(key, wanted));
    wrong.map(|(key, wanted)| format!("{}: {key} is not {wanted}: {output}", case["name"])).collect()
}

#[test]
fn every_case_gets_a_real_clusters_answer() {
    for (file, count) in [("real-inputs.json", 11), ("what-if.json", 17)] {
        let cases = cases(file);
        assert_eq!(items(&cases).len(), count);
        let faults = Vec::from_iter(items(&cases).iter().flat_map(faults_of));
        assert!(faults.is_empty(), "{}", faults.join("\n"));
    }
}

#[test]
fn a_repeated_key_gets_a_warning_that_names_it() {
    let text = "apiVersion: v1\nkind: Node\nmetadata:\n  name: a\n  labels: {disk: hdd, disk: ssd}\n";
    let ran = Desk::new().with("stdin", text).run("--remove-nodes disk=ssd -");
    assert!(ran.status == Some(0) && ran.err.contains("disk"), "{ran:?}");
}
