//! Against the recorded answers of kube-scheduler 1.34.

use berth_tests::precompile;

use crate::*;

/// Gives each probe, with its feasible nodes and its scores in the form of the cases.
fn judge_probes(desk: Desk, args: &str, mut check: impl FnMut(&Value, Value, Value)) {
    let cases = cases("kube-scheduler-verdicts.json");
    let mut desk = desk.with("cluster.json", cases["cluster"].to_string());
    assert_eq!(items(&cases["probes"]).len(), 120);
    for probe in items(&cases["probes"]) {
        desk = desk.with("stdin", probe["pod"].to_string());
        let output = desk.json(&format!("--explain cluster.json - {args}"));
        let feasible = Vec::from_iter(items(&output["pods"][0]["nodes"]).iter().filter(|it| it["feasible"] == true));
        let mut scores = json!({});
        // kube-scheduler does not score a lone node.
        for node in feasible.iter().filter(|_| feasible.len() > 1) {
            for (plugin, score) in node["scores"].as_object().unwrap() {
                scores[plugin][node["name"].as_str().unwrap()] = score.clone();
            }
        }
        check(probe, feasible.iter().map(|node| node["name"].clone()).collect(), scores);
    }
}

#[test]
fn every_probe_gets_kube_schedulers_nodes_and_scores() {
    judge_probes(Desk::new(), "", |probe, feasible, scores| {
        assert_eq!(
            [&feasible, &scores],
            [&probe["feasible"], &probe["scores"]],
            "{}",
            probe["pod"]["metadata"]["name"]
        );
    });
}

#[test]
fn the_image_locality_plugin_scores_as_kube_schedulers_does() {
    let plugin = dist("plugins/image-locality.wasm");
    precompile(&plugin);
    let (desk, mut above_zero) = (Desk::new().with("image-locality.wasm", fs::read(plugin).unwrap()), 0);
    judge_probes(desk, "--plugin image-locality.wasm", |probe, _, scores| {
        let ours = &scores["image-locality"];
        assert_eq!(*ours, probe["scores"]["ImageLocality"], "{}", probe["pod"]["metadata"]["name"]);
        above_zero += ours.as_object().map_or(0, |scores| scores.values().filter(|score| **score != 0).count());
    });
    assert!(above_zero > 100, "{above_zero}");
}

#[test]
fn every_resource_case_fits_or_not_as_in_kube_scheduler() {
    let cases = cases("resource-fit.json");
    assert_eq!(items(&cases["cases"]).len(), 12);
    for case in items(&cases["cases"]) {
        let output = Desk::new().with_objects("case.json", items(&case["objects"])).json("case.json");
        let [pod] = items(&output["pods"]) else { panic!("{output}") };
        assert_eq!(pod["node"].is_string(), case["fits"], "{}", case["name"]);
    }
}
