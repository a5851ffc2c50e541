//! A replay's charts and waits.

use super::*;
use crate::history::finished;

pub fn check_charts_and_waits(browser: &Browser) {
    let objects =
        [node("only", 2), finished("first", 1000, 10), finished("second", 2000, 30), finished("huge", 9000, 1)];
    show(browser, &objects, "--replay");
    assert_eq!(text(browser, "#answer"), "2 of 3 pods start.");
    assert!(!text(browser, "#summary").contains("nodes used"));
    assert_eq!(browser.texts("#replay h3"), ["Waiting pods", "Requested cpu"]);
    assert_eq!(browser.texts("#replay .peak"), ["Peak 2, at 0 s", "Peak 2, at 10 min"]);
    assert_eq!(browser.texts("#replay figure:last-child .y-tick"), ["0", "1", "2"]);
    assert_eq!(browser.texts("#replay figure:last-child .x-tick"), ["0 s", "10 min", "20 min", "30 min", "40 min"]);
    let waits = ["default/huge", "never starts", "default/second", "10 min", "default/first", "0 s"];
    assert_eq!(browser.texts("#longest td"), waits);
}
