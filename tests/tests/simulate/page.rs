//! `-o html`, in a real browser.

use berth_tests::objects::{node, owned, pod, set};
use berth_tests::wait_until;

use crate::browser::Browser;
use crate::*;

const HOSTILE: &str = "</script><img src=x onerror=alert(1)><!--";

fn show(browser: &Browser, objects: &[Value], args: &str) {
    let desk = Desk::new().with_objects("in.json", objects).with("other.yaml", CONFIG_HEAD);
    let page = desk.out(&format!("-o html in.json {args}"));
    browser.open(&desk.with("page.html", page).0.path().join("page.html"));
}

fn zoned(name: &str, cpus: u32, zone: &str) -> Value {
    let mut node = node(name, cpus);
    node["metadata"]["labels"]["topology.kubernetes.io/zone"] = zone.into();
    node
}

fn check_a_lost_zone(browser: &Browser) {
    let [mut small, mut large] = [pod("small", 1000), pod("large", 3000)];
    (small["spec"]["nodeName"], large["spec"]["nodeName"]) = ("a1".into(), "a1".into());
    let objects = [zoned("a1", 4, "a"), zoned("b1", 2, "b"), zoned("b2", 0, "b"), small, large];
    show(browser, &objects, "--remove-nodes topology.kubernetes.io/zone=a --explain");
    assert_eq!(browser.texts("#summary .figures b"), ["1", "1", "1 of 2"]);
    assert!(browser.texts("#summary .note")[0].ends_with("default/small, default/large"));
    assert_eq!(browser.texts("#nodes h3"), ["a (1)", "b (2)", "b (2)"]);
    let titles = ["a1: 100%, 2 pods", "b1: 0%, 0 pods", "b2: 0%, 0 pods", "b1: 50%, 1 pod", "b2: 0%, 0 pods"];
    assert_eq!(browser.read(".zone .node", "title"), titles);
    let colours = browser.read(".zone .node", "style");
    assert!(colours[0] != colours[3] && colours[3] != colours[1] && colours[1] == colours[4], "{colours:?}");
    browser.click("#nodes option[value=pods]");
    assert_eq!(browser.read(".zone .node", "title")[0], "a1: 2%, 2 pods");

    assert_eq!(browser.texts("#unplaced summary"), ["1 Insufficient cpu"]);
    browser.click("#unplaced summary");
    wait_until("the reason's pods", || browser.texts("#unplaced td button") == ["default/large"]);
    browser.click("#pods td button");
    assert_eq!(browser.texts("#verdicts h2"), ["Each node's verdict on default/small"]);
    assert_eq!(browser.texts("#verdicts td:nth-child(2)"), ["chosen", "NodeResourcesFit: Insufficient cpu"]);

    show(browser, &objects, "--repack --compare other.yaml");
    assert_eq!(browser.texts("#summary-before .figures b"), browser.texts("#summary .figures b"));
    assert_eq!(browser.texts("#moves h2"), ["Pods that would move"]);
}

fn check_a_replay(browser: &Browser) {
    let mut objects = vec![node("only", 1), pod("first", 1000), pod("second", 1000)];
    for pod in &mut objects[1..] {
        pod["spec"]["activeDeadlineSeconds"] = 50.into();
    }
    show(browser, &objects, "--replay");
    assert_eq!(browser.texts("#replay td"), ["default/second", "50", "default/first", "0"]);
    assert_eq!(browser.texts("#replay h3")[..2], ["Waiting pods, 0 to 1", "Requested cpu, 0 to 1"]);
    let lines = browser.read("#replay polyline", "points");
    assert!(lines[0].contains(" 0,0 500,0 500,100 ") && lines[1].contains(" 500,0 1000,0 1000,100"), "{lines:?}");
}

fn check_a_plan(browser: &Browser) {
    let web = set(owned("ReplicaSet", "web", pod("web", 1000)), "spec.nodeName", "b");
    let bare = set(pod("bare", 1000), "spec.nodeName", "a");
    show(browser, &[node("a", 4), node("b", 4), web, bare], "--consolidate");
    assert_eq!(browser.texts("#plan td"), ["default/web", "b", "a"]);
    assert_eq!(browser.texts("#freed td"), ["b"]);
    assert_eq!(browser.texts("#kept td"), ["a", "a pod has no controller", "default/bare"]);
}

fn check_hostile_names(browser: &Browser) {
    let (mut node, mut pod) = (zoned(HOSTILE, 1, HOSTILE), pod(HOSTILE, 0));
    node["spec"]["taints"] = json!([{"key": HOSTILE, "effect": "NoSchedule"}]);
    (node["metadata"]["uid"], pod["metadata"]["uid"]) = ("1".into(), "2".into());
    show(browser, &[node, pod], "--explain");
    browser.click("#pods td button");
    for selector in ["#nodes h3", "#pods td button", "#verdicts h2", "#verdicts td"] {
        assert!(browser.texts(selector)[0].contains(HOSTILE), "{selector}");
    }
    assert!(browser.texts("img, [src], [href]").is_empty());
}

fn check_5000_nodes(browser: &Browser) {
    let mut objects = Vec::from_iter((0..5000).map(|it| zoned(&format!("node-{it}"), 4, &format!("zone-{}", it % 5))));
    objects.push(pod("web", 1000));
    show(browser, &objects, "--explain");
    assert_eq!(browser.read(".zone .node", "title").len(), 10_000);
    browser.click("#pods td button");
    assert_eq!(browser.texts("#verdicts tbody tr").len(), 100, "the rest wait to be asked for");
    assert!(browser.texts("#verdicts th").contains(&"NodeResourcesFit".into()));
    browser.click("#verdicts table + button");
    assert_eq!(browser.texts("#verdicts tbody tr").len(), 200);
    browser.type_into("#verdicts input", "node-4999");
    assert_eq!(browser.texts("#verdicts td:first-child"), ["node-4999"]);
}

/// One test, because a browser is slow to start.
#[test]
fn the_page_shows_each_answer_and_every_name_as_text() {
    let browser = Browser::start();
    check_a_lost_zone(&browser);
    check_a_replay(&browser);
    check_a_plan(&browser);
    check_hostile_names(&browser);
    check_5000_nodes(&browser);
}
