//! What the chart says of its values, with no cluster.

use berth_tests::{json, run};
use tempfile::TempDir;

use super::helm::{helm, values};
use crate::refusal;

#[test]
fn the_chart_lints_and_refuses_bad_values_by_name() {
    let home = TempDir::new().unwrap();
    let as_subchart = json!({"global": {"region": "a"}, "enabled": true});
    for values in
        [as_subchart, json!({}), values(), json!({"mode": "extender", "extender": {"generateCertificates": true}})]
    {
        run(&mut helm(home.path(), "lint --strict", &values));
    }
    let image = format!("image: \"berth:{}\"", env!("CARGO_PKG_VERSION"));
    assert!(run(&mut helm(home.path(), "template berth", &json!({}))).contains(&image));
    let dated = run(&mut helm(home.path(), "template berth", &json!({"image": {"tag": 20_261_225}})));
    assert!(dated.contains("image: \"berth:20261225\""), "{dated}");
    let notes = |values| run(&mut helm(home.path(), "install berth --dry-run=client", &values));
    let slips = notes(json!({"image": {"tag": 1.1}, "podSecurityContext": {"fsGroup": 1}}));
    let expected = ["the number 1.1", "fsGroup can"];
    assert!(expected.iter().all(|slip| slips.contains(slip)), "{slips}");
    assert!(!notes(values()).contains("WARNING"));
    for (values, complaint) in [
        (json!({"plugins": [{"name": "a", "args": {"guestURL": "https://localhost/a"}}]}), "args.guestURL"),
        (json!({"plugins": [{"name": "a", "configmap": "a"}]}), "configmap"),
        (json!({"plugins": [{"name": "a", "configMap": "a", "url": "oci://localhost/a"}]}), "both url and configMap"),
        (json!({"plugins": [{"name": "a", "reads": ["*"]}]}), "reads"),
        (json!({"plugins": [{"name": "a", "reads": ["secrets"]}]}), "never offered"),
        (json!({"plugins": [{"name": "a", "writes": ["*"]}]}), "writes"),
        (json!({"plugins": [{"name": "a", "profiles": ["other"]}]}), "the profile other"),
        (json!({"config": {"leaderElection": {"leaderElect": false}}}), "one replica"),
        (json!({"plugin": [{"name": "gang"}]}), "'plugin'"),
        (json!({"image": {"digest": ""}}), "'digest'"),
        (json!({"guard": {"enable": false}}), "'enable'"),
        (json!({"answers": {"enable": false}}), "'enable'"),
        (json!({"monitoring": {"alerts": {"enabled": true, "disabled": ["Down"]}}}), "no alert named Down"),
        (json!({"monitoring": {"selector": "{job='berth'}"}}), "selector"),
        (json!({"check": {"resources": {"request": {}}}}), "'request'"),
        (json!({"resources": {"limit": {}}}), "'limit'"),
        (json!({"affinity": {"nodeaffinity": {}}}), "'nodeaffinity'"),
        (json!({"guard": {"port": 10270}}), "must differ"),
        (json!({"guard": {"tlsSecret": "tls"}}), "set guard.token and guard.caBundle"),
        (json!({"guard": {"token": "0".repeat(64)}}), "they need guard.tlsSecret"),
        (json!({"mode": "extender"}), "exactly one of"),
        (json!({"mode": "extender", "extender": {"tlsSecret": "tls", "plainHTTP": true}}), "exactly one of"),
        (json!({"mode": "webhook"}), "mode"),
        (json!({"extender": {"tlsSecret": "tls"}}), "it needs mode: extender"),
    ] {
        let said = refusal(&mut helm(home.path(), "template berth", &values));
        assert!(said.contains(complaint), "{values}: {said}");
    }
}

#[test]
fn an_extenders_notes_give_its_address_and_warn_if_anyone_can_call_it() {
    let home = TempDir::new().unwrap();
    let notes = |extender| {
        let values = json!({"mode": "extender", "extender": extender});
        run(&mut helm(home.path(), "install berth --dry-run=client", &values))
    };
    let open = notes(json!({"plainHTTP": true}));
    assert!(open.contains("urlPrefix: http://berth.berth-system.svc:10270"), "{open}");
    assert!(open.contains("WARNING: any pod"), "{open}");
    let closed = notes(json!({"tlsSecret": "tls", "clusterIP": "fd00::7"}));
    assert!(closed.contains("urlPrefix: https://[fd00::7]:10270"), "{closed}");
    assert!(!closed.contains("WARNING"), "{closed}");
}
