//! Small inputs built after public bug reports, each with the answer of a real cluster.

use crate::*;

#[test]
fn every_case_gets_a_real_clusters_answer() {
    let (cases, mut wrong) = (cases("real-inputs.json"), Vec::new());
    assert_eq!(items(&cases).len(), 11);
    for case in items(&cases) {
        let desk = match case["text"].as_str() {
            Some(text) => Desk::new().with("stdin", text),
            None => Desk::new().with_objects("stdin", items(&case["objects"])),
        };
        let config = case["config"].to_string().replace("file://dist/", &format!("file://{}", dist("").display()));
        let args = if case["config"].is_null() { "-" } else { "--config config.json -" };
        let output = desk.with("config.json", config).json(args);
        for (name, node) in case["expect"].as_object().unwrap() {
            let found = items(&output["pods"]).iter().find(|pod| pod["name"] == **name);
            if found.is_none_or(|pod| pod["node"] != *node) {
                wrong.push(format!("{}: {name} belongs on {node}: {}", case["name"], output["pods"]));
            }
        }
    }
    assert!(wrong.is_empty(), "{}", wrong.join("\n"));
}

#[test]
fn a_repeated_key_gets_a_warning_that_names_it() {
    let text = "apiVersion: v1\nkind: Node\nmetadata:\n  name: a\n  labels: {disk: hdd, disk: ssd}\n";
    let ran = Desk::new().with("stdin", text).run("--remove-nodes disk=ssd -");
    assert!(ran.status == Some(0) && ran.err.contains("disk"), "{ran:?}");
}
