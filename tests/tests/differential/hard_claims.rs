//! Claims that take much backtracking, and devices for them. The sizes are what kube-scheduler ends in a moment.

use berth_tests::devices::{claim, class, selectors, slice};
use berth_tests::{Value, json};

use crate::dice::Dice;

const ROOT: &str = "resource.kubernetes.io/pcieRoot";
const SLOTS: u64 = 7;

fn driver(sort: &str) -> String {
    format!("{sort}.hard.example.com")
}

fn pool(node: &str, sort: &str, devices: Vec<Value>) -> Value {
    let mut pool = slice(node, devices);
    pool["metadata"]["name"] = format!("{node}-{sort}").into();
    pool["spec"]["driver"] = driver(sort).into();
    pool
}

pub fn classes() -> [Value; 3] {
    ["card", "port", "partition"].map(|sort| class(sort, &format!("device.driver == '{}'", driver(sort))))
}

/// Cards, and ports that some of their PCIe roots lack.
pub fn paired_devices(dice: &Dice, node: &str) -> [Value; 2] {
    let per_root = dice.pick(&[1, 1, 2]);
    let device = |index: u64| json!({"name": format!("d{index}"), "attributes": {ROOT: {"int": index / per_root}}});
    let first_port = dice.number(0..=2);
    let ports = dice.some(90, first_port..first_port + SLOTS);
    [pool(node, "card", (0..SLOTS).map(device).collect()), pool(node, "port", ports.into_iter().map(device).collect())]
}

/// One board's partitions, which overlap. The wide ones come first.
pub fn partitions(dice: &Dice, node: &str) -> Value {
    let slots = |first: u64, width: u64| {
        Value::from_iter((first..first + width).map(|slot| (format!("slot-{slot}"), json!({"value": "1"}))))
    };
    let mut devices = Vec::new();
    for width in [4, 2, 1] {
        for first in dice.some(95, (0..=SLOTS - width).step_by(width as usize)) {
            devices.push(json!({
                "name": format!("p{width}-{first}"),
                "attributes": {"width": {"int": width}},
                "consumesCounters": [{"counterSet": "board", "counters": slots(first, width)}],
            }));
        }
    }
    let mut pool = pool(node, "partition", devices);
    pool["spec"]["sharedCounters"] = json!([{"name": "board", "counters": slots(0, SLOTS)}]);
    pool
}

fn request(sort: &str, number: u64) -> Value {
    json!({"name": format!("{sort}-{number}"), "exactly": {"deviceClassName": sort}})
}

/// Cards that each need a port on their root. All the cards are asked for first.
pub fn claim_for_pairs(dice: &Dice, name: &str) -> Value {
    let pairs = 0..dice.number(4..=6);
    let requests = ["card", "port"].map(|sort| Vec::from_iter(pairs.clone().map(|pair| request(sort, pair))));
    let on_one_root =
        |pair| json!({"requests": [format!("card-{pair}"), format!("port-{pair}")], "matchAttribute": ROOT});
    let mut claim = claim(name, 1);
    claim["spec"]["devices"] =
        json!({"requests": requests.concat(), "constraints": Vec::from_iter(pairs.map(on_one_root))});
    claim
}

/// One request for each partition. The last may need a wide one.
pub fn claim_for_partitions(dice: &Dice, name: &str) -> Value {
    let mut requests = Vec::from_iter((0..dice.number(5..=SLOTS)).map(|number| request("partition", number)));
    let wide = selectors(&format!("device.attributes['{}'].width > 1", driver("partition")));
    requests.last_mut().unwrap()["exactly"]["selectors"] = dice.maybe(40, wide);
    let mut claim = claim(name, 1);
    claim["spec"]["devices"] = json!({"requests": requests});
    claim
}
