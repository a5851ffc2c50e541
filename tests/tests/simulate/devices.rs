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

/// The answers were recorded from 1.34, which wrongly refuses this probe's fallback to all devices.
fn since_1_36(file: &str, probe: &Value) -> Option<Value> {
    (file == "devices.json" && probe["name"] == "probe-2").then(|| json!(["node-10", "node-12", "node-2", "node-6"]))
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
            let expected = since_1_36(file, probe).unwrap_or_else(|| probe["feasible"].clone());
            assert_eq!(names, expected, "{file}, {}: {}", probe["name"], output["pods"][0]["message"]);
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

fn all_of_them() -> Value {
    json!({"deviceClassName": "gpu", "allocationMode": "All"})
}

/// One of the slices of pool `a`.
fn part(name: &str, node: &str, generation: u32, of: u32, devices: &[Value]) -> Value {
    let mut part = slice(node, devices.to_vec());
    part["metadata"]["name"] = name.into();
    part["spec"]["pool"] = json!({"name": "a", "generation": generation, "resourceSliceCount": of});
    part
}

#[test]
fn only_a_pools_newest_generation_is_used_and_only_when_it_is_complete() {
    let devices = gpus(3);
    let with = |parts: &[Value]| desk(cluster(devices[..1].to_vec()), [parts, &user("x", 1, |_| ())].concat());
    let [first, second] = [1, 2].map(|at| part(&format!("part-{at}"), "a", 2, 2, &devices[at..=at]));
    assert_eq!(given(&with(&[first.clone(), second])), "x=gpu-1");
    assert!(message(&with(&[first])).contains("1 cannot allocate all claims while a resource pool is being updated"));
    assert_eq!(given(&with(&[part("moved", "gone", 2, 1, &devices)])), "x=-");
}

#[test]
fn an_incomplete_or_invalid_pool_keeps_a_request_for_all_off_its_own_nodes_only() {
    let mut incomplete = slice("b", gpus(1));
    incomplete["spec"]["pool"]["resourceSliceCount"] = 2.into();
    for unsettled in [incomplete, slice("b", [gpus(1), gpus(1)].concat())] {
        let [claim, pod] = user("x", 1, |claim| *request_of(claim) = all_of_them());
        assert_eq!(desk(cluster(gpus(2)), [unsettled, claim, pod]).placed("in.json"), "x=a");
    }
}

#[test]
fn a_fallback_to_all_gets_what_the_node_has() {
    let mut all = all_of_them();
    all["name"] = "all".into();
    let request =
        json!({"name": "gpu", "firstAvailable": [{"name": "many", "deviceClassName": "gpu", "count": 8}, all]});
    let user = user("x", 1, |claim| claim["spec"]["devices"]["requests"][0] = request);
    assert_eq!(given(&desk(cluster(gpus(3)), user)), "x=gpu-0+gpu-1+gpu-2");
}

/// Node `a` has one board, with room for all these partitions.
fn board(groups: &[&[&str]]) -> Vec<Value> {
    let mut devices = gpus(groups.len());
    for (device, groups) in devices.iter_mut().zip(groups) {
        let counters = json!({"slots": {"value": "1"}});
        device["consumesCounters"] =
            json!([{"counterSet": "board", "counters": counters, "compatibilityGroups": groups}]);
    }
    let mut objects = cluster(devices);
    objects[3]["spec"]["sharedCounters"] = json!([{"name": "board", "counters": {"slots": {"value": "99"}}}]);
    objects
}

#[test]
fn partitions_in_use_together_have_a_compatibility_group_in_common() {
    let one_by_one = |groups| given(&desk(board(groups), ["x", "y", "z"].map(|it| user(it, 1, |_| ())).concat()));
    assert_eq!(one_by_one(&[&["mig"], &["vgpu"], &[], &["vgpu", "mig"]]), "x=gpu-0 y=gpu-3 z=-");
    assert_eq!(one_by_one(&[&[], &["mig"], &[]]), "x=gpu-0 y=gpu-2 z=-");
    assert_eq!(one_by_one(&[&["a", "b"], &["b", "c"], &["c", "a"]]), "x=gpu-0 y=gpu-1 z=-");

    let at_once = |groups, count| given(&desk(board(groups), user("x", count, |_| ())));
    assert_eq!(at_once(&[&["mig"], &[], &["vgpu"], &["vgpu"]], 2), "x=gpu-2+gpu-3");
    // So many combinations are beyond plain backtracking.
    let many = [[&["mig"][..]; 11].as_slice(), &[&["vgpu"][..]; 12]].concat();
    let last = Vec::from_iter((11..23).map(|index| format!("gpu-{index}")));
    assert_eq!(at_once(&many, 12), format!("x={}", last.join("+")));
}

#[test]
fn admin_access_takes_no_device_or_counter_from_the_pods_other_claim() {
    let mut objects = board(&[&["mig"], &["vgpu"]]);
    objects[3]["spec"]["sharedCounters"][0]["counters"]["slots"]["value"] = "1".into();
    let [admin, _] = user("admin", 2, |claim| request_of(claim)["adminAccess"] = true.into());
    assert_eq!(
        given(&desk(objects, [admin, claim("work", 1), pod_with("x", &["admin", "work"])])),
        "x=gpu-0+gpu-1+gpu-0"
    );
}

#[test]
fn a_pool_whose_counters_depend_on_requests_is_left_out_and_holds_up_no_other() {
    let mut objects = board(&[&[]]);
    objects[3]["spec"]["devices"][0]["consumesCounters"][0]["counters"]["slots"] =
        json!({"valueFrom": {"capacityName": "memory"}});
    let desk = desk(objects, [&[slice("b", gpus(1))][..], &user("x", 2, |_| ()), &user("y", 1, |_| ())].concat());
    assert_eq!(desk.placed("in.json"), "x=- y=b");
    assert!(message(&desk).contains("Berth does not support counters with valueFrom"));
}

#[test]
fn a_capacity_has_one_amount_under_both_its_names() {
    let mut devices = gpus(1);
    devices[0]["allowMultipleAllocations"] = true.into();
    let part = |name, requests| user(name, 1, |claim| request_of(claim)["capacity"] = json!({"requests": requests}));
    let [mut held, _] = part("held", json!({"memory": "40Gi"}));
    held["status"] = allocated("a", "gpu-0");
    let result = &mut held["status"]["allocation"]["devices"]["results"][0];
    result["shareID"] = "share".into();
    result["consumedCapacity"] = json!({"gpu.example.com/memory": "40Gi"});
    let users = [
        part("twice", json!({"memory": "1Gi", "gpu.example.com/memory": "1Gi"})),
        part("negative", json!({"memory": "-1Gi"})),
        part("x", json!({"gpu.example.com/memory": "30Gi"})),
        part("y", json!({"memory": "11Gi"})),
    ];
    let desk = desk(cluster(devices), users.concat().into_iter().chain([held]));
    assert_eq!(given(&desk), "twice=- negative=- x=gpu-0 y=-");
}

#[test]
fn a_request_for_all_needs_its_share_of_every_device_that_is_large_enough() {
    let mut devices = gpus(3);
    devices.iter_mut().for_each(|device| device["allowMultipleAllocations"] = true.into());
    devices[2]["capacity"]["memory"]["value"] = "16Gi".into();
    let share = json!({"requests": {"memory": "30Gi"}});
    let of_all = |name| {
        user(name, 1, |claim| {
            *request_of(claim) = all_of_them();
            request_of(claim)["capacity"] = share.clone();
        })
    };
    let users = [of_all("x"), user("y", 1, |claim| request_of(claim)["capacity"] = share.clone()), of_all("z")];
    assert_eq!(given(&desk(cluster(devices), users.concat())), "x=gpu-0+gpu-1 y=gpu-0 z=-");
}

#[test]
fn constraints_ignore_the_build_metadata_of_versions() {
    let mut devices = gpus(3);
    for (device, version) in devices.iter_mut().zip(["1.0.0+a", "1.0.0-rc.1+a", "1.0.0+b"]) {
        device["attributes"]["firmware"] = json!({"version": version});
    }
    let constraints = json!([{"matchAttribute": "gpu.example.com/firmware"}]);
    let pair = user("x", 2, |claim| claim["spec"]["devices"]["constraints"] = constraints);
    assert_eq!(given(&desk(cluster(devices), pair)), "x=gpu-0+gpu-2");
}

#[test]
fn devices_that_skip_node_operations_need_a_node_that_can() {
    let with = |features: &[&str], status: Value| {
        let mut objects = cluster(gpus(1));
        objects[0]["status"]["declaredFeatures"] = json!(features);
        objects[3]["spec"]["skipNodeOperations"] = json!(["*"]);
        let [claim, pod] = user("x", 1, |claim| claim["status"] = status);
        desk(objects, [claim, pod])
    };
    let mut in_use = allocated("a", "gpu-0");
    in_use["allocation"]["devices"]["results"][0]["skipNodeOperations"] = json!(["*"]);
    in_use["reservedFor"] = json!([{"resource": "pods", "name": "other", "uid": "other"}]);
    for status in [json!({}), in_use] {
        assert_eq!(given(&with(&["DRAOptionalNodeOperations"], status.clone())), "x=gpu-0");
        assert!(message(&with(&[], status)).contains("DRAOptionalNodeOperations"));
    }
}

#[test]
fn an_allocation_keeps_the_operations_that_its_slice_skips() {
    let mut objects = cluster(gpus(1));
    objects[0]["status"]["declaredFeatures"] = json!(["DRAOptionalNodeOperations"]);
    objects[3]["spec"]["skipNodeOperations"] = json!(["*"]);
    objects[3]["spec"]["nodeName"] = Value::Null;
    objects[3]["spec"]["allNodes"] = true.into();
    let mut on_b = pod_with("y", &["x"]);
    on_b["spec"]["containers"][0]["resources"]["requests"]["cpu"] = "6".into();
    let [claim, first] = user("x", 1, |_| ());
    assert_eq!(desk(objects, [claim, first, on_b]).placed("in.json"), "x=a y=-");
}

#[test]
fn a_claim_with_derived_attributes_waits_and_says_why() {
    let derived = json!([{"name": "example.com/numa", "expression": "1"}]);
    let deriving = user("x", 1, |claim| request_of(claim)["derivedAttributes"] = derived);
    let desk = desk(cluster(gpus(1)), [deriving, user("y", 1, |_| ())].concat());
    assert_eq!(given(&desk), "x=- y=gpu-0");
    assert!(message(&desk).contains("claim default/x, request gpu: Berth does not support derivedAttributes"));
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
        ("device.attributes.model == 'large'", "CEL compile error"),
        ("device.capacity['gpu.example.com'].memory == '80Gi'", "CEL compile error"),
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
