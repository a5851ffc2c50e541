//! Resource claims.

use berth_tests::devices::*;
use berth_tests::objects::{node, pod};

use crate::*;

/// Node `a` has these devices, and node `b` has none.
fn cluster(devices: Vec<Value>) -> Vec<Value> {
    vec![node("a", 4), node("b", 8), gpu_class(), slice("a", devices)]
}

fn desk(mut cluster: Vec<Value>, others: impl IntoIterator<Item = Value>) -> Desk {
    cluster.extend(others);
    Desk::new().with_objects("in.json", &cluster)
}

/// Each pod, as `name=device+device`.
fn given(desk: &Desk) -> String {
    let describe = |pod: &Value| {
        let devices = Vec::from_iter(items(&pod["devices"]).iter().map(|it| it["device"].as_str().unwrap()));
        format!(
            "{}={}",
            pod["name"].as_str().unwrap(),
            if pod["node"].is_null() { "-".into() } else { devices.join("+") }
        )
    };
    Vec::from_iter(items(&desk.json("in.json")["pods"]).iter().map(describe)).join(" ")
}

fn message(desk: &Desk) -> String {
    desk.json("in.json")["pods"][0]["message"].as_str().unwrap().into()
}

/// A claim, changed by `edit`, and a pod of the same name that uses it.
fn user(name: &str, count: u32, edit: impl FnOnce(&mut Value)) -> [Value; 2] {
    let mut claim = claim(name, count);
    edit(&mut claim);
    [claim, pod_with(name, &[name])]
}

#[test]
fn every_probe_gets_kube_schedulers_nodes() {
    for (file, count) in [("devices.json", 99), ("devices-alpha.json", 60)] {
        let cases = cases(file);
        let mut desk = Desk::new().with("cluster.json", cases["cluster"].to_string());
        assert_eq!(items(&cases["probes"]).len(), count);
        for probe in items(&cases["probes"]) {
            desk = desk.with_objects("stdin", items(&probe["objects"]));
            let output = desk.json("--explain cluster.json -");
            let feasible = items(&output["pods"][0]["nodes"]).iter().filter(|it| it["feasible"] == true);
            let names: Value = feasible.map(|node| node["name"].clone()).collect();
            assert_eq!(names, probe["feasible"], "{file}, {}: {}", probe["name"], output["pods"][0]["message"]);
        }
    }
}

#[test]
fn claims_are_made_from_templates_and_no_device_is_given_twice() {
    let mut template_pod = pod("", 10);
    template_pod["spec"]["resourceClaims"] = json!([{"name": "gpu", "resourceClaimTemplateName": "one"}]);
    let spec = json!({"parallelism": 3, "template": {"spec": template_pod["spec"]}});
    let job = json!({"apiVersion": "batch/v1", "kind": "Job", "metadata": {"name": "job"}, "spec": spec});
    let desk = desk(cluster(gpus(2)), [template(&claim("one", 1)), job]);
    assert_eq!(given(&desk), "job-0=gpu-0 job-1=gpu-1 job-2=-");

    let pods = desk.json("in.json")["pods"].take();
    let first = json!([{"claim": "job-0-gpu", "request": "gpu", "driver": DRIVER, "pool": "a", "device": "gpu-0"}]);
    assert_eq!(pods[0]["devices"], first);
    assert!(pods[2]["message"].as_str().unwrap().contains("2 cannot allocate all claims"), "{}", pods[2]);
}

#[test]
fn pods_that_share_a_claim_share_its_device_and_node() {
    let desk = desk(cluster(gpus(1)), [claim("both", 1), pod_with("x", &["both"]), pod_with("y", &["both"])]);
    assert_eq!(given(&desk), "x=gpu-0 y=gpu-0");
    assert_eq!(desk.placed("in.json"), "x=a y=a");
}

#[test]
fn constraints_and_alternatives_choose_the_devices() {
    let constrained = |kind: &str| {
        let constraints = json!([{kind: format!("{DRIVER}/numa")}]);
        let both = user("both", 2, |claim| claim["spec"]["devices"]["constraints"] = constraints);
        given(&desk(cluster(gpus(4)), user("first", 1, |_| ()).into_iter().chain(both)))
    };
    assert_eq!(constrained("matchAttribute"), "first=gpu-0 both=gpu-2+gpu-3");
    assert_eq!(constrained("distinctAttribute"), "first=gpu-0 both=gpu-1+gpu-2");

    let alternative = |name, count| json!({"name": name, "deviceClassName": "gpu", "count": count});
    let request = json!({"name": "gpu", "firstAvailable": [alternative("many", 3), alternative("few", 2)]});
    let desk = desk(cluster(gpus(2)), user("x", 1, |claim| claim["spec"]["devices"]["requests"][0] = request));
    assert_eq!(desk.json("in.json")["pods"][0]["devices"][1]["request"], "gpu/few");
}

#[test]
fn an_administrator_gets_devices_that_are_in_use_and_takes_none() {
    let admin = |name| {
        user(name, 1, |claim| {
            *request_of(claim) = json!({"deviceClassName": "gpu", "allocationMode": "All", "adminAccess": true})
        })
    };
    let objects = [admin("early"), user("x", 2, |_| ()), admin("late")];
    assert_eq!(given(&desk(cluster(gpus(2)), objects.concat())), "early=gpu-0+gpu-1 x=gpu-0+gpu-1 late=gpu-0+gpu-1");
}

#[test]
fn a_request_for_all_devices_stops_at_the_first_that_it_cannot_have() {
    let message = |tainted: usize| {
        let mut devices = gpus(4);
        devices[tainted]["taints"] = json!([{"key": "example.com/unhealthy", "effect": "NoSchedule"}]);
        let all_on_one_numa_node = user("x", 1, |claim| {
            *request_of(claim) = json!({"deviceClassName": "gpu", "allocationMode": "All"});
            claim["spec"]["devices"]["constraints"] = json!([{"matchAttribute": "gpu.example.com/numa"}]);
        });
        desk(cluster(devices), all_on_one_numa_node).json("in.json")["pods"][0]["message"].to_string()
    };
    assert!(message(1).contains("cannot allocate all claims"));
    assert!(message(3).contains("cannot add device gpu-2 because a claim constraint would not be satisfied"));
}

#[test]
fn a_device_with_consumable_capacity_is_shared_until_that_is_used_up() {
    let mut devices = gpus(1);
    devices[0]["allowMultipleAllocations"] = true.into();
    devices[0]["capacity"]["memory"]["requestPolicy"] =
        json!({"default": "10Gi", "validRange": {"min": "10Gi", "step": "10Gi"}});
    let part = |name, amount: &str| {
        user(name, 1, |claim| request_of(claim)["capacity"] = json!({"requests": {"memory": amount}}))
    };
    // 41Gi is rounded up to 50Gi.
    let objects = [part("x", "41Gi"), part("y", "31Gi"), part("z", "30Gi")];
    assert_eq!(given(&desk(cluster(devices), objects.concat())), "x=gpu-0 y=- z=gpu-0");
}

#[test]
fn a_class_backs_an_extended_resource() {
    let mut objects = cluster(gpus(3));
    objects[2]["spec"]["extendedResourceName"] = "example.com/gpu".into();
    let wanting = |name| {
        let mut pod = pod(name, 10);
        pod["spec"]["containers"][0]["resources"]["limits"] = json!({"example.com/gpu": 2});
        pod
    };
    assert_eq!(desk(objects, [wanting("x"), wanting("y")]).placed("in.json"), "x=a y=-");
}

#[test]
fn a_bad_expression_holds_up_only_its_own_pod() {
    let endless = "[1,2,3,4,5,6,7,8,9].all(a, ".repeat(8) + "true" + &")".repeat(8);
    for (expression, cause) in [
        ("device.driver ==", "CEL compile error"),
        ("device.drivr == 'x'", "undefined field 'drivr'"),
        ("device.attributes['gpu.example.com'].missing == 1", "CEL runtime error"),
        (&endless, "cost"),
    ] {
        let bad = user("bad", 1, |claim| request_of(claim)["selectors"] = selectors(expression));
        let desk = desk(cluster(gpus(2)), [bad, user("good", 1, |_| ())].concat());
        assert_eq!(given(&desk), "bad=- good=gpu-0");
        assert!(message(&desk).contains(cause), "{}", message(&desk));
    }
}

#[test]
fn what_is_missing_is_named() {
    assert!(message(&desk(cluster(gpus(1)), [pod_with("x", &["gone"])])).contains("default/gone"));
    let classless = user("x", 1, |claim| request_of(claim)["deviceClassName"] = "tpu".into());
    assert!(message(&desk(cluster(gpus(1)), classless)).contains("device class tpu does not exist"));
}

#[test]
fn an_unused_allocation_that_is_in_the_way_is_made_again() {
    let mut objects = cluster(gpus(1));
    objects.push(slice("b", gpus(1)));
    let [claim, mut pod] = user("x", 1, |claim| claim["status"] = allocated("a", "gpu-0"));
    pod["spec"]["containers"][0]["resources"]["requests"]["cpu"] = "6".into();
    assert_eq!(desk(objects, [claim, pod]).placed("in.json"), "x=b");
}

fn with_more_cpu(mut object: Value) -> Value {
    if object["kind"] == "Pod" {
        object["spec"]["containers"][0]["resources"]["requests"]["cpu"] = "1".into();
    }
    object
}

#[test]
fn gpu_packing_fills_a_shared_gpu_and_keeps_whole_ones_free() {
    let mut devices = gpus(2);
    for device in &mut devices {
        device["allowMultipleAllocations"] = true.into();
    }
    let mut objects = cluster(devices.clone());
    objects.push(slice("b", devices));
    // With nodes of one size, the default profile spreads the pods.
    objects[1] = node("b", 4);
    let half = |name| user(name, 1, |claim| request_of(claim)["capacity"] = json!({"requests": {"memory": "40Gi"}}));
    let args = json!({"guestConfig": {"deviceClass": "gpu"}});
    let mut config = berth_tests::config(&[("gpu-packing", &dist("plugins/gpu-packing.wasm"), args)]);
    config["profiles"][0]["plugins"]["multiPoint"]["enabled"][0]["weight"] = 10.into();
    let desk = desk(objects, [half("x"), half("y"), user("pair", 2, |_| ())].concat().into_iter().map(with_more_cpu))
        .with("config.json", config.to_string());

    assert!(desk.placed("in.json").ends_with("pair=-"));
    let pods = desk.json("--config config.json in.json")["pods"].take();
    assert_eq!(pods[0]["devices"][0]["pool"], pods[1]["devices"][0]["pool"]);
    assert_eq!(items(&pods[2]["devices"]).len(), 2, "{pods}");
}

#[test]
fn the_timeouts_of_dynamic_resources_are_checked() {
    let with_args = |args: &str| {
        let config = format!("{CONFIG_HEAD}profiles: [{{pluginConfig: [{{name: DynamicResources, args: {args}}}]}}]");
        desk(cluster(gpus(1)), user("x", 1, |_| ())).with("config.yaml", config)
    };
    assert_eq!(
        with_args("{filterTimeout: 1m0.5s, bindingTimeout: 10m0s}").placed("--config config.yaml in.json"),
        "x=a"
    );
    for timeout in ["-1s", "10", "1d", "1..2s", ""] {
        with_args(&format!("{{filterTimeout: '{timeout}'}}"))
            .assert_refused("--config config.yaml in.json", &["filterTimeout"]);
    }
    with_args("{bindingTimeout: '600'}").assert_refused("--config config.yaml in.json", &["bindingTimeout"]);
}
