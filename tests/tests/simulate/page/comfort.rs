//! A narrow window, a dark theme, and the keyboard.

use berth_tests::objects::workload;

use super::nodes::gpu_cluster;
use super::*;

fn show_a_busy_page(browser: &Browser) {
    let name = "a-workload-with-a-very-long-name-that-has-no-place-to-break";
    let objects = [gpu_cluster(), vec![workload("Deployment", name, 500, json!({"replicas": 60}))]].concat();
    show(browser, &objects, "--explain");
}

/// The green of one of the page's colours, from 0 to 255.
pub fn brightness(browser: &Browser, property: &str) -> u64 {
    browser.evaluate(&format!("Number(getComputedStyle(document.body).{property}.split(',')[1])")).as_u64().unwrap()
}

pub fn check_the_keyboard(browser: &Browser) {
    show_a_busy_page(browser);
    let focused = || browser.evaluate("document.activeElement.innerText");
    browser.evaluate("document.querySelector('#nodes select').focus()");
    browser.press(&format!("{TAB}{ENTER}{RIGHT}"));
    assert!(text(browser, ".details").starts_with("idle"));

    browser.evaluate("document.querySelector('#pods td button').focus()");
    browser.press(TAB);
    let pod = focused();
    browser.press(ENTER);
    assert_eq!(text(browser, "#verdicts h2"), pod);
    browser.press(ESCAPE);
    assert_eq!(focused(), pod);

    browser.evaluate("document.querySelector('#pods .more').focus()");
    browser.press(ENTER);
    assert_eq!(browser.texts("#pods tbody tr")[50], focused());
}

pub fn check_a_narrow_window(browser: &Browser) {
    browser.resize(400, 800);
    show_a_busy_page(browser);
    let [shown, needed] =
        ["clientWidth", "scrollWidth"].map(|it| browser.evaluate(&format!("document.documentElement.{it}")));
    assert!(shown == needed && shown.as_u64().unwrap() <= 500, "{needed} px in {shown}");
}

#[test]
fn the_page_follows_a_dark_theme() {
    let browser = Browser::start(Theme::Dark);
    show_a_busy_page(&browser);
    assert!(brightness(&browser, "backgroundColor") < 50 && brightness(&browser, "color") > 200);
}
