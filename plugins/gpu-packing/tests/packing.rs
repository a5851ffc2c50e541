use berth_sdk::testing::{Attempt, Harness, json};
use gpu_packing::GpuPacking;
use serde_json::Value;

/// Each node has eight CPUs, and its GPUs' model and what is taken of each.
fn cluster(nodes: &[(&str, &str, &[u32])]) -> Harness<GpuPacking> {
    let mut harness = Harness::new(&json!({"deviceClass": "gpu"})).unwrap();
    for (name, model, taken) in nodes {
        let room = json!({"cpu": "8", "memory": "64Gi", "pods": "110"});
        harness.apply(&json!({"kind": "Node", "metadata": {"name": name}, "status": {"allocatable": room}}));
        let gpu = |(number, taken): (usize, &u32)| {
            json!({
                "name": format!("gpu-{number}"), "class": "gpu", "attributes": {"model": model}, "allowMultipleAllocations": true,
                "capacity": {"share": 1000}, "consumed": if *taken > 0 { json!({"share": taken}) } else { json!({}) },
            })
        };
        harness.set_devices(name, &taken.iter().enumerate().map(gpu).collect());
    }
    harness
}

/// Applies the pod and its claim.
fn add_pod(harness: &mut Harness<GpuPacking>, name: &str, cpus: u32, share: u32, model: Option<&str>) -> Value {
    let selectors = Vec::from_iter(model.map(|model| json!({"cel": {"expression": model}})));
    let wish = json!({"deviceClassName": "gpu", "capacity": {"requests": {"share": share}}, "selectors": selectors});
    let spec = json!({"devices": {"requests": [{"name": "gpu", "exactly": wish}]}});
    harness.apply(&json!({"kind": "ResourceClaim", "metadata": {"namespace": "default", "name": name}, "spec": spec}));
    let containers = json!([{"name": "job", "resources": {"requests": {"cpu": cpus.to_string()}}}]);
    let claims = if share > 0 { json!([{"name": "gpu", "resourceClaimName": name}]) } else { json!([]) };
    let pod = json!({"kind": "Pod", "metadata": {"name": name}, "spec": {"containers": containers, "resourceClaims": claims}});
    harness.apply(&pod);
    pod
}

fn attempt(harness: &mut Harness<GpuPacking>, cpus: u32, share: u32, model: Option<&str>) -> Attempt {
    let pod = add_pod(harness, "new", cpus, share, model);
    let attributes = model.map_or(json!({}), |model| json!({"model": model}));
    let request =
        json!({"claim": "new", "name": "gpu", "class": "gpu", "capacity": {"share": share}, "attributes": attributes});
    harness.set_device_requests(&if share > 0 { json!([request]) } else { json!([]) });
    harness.attempt(&pod)
}

fn expect(harness: &mut Harness<GpuPacking>, cpus: u32, share: u32, model: Option<&str>) {
    for number in 0..40 {
        add_pod(harness, &format!("typical-{number}"), cpus, share, model);
    }
}

#[test]
fn a_share_goes_where_the_rest_stays_usable_and_not_where_it_fits_best() {
    // Taking 200 of 500 would leave 300, which no pod of 500 can use. Taking it of 700 loses nothing.
    let mut harness = cluster(&[("tight", "T4", &[500]), ("loose", "T4", &[300]), ("both", "T4", &[500, 300, 0])]);
    expect(&mut harness, 1, 500, None);
    let attempt = attempt(&mut harness, 1, 200, None);
    assert_eq!(attempt.score("loose"), Some(100));
    assert!(attempt.score("tight") < attempt.score("both"));
    assert_eq!(harness.choose_devices(&attempt, "both"), [["gpu-1", "gpu-0", "gpu-2"]]);
}

#[test]
fn a_pod_without_gpus_does_not_take_the_cpus_that_free_gpus_need() {
    let mut harness = cluster(&[("idle", "T4", &[0, 0]), ("busy", "T4", &[1000, 1000])]);
    expect(&mut harness, 4, 1000, None);
    let attempt = attempt(&mut harness, 6, 0, None);
    assert_eq!([attempt.score("busy"), attempt.score("idle")], [Some(100), Some(50)]);
}

#[test]
fn the_model_that_most_pods_insist_on_is_kept_for_them() {
    let mut harness = cluster(&[("scarce", "A100", &[0]), ("common", "T4", &[0])]);
    expect(&mut harness, 1, 1000, Some("A100"));
    attempt(&mut harness, 1, 1000, Some("A100"));
    let attempt = attempt(&mut harness, 1, 1000, None);
    assert_eq!([attempt.score("common"), attempt.score("scarce")], [Some(100), Some(50)]);
}

#[test]
fn the_gpus_of_a_device_plugin_are_packed_too() {
    let mut harness = Harness::<GpuPacking>::new(&json!({"deviceClass": "gpu"})).unwrap();
    let pod = |name: &str, cpus: u32, gpus: u32, node: Option<&str>| {
        let containers = json!([{"name": "job", "resources": {"requests": {"cpu": cpus, "nvidia.com/gpu": gpus}}}]);
        json!({"kind": "Pod", "metadata": {"name": name}, "spec": {"containers": containers, "nodeName": node.unwrap_or_default()}})
    };
    for (name, taken) in [("whole", 0), ("begun", 3), ("full", 4)] {
        let room = json!({"cpu": "16", "memory": "64Gi", "pods": "110", "nvidia.com/gpu": "4"});
        harness.apply(&json!({"kind": "Node", "metadata": {"name": name}, "status": {"allocatable": room}}));
        harness.apply(&pod(&format!("on-{name}"), 0, taken, Some(name)));
    }
    let small = harness.attempt(&pod("small", 4, 1, None));
    assert!(small.score("begun") > small.score("whole"));
    harness.apply(&pod("large", 16, 4, None));
    let without_gpus = harness.attempt(&pod("web", 14, 0, None));
    assert!(without_gpus.score("full") > without_gpus.score("whole"));
}

#[test]
fn a_config_that_names_nothing_to_pack_is_refused() {
    for (config, cause) in [
        (json!({"deviceClass": ""}), "deviceClass: it is empty"),
        (json!({"deviceClassName": "gpu"}), "deviceClass"),
        (json!({"extendedResources": ["gpu"]}), "DOMAIN/NAME"),
        (json!({"extendedResources": []}), "nothing to pack"),
    ] {
        assert!(Harness::<GpuPacking>::new(&config).err().unwrap().contains(cause), "{config}");
    }
}
