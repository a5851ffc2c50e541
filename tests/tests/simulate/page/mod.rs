//! `-o html`, in a real browser.

mod comfort;
mod nodes;
mod pods;
mod replay;

use berth_tests::browser::{Browser, Theme};
use berth_tests::objects::{node, owned, pod, set};

use crate::*;

// WebDriver's codes for keys.
const TAB: &str = "\u{e004}";
const ENTER: &str = "\u{e007}";
const ESCAPE: &str = "\u{e00c}";
const RIGHT: &str = "\u{e014}";

/// The other config packs pods tightly.
fn show(browser: &Browser, objects: &[Value], args: &str) {
    let packing = fs::read(repository("examples/packing.yaml")).unwrap();
    let desk = Desk::new().with_objects("in.json", objects).with("packing.yaml", packing);
    let page = desk.out(&format!("-o html in.json {args}"));
    browser.open(&desk.with("page.html", page).0.path().join("page.html"));
}

#[track_caller]
fn text(browser: &Browser, selector: &str) -> String {
    browser.texts(selector).into_iter().next().unwrap_or_else(|| panic!("the page has no {selector}"))
}

fn zoned(name: &str, cpus: u32, zone: &str) -> Value {
    let mut node = node(name, cpus);
    node["metadata"]["labels"]["topology.kubernetes.io/zone"] = zone.into();
    node
}

fn running(name: &str, millicores: u32, node: &str) -> Value {
    set(owned("ReplicaSet", name, pod(name, millicores)), "spec.nodeName", node)
}

/// One test, because a browser is slow to start.
#[test]
fn the_page_shows_each_answer() {
    let browser = Browser::start(Theme::Light);
    browser.resize(1280, 900);
    nodes::check_a_replaced_zone(&browser);
    nodes::check_a_plan(&browser);
    nodes::check_looking_up(&browser);
    nodes::check_gpus(&browser);
    pods::check_the_winner(&browser);
    pods::check_searching(&browser);
    pods::check_uncontrolled_pods(&browser);
    pods::check_a_comparison(&browser);
    pods::check_hostile_names(&browser);
    replay::check_charts_and_waits(&browser);
    comfort::check_the_keyboard(&browser);
    comfort::check_a_narrow_window(&browser);
    assert!(comfort::brightness(&browser, "backgroundColor") > 200);
}
