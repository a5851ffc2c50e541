//! The `load-aware` plugin as a module.

use berth_tests::objects::{node, pod};
use berth_tests::{ControlPlane, Value, config, dist, json, precompile, simulate, wait_until};

use crate::metrics_server::{MetricsServer, sample};
use crate::support::{cluster, start};

fn load_aware() -> Value {
    let plugin = dist("plugins/load-aware.wasm");
    precompile(&plugin);
    config(&[("load-aware", &plugin, json!({"timeout": "60s"}))])
}

#[test]
fn a_changed_sample_arrives_by_polling() {
    const AGE: &str = r#"berth_polled_kind_age_seconds{group="metrics.k8s.io",resource="nodes"}"#;
    let plane = ControlPlane::start();
    let api = &plane.api;
    api.create_all(&[node("a", 10), node("b", 10)]);
    let metrics = MetricsServer::start(&plane, vec![sample("a", 9500), sample("b", 9900)]);
    let shim = start(&plane, &load_aware());
    let waiting = api.create(&pod("waiting", 100));
    api.wait_unschedulable(&waiting, "2 node(s) would use too much CPU");
    wait_until("the age to be reported", || shim.get("/metrics").1.contains(AGE));

    metrics.set(vec![sample("a", 9500), sample("b", 1000)]);
    assert_eq!(api.wait_bound(&waiting), "b");
}

#[test]
fn a_burst_leaves_the_busiest_node_less_loaded_than_the_default_profile_does() {
    const CPUS: u32 = 32;
    const POD_MILLICORES: u32 = 400;
    let used = |number: u32| (number - 1) * 2000;
    let samples = (1..=10).map(|number| sample(&format!("n{number}"), used(number)));
    let burst = (0..200).map(|number| pod(&format!("web-{number}"), POD_MILLICORES));
    let objects = cluster(10, CPUS, samples.chain(burst));

    let busiest_percent = |config: &Value| {
        let pods = simulate(config, &objects);
        assert_eq!(pods.iter().filter(|pod| pod["node"].is_string()).count(), 200);
        let count = |number| pods.iter().filter(|pod| pod["node"] == format!("n{number}")).count() as u32;
        (1..=10).map(|number| (used(number) + count(number) * POD_MILLICORES) / (CPUS * 10)).max().unwrap()
    };
    let (default, aware) = (busiest_percent(&config(&[])), busiest_percent(&load_aware()));
    println!("the busiest node's CPU: {default}% with the default profile, {aware}% with load-aware");
    assert!(aware < default, "{aware}% is not below {default}%");
}
