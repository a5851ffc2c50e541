//! Making room for pending pods.

use berth_tests::devices::{allocated, claim, gpu_class, gpus, pod_with, slice};
use berth_tests::objects::node;

use super::*;

const GPU: &str = "nvidia.com/gpu";

fn with_gpus(mut pod: Value, count: u32) -> Value {
    pod["spec"]["containers"][0]["resources"]["requests"][GPU] = count.to_string().into();
    pod
}

/// Ten nodes of 8 GPUs, of which 40 are free. The node with the fewest pods has two.
fn scattered_gpus() -> Vec<Value> {
    let mut objects = Vec::new();
    for position in 0..10 {
        let name = format!("gpu{position}");
        let mut node = node(&name, 64);
        node["status"]["allocatable"][GPU] = "8".into();
        objects.push(node);
        let (pods, each) = if position == 6 { (2, 2) } else { (4, 1) };
        objects.extend(
            (0..pods).map(|number| with_gpus(running(&format!("serve{position}-{number}"), 1000, &name), each)),
        );
    }
    objects.push(with_gpus(pod("train", 1000), 8));
    objects
}

#[test]
fn two_moves_free_a_whole_node_of_gpus() {
    let report = plan(&scattered_gpus(), "--make-room");
    let origins = Vec::from_iter(items(&report["moves"]).iter().map(|it| &it["from"]));
    assert_eq!(origins, ["gpu6", "gpu6"]);
    assert_eq!(report["pods"][0]["node"], "gpu6");
}

#[test]
fn nothing_moves_if_the_limit_is_too_low_for_a_gain() {
    let report = plan(&scattered_gpus(), "--make-room --max-moves 1");
    assert_eq!(moves(&report), "");
    assert_eq!(report["pods"][0]["node"], Value::Null);
}

#[test]
fn nothing_moves_for_a_pod_that_fits_or_that_never_could() {
    for millicores in [1000, 5000] {
        let objects =
            [node("a", 4), node("b", 4), running("web", 2000, "a"), running("api", 2000, "b"), pod("new", millicores)];
        assert_eq!(moves(&plan(&objects, "--make-room")), "");
    }
}

#[test]
fn a_pod_makes_way_for_the_pod_that_makes_way() {
    let cluster = [node("a", 6), node("b", 5), node("c", 2)];
    let pods = [running("large", 4000, "a"), running("small", 2000, "b"), pod("new", 6000)];
    let report = plan(&[cluster, pods].concat(), "--make-room");
    assert_eq!(moves(&report), "small>c large>b");
    assert_eq!(report["pods"][0]["node"], "a");
}

#[test]
fn a_pod_that_moves_gives_up_its_devices() {
    let mut objects = vec![gpu_class(), claim("both", 2), pod_with("train", &["both"])];
    for name in ["a", "b"] {
        let user = set(
            running(&format!("serve{name}"), 100, name),
            "spec.resourceClaims",
            json!([{"name": "gpu", "resourceClaimName": name}]),
        );
        let mut status = allocated(name, "gpu-0");
        status["reservedFor"] = json!([{"resource": "pods", "name": user["metadata"]["name"], "uid": name}]);
        objects.extend([
            node(name, 4),
            slice(name, gpus(2)),
            set(claim(name, 1), "status", status),
            set(user, "metadata.uid", name),
        ]);
    }
    let report = plan(&objects, "--make-room");
    assert_eq!(moves(&report), "servea>b");
    assert_eq!(report["pods"][0]["node"], "a");
    assert_eq!(items(&report["pods"][0]["devices"]).len(), 2);
}
