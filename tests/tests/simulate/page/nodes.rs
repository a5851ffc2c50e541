//! The question, the answer, and the map of nodes.

use super::*;

fn looks(browser: &Browser, selector: &str) -> Value {
    let colour = "(it) => getComputedStyle(it).backgroundColor + getComputedStyle(it).backgroundImage";
    browser.evaluate(&format!("[...document.querySelectorAll('{selector}')].map({colour})"))
}

pub fn check_a_replaced_zone(browser: &Browser) {
    let objects =
        [zoned("a1", 4, "a"), zoned("b1", 2, "b"), running("small", 1000, "a1"), running("large", 3000, "a1")];
    show(
        browser,
        &objects,
        "--remove-nodes topology.kubernetes.io/zone=a --add-nodes 1 --like b1 --config packing.yaml",
    );
    let question = text(browser, "h1");
    assert!(question.contains("topology.kubernetes.io/zone=a") && question.contains("b1"), "{question}");
    assert!(browser.evaluate("document.title").as_str().unwrap().starts_with(&question));
    assert_eq!(browser.texts("header dd"), ["in.json", "packing.yaml"]);
    assert_eq!(text(browser, "#answer"), "1 of 2 pods finds no node, for this reason: Insufficient cpu.");
    assert_eq!(browser.texts("#nodes .changes li"), ["1 node removed: a1", "1 node added: b1-copy-1"]);
    let squares = ["a1: 100%", "a1: removed", "b1: 0%", "b1-copy-1: not there yet", "b1: 0%", "b1-copy-1: 50%, added"];
    assert_eq!(browser.read(".zone .node", "title"), squares);
    let tops =
        browser.evaluate("[...document.querySelectorAll('.zone .node')].map((it) => it.getBoundingClientRect().top)");
    assert!(tops[0] == tops[1] && tops[2] == tops[4], "a node's two squares are in one row: {tops}");
}

pub fn check_a_plan(browser: &Browser) {
    let bare = set(pod("bare", 1000), "spec.nodeName", "a");
    show(browser, &[node("a", 4), node("b", 4), running("web", 100, "b"), bare], "--consolidate");
    assert!(text(browser, "#answer").starts_with("1 move frees 1 node, with 4 CPUs: b."));
    assert_eq!(browser.texts("#nodes .changes li"), ["1 node freed: b"]);
    let looks = looks(browser, ".zone .node");
    assert_ne!(looks[1], looks[3], "a freed node does not look lightly used");
    assert!(browser.texts(".zone .node")[3].contains("freed"));
    assert_eq!(text(browser, "#plan h2"), "1 move, in order");
    browser.type_into("#plan input", "web");
    assert_eq!(browser.texts("#plan td"), ["default/web", "b", "a"]);
    assert_eq!(text(browser, "#plan .count"), "1 of 1 row");
    assert_eq!(browser.texts("#kept td"), ["a", "a pod has no controller", "default/bare"]);
}

fn with_gpus(name: &str) -> Value {
    let mut node = zoned(name, 8, "a");
    node["status"]["allocatable"]["nvidia.com/gpu"] = "8".into();
    node
}

/// A busy GPU node, an idle one, and a node without GPUs.
pub fn gpu_cluster() -> Vec<Value> {
    let mut trainer = running("trainer", 2000, "busy");
    trainer["spec"]["containers"][0]["resources"]["limits"] = json!({"nvidia.com/gpu": "8"});
    vec![with_gpus("busy"), with_gpus("idle"), zoned("plain", 8, "a"), trainer]
}

pub fn check_looking_up(browser: &Browser) {
    show(browser, &gpu_cluster(), "");
    browser.click(".zone .node:nth-child(2)");
    assert!(text(browser, ".details").starts_with("idle"));
    browser.type_into(".finder input", &format!("trainer{ENTER}"));
    let details = text(browser, ".details");
    for fact in ["busy", "Zone a", "2 of 8", "nvidia.com/gpu\t8 of 8", "default/trainer"] {
        assert!(details.contains(fact), "{fact:?} is not in {details:?}");
    }
}

pub fn check_gpus(browser: &Browser) {
    show(browser, &gpu_cluster(), "");
    browser.click("#nodes option[value='nvidia.com/gpu']");
    assert_eq!(browser.read(".zone .node", "title")[..3], ["busy: 0 idle", "idle: 8 idle", "plain: has none"]);
    let looks = looks(browser, ".zone .node");
    assert!(looks[1] != looks[0] && looks[1] != looks[2] && looks[0] != looks[2], "{looks}");
}
