//! Awkward YAML, with kubectl as the judge. Each case of the table is the value of a field that no schema knows.

use std::process::Output;

use crate::*;

fn node(name: &str, probe: &str) -> String {
    format!("apiVersion: v1\nkind: Node\nmetadata: {{name: {name}, labels: {{seen: once}}}}\nprobe: {probe}\n")
}

/// Has kubectl print `in.yaml` as JSON. The label is there already, so nothing changes.
fn convert(desk: &Desk) -> Output {
    let args = "label --local --overwrite --output=json --filename=in.yaml seen=once";
    Command::new("kubectl").current_dir(&desk.0).args(args.split(' ')).output().unwrap()
}

#[test]
fn what_kubectl_reads_is_read_the_same() {
    let cases = cases("yaml.json");
    let cases = Vec::from_iter(items(&cases).iter().filter(|case| case["refused"].is_null()));
    let nodes = (0..).zip(&cases).map(|(index, case)| node(&format!("case-{index}"), case["yaml"].as_str().unwrap()));
    let desk = Desk::new().with("in.yaml", Vec::from_iter(nodes).join("---\n"));

    let output = convert(&desk);
    assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
    let converted = serde_json::Deserializer::from_slice(&output.stdout).into_iter::<Value>();
    let mut converted = Vec::from_iter(converted.map(Result::unwrap));
    assert_eq!(converted.len(), cases.len());
    for (node, case) in converted.iter().zip(cases) {
        assert_eq!(node["probe"], case["json"], "{case}");
    }

    // `simulate` takes an object twice only if the copies are equal.
    let desk = desk.with_objects("kubectl.json", &converted);
    desk.out("in.yaml kubectl.json");
    converted[0]["probe"] = json!("something else");
    desk.with_objects("kubectl.json", &converted).assert_refused("in.yaml kubectl.json", &["case-0", "given twice"]);
}

#[test]
fn what_kubectl_refuses_is_refused() {
    let cases = cases("yaml.json");
    let refused = Vec::from_iter(items(&cases).iter().filter(|case| case["refused"].is_string()));
    assert!(refused.len() > 10);
    for case in refused {
        let desk = Desk::new().with("in.yaml", node("a", case["yaml"].as_str().unwrap()));
        let output = convert(&desk);
        assert!(String::from_utf8_lossy(&output.stderr).contains("error parsing in.yaml"), "{case}: {output:?}");
        desk.assert_refused("in.yaml", &["in.yaml", case["refused"].as_str().unwrap(), "at line"]);
    }
}
