//! Claims that take much searching.

use berth_tests::devices::*;
use berth_tests::objects::node;

use crate::*;

const ROOT: &str = "resource.kubernetes.io/pcieRoot";

fn sort_class(sort: &str) -> Value {
    class(sort, &format!("device.attributes['{DRIVER}'].sort == '{sort}'"))
}

fn request(name: String, class: &str) -> Value {
    json!({"name": name, "exactly": {"deviceClassName": class}})
}

fn user(name: &str, requests: Vec<Value>, constraints: Vec<Value>) -> [Value; 2] {
    let mut claim = claim(name, 1);
    claim["spec"]["devices"] = json!({"requests": requests, "constraints": constraints});
    [claim, pod_with(name, &[name])]
}

fn pods(objects: &[Value]) -> Value {
    Desk::new().with_objects("in.json", objects).json("in.json")["pods"].take()
}

fn names(pod: &Value) -> Vec<&str> {
    items(&pod["devices"]).iter().map(|it| it["device"].as_str().unwrap()).collect()
}

#[track_caller]
fn assert_proven_impossible(pod: &Value) {
    let message = pod["message"].as_str().unwrap();
    assert!(message.contains("cannot allocate all claims") && !message.contains("timed out"), "{message}");
}

/// A node with so many GPUs, of which the first `unpaired` have no NIC on their root.
fn paired_node(name: &str, count: usize, unpaired: usize) -> [Value; 2] {
    let device = |sort: &str, root: usize| json!({"name": format!("{sort}-{root}"), "attributes": {"sort": {"string": sort}, ROOT: {"int": root}}});
    let gpus = (0..count).map(|root| device("gpu", root));
    [node(name, 8), slice(name, gpus.chain((unpaired..count).map(|root| device("nic", root))).collect())]
}

fn pairs_user(pairs: usize) -> Vec<Value> {
    let requests = ["gpu", "nic"].map(|sort| Vec::from_iter((0..pairs).map(|it| request(format!("{sort}{it}"), sort))));
    let constraint = |pair| json!({"requests": [format!("gpu{pair}"), format!("nic{pair}")], "matchAttribute": ROOT});
    [[sort_class("gpu"), sort_class("nic")], user("x", requests.concat(), (0..pairs).map(constraint).collect())]
        .concat()
}

#[test]
fn gpus_are_paired_with_nics_on_their_roots() {
    for (count, pairs) in [(8, 6), (16, 12)] {
        let pods = pods(&[&paired_node("a", count, count - pairs)[..], &pairs_user(pairs)].concat());
        let expected =
            ["gpu", "nic"].map(|it| Vec::from_iter((count - pairs..count).map(|root| format!("{it}-{root}"))));
        assert_eq!(names(&pods[0]), expected.concat(), "{}", pods[0]["message"]);
    }
    assert_proven_impossible(&pods(&[&paired_node("a", 8, 2)[..], &pairs_user(7)].concat())[0]);
}

#[test]
fn many_hopeless_nodes_do_not_hide_the_one_that_fits() {
    let mut objects = Vec::from_iter((0..300).flat_map(|number| paired_node(&format!("a{number}"), 10, 3)));
    objects.extend(paired_node("z", 10, 2));
    objects.extend(pairs_user(8));
    assert_eq!(pods(&objects)[0]["node"], "z");
}

/// Node `a`, whose boards each have seven slots, and partitions of these widths at every place.
fn partitioned_node(boards: usize, widths: &[usize]) -> Vec<Value> {
    let slots = |first: usize, width: usize| {
        Value::from_iter((first..first + width).map(|slot| (format!("slot-{slot}"), json!({"value": "1"}))))
    };
    let mut devices = Vec::new();
    for board in 0..boards {
        for (width, first) in widths.iter().flat_map(|width| (0..=7 - width).map(move |first| (*width, first))) {
            let counters = json!([{"counterSet": format!("b{board}"), "counters": slots(first, width)}]);
            devices.push(json!({"name": format!("b{board}-w{width}-{first}"), "consumesCounters": counters}));
        }
    }
    let mut pool = slice("a", devices);
    pool["spec"]["sharedCounters"] =
        (0..boards).map(|board| json!({"name": format!("b{board}"), "counters": slots(0, 7)})).collect();
    vec![node("a", 8), gpu_class(), pool]
}

fn separate_requests(count: usize) -> [Value; 2] {
    user("x", (0..count).map(|number| request(format!("r{number}"), "gpu")).collect(), Vec::new())
}

#[test]
fn seven_partitions_fit_only_if_all_are_narrow() {
    let with = |count| pods(&[&partitioned_node(1, &[7, 4, 3, 2, 1])[..], &separate_requests(count)].concat());
    assert_eq!(names(&with(7)[0]), Vec::from_iter((0..7).map(|first| format!("b0-w1-{first}"))));
    assert_proven_impossible(&with(8)[0]);
}

#[test]
fn equal_requests_are_not_tried_in_every_order() {
    let with = |count| pods(&[&partitioned_node(8, &[3])[..], &separate_requests(count)].concat());
    assert_eq!(names(&with(16)[0]).len(), 16);
    assert_proven_impossible(&with(17)[0]);
}

#[test]
fn alike_devices_are_not_tried_in_every_order() {
    let mut devices = gpus(20);
    devices.iter_mut().for_each(|device| device["allowMultipleAllocations"] = true.into());
    let share = |number: usize| {
        let mut request = request(format!("r{number}"), "gpu");
        request["exactly"]["capacity"] = json!({"requests": {"memory": format!("{}Gi", 41 + number)}});
        request
    };
    let cluster = [node("a", 8), gpu_class(), slice("a", devices)];
    assert_proven_impossible(&pods(&[&cluster[..], &user("x", (0..21).map(share).collect(), Vec::new())].concat())[0]);
}

#[test]
fn a_search_that_cannot_end_gives_way_to_other_pods() {
    // Each pair has its own constraint, and no two devices are alike, so nothing cuts the search short.
    let mut cluster = paired_node("a", 30, 0);
    for nic in &mut cluster[1]["spec"]["devices"].as_array_mut().unwrap()[45..] {
        nic["attributes"][ROOT]["int"] = (-1).into();
    }
    let plain = user("y", vec![request("r".into(), "gpu")], Vec::new());
    let pods = pods(&[&cluster[..], &pairs_user(16), &plain].concat());
    assert!(pods[0]["message"].as_str().unwrap().contains("timed out trying to allocate devices"), "{}", pods[0]);
    assert_eq!(names(&pods[1]), ["gpu-0"]);
}
