//! The lists of pods, and why each is where it is.

use berth_tests::objects::workload;
use berth_tests::wait_until;

use super::*;

const HOSTILE: &str = "</script><img src=x onerror=alert(1)><!--";

pub fn check_the_winner(browser: &Browser) {
    show(browser, &[node("large", 8), node("small", 2), node("tiny", 0), pod("web", 1000)], "--explain");
    browser.click("#pods td button");
    let why = text(browser, "#verdicts .why");
    assert!(why.starts_with("large beats small by") && why.contains("NodeResourcesFit decides most"), "{why}");
    assert!(browser.texts("#verdicts th").contains(&"TaintToleration ×3".into()));
    let points = browser.texts("#verdicts tbody tr:first-child .numeric");
    let points = Vec::from_iter(points.iter().map(|it| it.parse::<u32>().unwrap()));
    assert_eq!(points[0], points[1..].iter().sum::<u32>());
    assert_eq!(
        browser.texts("#verdicts td:nth-child(2)"),
        ["chosen", "feasible", "NodeResourcesFit: Insufficient cpu"]
    );

    show(browser, &[node("one", 8), node("other", 8), pod("web", 1000)], "--explain");
    browser.click("#pods td button");
    assert!(text(browser, "#verdicts .why").starts_with("one ties at"));
}

#[test]
fn too_many_verdicts_are_refused_with_a_way_to_narrow_them() {
    let mut objects = Vec::from_iter((0..5000).map(|number| node(&format!("node-{number}"), 4)));
    objects.push(workload("Deployment", "web", 100, json!({"replicas": 2000})));
    let desk = Desk::new().with_objects("in.json", &objects);
    desk.assert_refused("-o html --explain in.json", &["2000 pods on 5000 nodes", "--explain-pod default/web-0"]);
    let answer = desk.json("--explain-pod web-7 in.json");
    let explained =
        items(&answer["pods"]).iter().filter_map(|pod| Some((&pod["name"], pod["nodes"].as_array()?.len())));
    assert_eq!(Vec::from_iter(explained), [(&json!("web-7"), 5000)]);
}

pub fn check_searching(browser: &Browser) {
    show(browser, &[node("only", 4), workload("Deployment", "web", 1000, json!({"replicas": 7}))], "");
    for word in ["insufficient", "none"] {
        browser.type_into("#pods input", word);
        assert_eq!(browser.texts("#pods td:first-child"), ["default/web-4", "default/web-5", "default/web-6"]);
        assert_eq!(text(browser, "#pods .count"), "3 of 7 rows");
    }
}

pub fn check_uncontrolled_pods(browser: &Browser) {
    let mut objects = Vec::from_iter((0..40).map(|number| node(&format!("node-{number}"), 4)));
    let bare = |number| set(pod(&format!("bare-{number}"), 1), "spec.nodeName", format!("node-{}", number % 40));
    objects.extend((0..3000).map(bare));
    show(browser, &objects, "--repack");
    assert_eq!(browser.texts("#notes li"), ["3,000 pods have no controller, and so would not come back"]);
    browser.click("#notes summary");
    wait_until("the list to unfold", || browser.texts("#notes .count") == ["3,000 rows"]);
}

/// Spreading leaves no room for the large pod, and packing does.
pub fn check_a_comparison(browser: &Browser) {
    let objects = [node("a", 4), node("b", 4), pod("one", 2000), pod("two", 2000), pod("whole", 4000)];
    let picky = set(pod("picky", 1), "spec.nodeSelector.disk", "ssd");
    show(browser, &[&objects[..], &[picky]].concat(), "--compare packing.yaml");
    assert!(text(browser, "#answer").contains("packing.yaml takes pods without a node from 2 to 1"));
    let labels = browser.texts("#summary .side > h3");
    assert!(labels[0].starts_with("A: ") && labels[1] == "B: packing.yaml", "{labels:?}");
    assert_eq!(browser.texts("#unplaced .side > h3"), labels);
    assert!(browser.texts("#unplaced .side-0 summary").contains(&"1 Insufficient cpu".into()));
    assert_eq!(browser.texts("#unplaced .side-1 summary").len(), 1);
    assert_eq!(browser.texts("#differences th")[1..], labels);
}

pub fn check_hostile_names(browser: &Browser) {
    let (mut node, mut pod) = (zoned(HOSTILE, 1, HOSTILE), pod(HOSTILE, 0));
    node["spec"]["taints"] = json!([{"key": HOSTILE, "effect": "NoSchedule"}]);
    (node["metadata"]["uid"], pod["metadata"]["uid"]) = ("1".into(), "2".into());
    show(browser, &[node, pod], "--explain");
    browser.click(".zone .node");
    browser.click("#pods td button");
    for selector in [".zone h3", ".details h3", "#pods td button", "#verdicts h2", "#verdicts td"] {
        assert!(text(browser, selector).contains(HOSTILE), "{selector}");
    }
    assert!(browser.texts("img, [src], [href]").is_empty());
}
