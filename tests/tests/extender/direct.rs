//! Calls made by the test itself.

use std::collections::BTreeSet;
use std::fs;
use std::io::{BufRead, BufReader, Write};
use std::net::TcpStream;
use std::process::Command;

use berth_tests::{ControlPlane, Shim, Value, dist, json, repository, wait_for, wait_until};

use crate::{gate, gatekeeper, labelled_node, stock_pod};

const UNKNOWN: &str = "node(s) were not yet known to the extender";

pub fn post(shim: &Shim, verb: &str, body: &[u8]) -> (u16, Value) {
    let request = ureq::post(format!("http://{}/{verb}", shim.address)).config().proxy(None);
    let mut response = request.http_status_as_error(false).build().send(body).unwrap();
    (response.status().as_u16(), serde_json::from_slice(&response.body_mut().read_to_vec().unwrap()).unwrap())
}

pub fn filter(shim: &Shim, pod: &Value, node: &str) -> Value {
    post(shim, "filter", json!({"Pod": pod, "NodeNames": [node]}).to_string().as_bytes()).1
}

/// Waits until the extender has seen what makes its plugin reject a node.
pub fn wait_rejected(shim: &Shim, node: &str) {
    wait_until("the extender to catch up", || {
        let reply = filter(shim, &stock_pod("probe", 0, json!({})), node);
        reply["FailedAndUnresolvableNodes"][node].as_str().is_some_and(|reason| reason != UNKNOWN)
    });
}

fn recorded(shim: &Shim, name: &str) -> Value {
    let body = fs::read(repository(&format!("tests/fixtures/wire/{name}.request.json"))).unwrap();
    let (status, mut reply) = post(shim, name.split('-').next().unwrap(), &body);
    assert_eq!(status, 200, "{name}: {reply}");
    // The order of nodes means nothing.
    for list in ["", "/NodeNames"] {
        if let Some(Value::Array(items)) = reply.pointer_mut(list) {
            items.sort_by_key(Value::to_string);
        }
    }
    reply
}

fn passed(reply: &Value) -> BTreeSet<&str> {
    reply["Nodes"]["items"].as_array().unwrap().iter().map(|node| node["metadata"]["name"].as_str().unwrap()).collect()
}

#[test]
fn recorded_unknown_and_broken_requests_are_all_answered() {
    let plane = ControlPlane::start();
    let (api, shim) = (&plane.api, Shim::start("extender", &plane.file("kubeconfig"), &gatekeeper()));

    // A node that is sent whole needs no watch, and is not kept.
    assert_eq!(passed(&recorded(&shim, "filter-full")), ["n1", "n2", "n3", "n4"].into());
    assert_eq!(recorded(&shim, "filter-names")["FailedAndUnresolvableNodes"]["n1"], UNKNOWN);
    assert_eq!(recorded(&shim, "preempt-names"), json!({"NodeNameToMetaVictims": {}}));
    let early = api.create(&stock_pod("early", 0, json!({})));
    assert_eq!(filter(&shim, &early, "n1")["NodeNames"], json!([]));

    api.create(&gate("rack", "rack is busy"));
    let labels = [json!({"score": "74"}), json!({"score": "100"}), json!({}), json!({"gate": "rack"})];
    for (index, labels) in labels.into_iter().enumerate() {
        api.create(&labelled_node(&format!("n{}", index + 1), labels));
    }
    wait_for("the pod to be retried", || api.get(&early)["metadata"]["annotations"].get("berth/retry").cloned());
    wait_rejected(&shim, "n4");

    let (names, full) = (recorded(&shim, "filter-names"), recorded(&shim, "filter-full"));
    assert_eq!([&names["NodeNames"], &json!(passed(&full))], [&json!(["n1", "n2", "n3"]); 2]);
    for reply in [names, full] {
        assert_eq!(reply["FailedAndUnresolvableNodes"], json!({"n4": "rack is busy"}));
    }
    for name in ["prioritize-names", "prioritize-full"] {
        assert_eq!(recorded(&shim, name), json!([{"Host": "n1", "Score": 7}, {"Host": "n2", "Score": 10}]));
    }
    for (name, uid) in [
        ("preempt-names", "bdea2415-f12f-411c-bcbd-c7bcbe9324dd"),
        ("preempt-full", "d7a3fd79-9351-471d-b48a-f0a0aca8b9d7"),
    ] {
        let victims = json!({"n2": {"Pods": [{"UID": uid}], "NumPDBViolations": 0}});
        assert_eq!(recorded(&shim, name), json!({"NodeNameToMetaVictims": victims}));
    }

    let mut failing = stock_pod("failing", 0, json!({}));
    failing["metadata"]["labels"] = json!({"fail": ""});
    assert_eq!(filter(&shim, &failing, "n1")["Error"], "running Filter plugin \"gatekeeper\": 100 percent broken");

    let deep = format!(r#"{{"NodeNames": [], "Pod": {{"status": {}1{}}}}}"#, "[".repeat(100_000), "]".repeat(100_000));
    let broken = [
        "",
        "null",
        "[]",
        "{}",
        r#"{"Pod": {"metadata""#,
        r#"{"Pod": null, "Nodes": null, "NodeNames": ["n1"]}"#,
        r#"{"Pod": 7, "NodeNames": ["n1"]}"#,
        r#"{"Pod": {"spec": {"containers": 7}}, "NodeNames": ["n1"]}"#,
        r#"{"Pod": {}, "NodeNames": [null]}"#,
        r#"{"Pod": {}, "Nodes": {"items": [{"metadata": {"name": "ghost"}}, null]}}"#,
        &deep,
    ];
    for verb in ["filter", "prioritize", "preempt"] {
        for body in broken.iter().map(|body| body.as_bytes()).chain([&b"\xff\xfe"[..]]) {
            let (status, reply) = post(&shim, verb, body);
            assert!(
                status == 400 && reply["Error"].is_string(),
                "{verb} {:.80}: {reply}",
                body.escape_ascii().to_string()
            );
        }
    }
    assert_eq!(shim.get("/filter").0, 405);
    let mut stream = TcpStream::connect(&shim.address).unwrap();
    stream.write_all(b"POST /filter HTTP/1.1\r\nHost: berth\r\nContent-Length: 268435457\r\n\r\n").unwrap();
    assert_eq!(BufReader::new(stream).lines().next().unwrap().unwrap(), "HTTP/1.1 413 Payload Too Large");
    assert_eq!(recorded(&shim, "filter-names")["NodeNames"], json!(["n1", "n2", "n3"]));
    assert_eq!(shim.metric("scheduler_cache_size", &["nodes"]), 4.0);

    // Nor can a reload bring in a hook that an extender cannot serve.
    let mut config = gatekeeper();
    config["profiles"][0]["plugins"]["permit"] = json!({});
    fs::write(shim.directory.path().join("config.json"), config.to_string()).unwrap();
    wait_until("a refusal", || shim.log().contains("has a Permit hook"));
    assert_eq!(recorded(&shim, "filter-names")["NodeNames"], json!(["n1", "n2", "n3"]));
}

#[test]
fn a_plugin_with_reserve_or_permit_is_refused_with_a_pointer_to_run() {
    for (plugin, hook) in [("plugins/topology.wasm", "Reserve"), ("test-plugins/gatekeeper.wasm", "Permit")] {
        let (mut command, cache) = (Command::new(dist("bin/scheduler-shim")), tempfile::tempdir().unwrap());
        command.args(["extender", "--print-scheduler-config", "--plugin"]).arg(dist(plugin));
        let output = command.arg("--cache-dir").arg(cache.path()).output().unwrap();
        let error = String::from_utf8(output.stderr).unwrap();
        assert_eq!(output.status.code(), Some(2));
        assert!(error.contains(&format!("has a {hook} hook")) && error.contains("`scheduler-shim run`"), "{error}");
    }
}
