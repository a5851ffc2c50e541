//! What the server's threads do without the scheduling thread.

use std::fs;
use std::io::Write;
use std::net::TcpStream;

use berth_tests::{ControlPlane, Shim, config, json, wait_until};

use crate::direct::{filter, post};
use crate::protobuf_abi::GUEST;
use crate::{gatekeeper, labelled_node, stock_pod};

fn reload(shim: &Shim, config: &berth_tests::Value) {
    let applied = || shim.metric("berth_reloads_total", &["applied"]);
    let before = applied();
    fs::write(shim.directory.path().join("config.json"), config.to_string()).unwrap();
    wait_until("the reload", || applied() > before);
    shim.wait_ready();
}

/// A guest of the protobuf ABI reads nodes in a form that the gatekeeper does not need.
fn requests_are_parsed_for_the_plugins_that_are_live(shim: &Shim) {
    let guest = shim.directory.path().join("guest.wasm");
    fs::write(&guest, wat::parse_str(GUEST).unwrap()).unwrap();
    reload(shim, &config(&[("guest", &guest, json!({"guestConfig": "MARK"}))]));
    let nodes = [labelled_node("n1", json!({"note": "MARK"})), labelled_node("n2", json!({}))];
    let request = json!({"Pod": stock_pod("web", 0, json!({})), "Nodes": {"items": nodes}});
    let (_, reply) = post(shim, "filter", request.to_string().as_bytes());
    assert_eq!(reply["Nodes"]["items"], json!([nodes[0]]), "{reply}");
    assert_eq!(reply["FailedAndUnresolvableNodes"], json!({"n2": "unmarked"}));
}

fn a_bad_request_is_refused_while_a_plugin_hangs(shim: &Shim) {
    reload(shim, &gatekeeper());
    assert_eq!(filter(shim, &stock_pod("web", 0, json!({})), "watched")["NodeNames"], json!(["watched"]));

    let mut spinning = stock_pod("spinning", 0, json!({}));
    spinning["metadata"]["labels"] = json!({"spin": ""});
    let body = json!({"Pod": spinning, "NodeNames": ["watched"]}).to_string();
    let mut stream = TcpStream::connect(&shim.address).unwrap();
    write!(stream, "POST /filter HTTP/1.1\r\nHost: berth\r\nContent-Length: {}\r\n\r\n{body}", body.len()).unwrap();
    wait_until("the scheduling thread to hang", || shim.metric("berth_scheduler_responsive", &[]) == 0.0);

    for body in ["{", r#"{"Pod": {"spec": {"containers": 7}}, "NodeNames": ["watched"]}"#] {
        assert_eq!(post(shim, "filter", body.as_bytes()).0, 400, "{body}");
    }
    stream.set_nonblocking(true).unwrap();
    assert!(stream.peek(&mut [0]).is_err(), "the refusals waited for the plugin");
}

#[test]
fn requests_are_parsed_off_the_scheduling_thread() {
    let plane = ControlPlane::start();
    plane.api.create(&labelled_node("watched", json!({})));
    let shim = Shim::start("extender", &plane.file("kubeconfig"), &gatekeeper());
    requests_are_parsed_for_the_plugins_that_are_live(&shim);
    a_bad_request_is_refused_while_a_plugin_hangs(&shim);
}
