//! What the extender remembers of the pods that it rejects.

use std::fs;

use berth_tests::{ControlPlane, Shim, Value, json, wait_until};

use crate::direct::{post, wait_rejected};
use crate::{gate, gatekeeper, labelled_node, stock_pod};

const NODES: usize = 1000;
const REPLICAS: usize = 1000;

fn reject(shim: &Shim, pod: &Value, nodes: &[String]) {
    let (_, reply) = post(shim, "filter", json!({"Pod": pod, "NodeNames": nodes}).to_string().as_bytes());
    assert_eq!(reply["NodeNames"], json!([]));
}

fn resident_kib(shim: &Shim) -> usize {
    let status = fs::read_to_string(format!("/proc/{}/status", shim.pid())).unwrap();
    let line = status.lines().find_map(|line| line.strip_prefix("RssAnon:")).unwrap();
    line.split_whitespace().next().unwrap().parse().unwrap()
}

#[test]
fn rejected_pods_share_their_list_of_nodes_and_are_retried_only_for_those() {
    let plane = ControlPlane::start();
    let api = &plane.api;
    let names: Vec<_> = (0..NODES).map(|number| format!("n{number}")).collect();
    api.create_all(&Vec::from_iter(names.iter().map(|name| labelled_node(name, json!({"gate": "rack"})))));
    api.create_all(&[labelled_node("apart", json!({"gate": "other"})), gate("rack", "shut"), gate("other", "shut")]);
    let shim = Shim::start("extender", &plane.file("kubeconfig"), &gatekeeper());
    wait_rejected(&shim, "n0");

    let reject_replicas = |numbers: std::ops::Range<usize>| {
        for number in numbers {
            let mut pod = stock_pod(&format!("replica-{number}"), 0, json!({}));
            pod["metadata"]["uid"] = format!("uid-{number}").into();
            reject(&shim, &pod, &names);
        }
    };
    reject_replicas(0..100);
    let before = resident_kib(&shim);
    reject_replicas(100..100 + REPLICAS);
    let growth = resident_kib(&shim).saturating_sub(before);
    assert!(growth * 1024 < 2 * NODES * REPLICAS, "{growth} KiB is over 2 bytes for each pod and node");

    // In the order of their UIDs, in which they are checked.
    let mut pods = ["one", "two"].map(|name| api.create(&stock_pod(name, 0, json!({}))));
    pods.sort_by_key(|pod| pod["metadata"]["uid"].to_string());
    let [offered_rack, offered_apart] = pods;
    reject(&shim, &offered_rack, &names);
    reject(&shim, &offered_apart, &["apart".into()]);
    let is_retried = |pod| api.get(pod)["metadata"]["annotations"]["berth/retry"].is_string();
    api.delete(&gate("other", ""));
    wait_until("a retry on the node that has opened", || is_retried(&offered_apart));
    assert!(!is_retried(&offered_rack));
    api.delete(&gate("rack", ""));
    wait_until("a retry on the rack", || is_retried(&offered_rack));
}
