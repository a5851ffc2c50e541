//! Whatever an ordinary user can store holds up no other pod, in `run`, `extender` and `simulate`.

use std::process::Command;

use berth_tests::devices::*;
use berth_tests::objects::{node, pod, set, workload};
use berth_tests::{Api, ControlPlane, Shim, Value, dist, json, precompile, repository, run, wait_until};

use crate::opaque::*;
use crate::{config, quick};

fn object(api_version: &str, kind: &str, name: &str, spec: Value) -> Value {
    json!({"apiVersion": api_version, "kind": kind, "metadata": {"name": name, "namespace": "default"}, "spec": spec})
}

/// Any object can hold deep JSON in its managed fields, where the API server checks only the form of the keys.
fn create_with_deep_metadata(api: &Api, manifest: &Value) {
    let entry = json!({"manager": "deep", "operation": "Update", "apiVersion": manifest["apiVersion"], "fieldsType": "FieldsV1", "fieldsV1": marker()});
    let fields = format!("{}{{}}{}", r#"{"f:deep":"#.repeat(200), "}".repeat(200));
    create_with(api, &set(manifest.clone(), "metadata.managedFields", json!([entry])), fields.as_bytes());
    assert_eq!(stored_copies(api, manifest, b"f:deep"), 200, "{manifest}");
}

/// One of each kind that can hold free-form JSON, for each spelling. None makes a pod.
fn create_free_form_objects(api: &Api, prefix: &str) {
    for (spelling, opaque) in spellings() {
        let name = format!("{prefix}-{spelling}");
        let mut manifests = vec![marked_claim(&name), template(&marked_claim(&name))];
        for kind in ["ReplicaSet", "Deployment", "StatefulSet", "ReplicationController"] {
            let idle = workload(kind, &name, 10, json!({"replicas": 0}));
            manifests.push(set(idle, "spec.template.metadata.managedFields", json!([{"fieldsV1": marker()}])));
        }
        let job = workload("Job", &name, 10, json!({"suspend": true}));
        manifests.push(set(job, "spec.template.metadata.managedFields", json!([{"fieldsV1": marker()}])));
        manifests.push(object(
            "scheduling.x-k8s.io/v1alpha1",
            "PodGroup",
            &name,
            json!({"minMember": 1, "extra": marker()}),
        ));
        for manifest in manifests {
            create_with(api, &manifest, &opaque);
        }
    }
}

fn create_objects_with_deep_metadata(api: &Api) {
    let storage = json!({"accessModes": ["ReadWriteOnce"], "resources": {"requests": {"storage": "1e30"}}});
    for manifest in [
        set(pod("deep-bound", 10), "spec.nodeName", "one"),
        object("v1", "Service", "deep", json!({"clusterIP": "None", "selector": {"app": "deep"}})),
        object("v1", "PersistentVolumeClaim", "deep", storage),
        object("policy/v1", "PodDisruptionBudget", "deep", json!({"minAvailable": 1, "selector": {}})),
    ] {
        create_with_deep_metadata(api, &manifest);
    }
    let quota = json!({"min": {"cpu": "8"}, "extra": marker()});
    let (_, deepest) = spellings().pop().unwrap();
    create_with(api, &object("scheduling.x-k8s.io/v1alpha1", "ElasticQuota", "deep", quota), &deepest);
}

/// The API server stores these, and their controllers could make few pods or none.
fn create_hopeless_workloads(api: &Api) {
    let replicas = |name, count: i32| {
        let replica_set = api.create(&workload("ReplicaSet", name, 10, json!({"replicas": count})));
        api.patch(&replica_set, "/status", &json!({"status": {"observedGeneration": 1}}))
    };
    replicas("countless", i32::MAX);
    let template = |template: Value| json!({"spec": {"template": template}});
    api.patch(&replicas("classless", 1), "", &template(json!({"spec": {"priorityClassName": "missing"}})));
    let metadata = json!({"creationTimestamp": "9999-12-31T23:59:59Z", "uid": "same"});
    api.patch(&replicas("timeless", 2), "", &template(json!({"metadata": metadata})));
}

fn config_of(plugins: &[&str]) -> Value {
    let files = Vec::from_iter(plugins.iter().map(|name| dist(&format!("plugins/{name}.wasm"))));
    let mut entries = Vec::new();
    for (name, file) in plugins.iter().zip(&files) {
        precompile(file);
        let mut args = match *name {
            "quota" => json!({"grants": ["EvictAnyPriority"]}),
            "gpu-packing" => json!({"guestConfig": {"deviceClass": "gpu"}}),
            _ => json!({}),
        };
        args["timeout"] = "60s".into();
        entries.push((*name, file.as_path(), args));
    }
    quick(berth_tests::config(&entries))
}

#[test]
fn odd_objects_of_every_kind_are_read() {
    let plane = ControlPlane::start();
    let api = &plane.api;
    plane.install_crds();
    api.create_all(&[node("one", 64), slice("one", gpus(32)), gpu_class()]);
    create_free_form_objects(api, "listed");
    create_objects_with_deep_metadata(api);
    create_hopeless_workloads(api);

    let config = config_of(&["gang", "quota"]);
    in_simulate(&plane, &config);
    let extender = Shim::start("extender", &plane.file("kubeconfig"), &config_of(&["gpu-packing"]));
    let shim = Shim::start("run", &plane.file("kubeconfig"), &config);
    create_free_form_objects(api, "watched");
    api.create(&claim("last", 1));

    let member = set(
        pod_with("member", &["watched-deepest", "last"]),
        "metadata.labels",
        json!({"scheduling.x-k8s.io/pod-group": "watched-deepest"}),
    );
    api.wait_bound(&api.create(&member));
    let deep = pod("deep-pending", 10);
    create_with_deep_metadata(api, &deep);
    wait_until("the deep pod to be bound", || shim.metric("scheduler_cache_size", &["type=\"pods\""]) == 3.0);
    let explained = run(shim_command(&plane).args(["explain", "deep-pending", "--kubeconfig=kubeconfig"]));
    assert!(explained.contains("one"), "{explained}");

    let request = json!({"Pod": pod("asked", 10), "NodeNames": ["one"]}).to_string();
    let post = ureq::post(format!("http://{}/filter", extender.address)).config().proxy(None).build();
    let reply: Value = post.send(request).unwrap().body_mut().read_to_string().unwrap().parse().unwrap();
    assert_eq!(reply["NodeNames"], json!(["one"]), "{reply}");
    for shim in [&shim, &extender] {
        assert!(!shim.log().contains("cannot be read") && !shim.log().contains("cannot read"));
        assert_eq!(shim.metric("berth_unreadable_objects", &[]), 0.0);
    }
}

fn shim_command(plane: &ControlPlane) -> Command {
    let mut command = Command::new(dist("bin/scheduler-shim"));
    command.current_dir(plane.file("")).env("BERTH_CACHE_DIR", repository("dist/test-cache"));
    command
}

/// From the live cluster, and from kubectl's dumps. A new pod uses each odd claim.
fn in_simulate(plane: &ControlPlane, config: &Value) {
    let user = |(name, _): (&str, _)| pod_with(&format!("new-{name}"), &[&format!("listed-{name}")]);
    let pods = Vec::from_iter(spellings().into_iter().map(user));
    std::fs::write(plane.file("new.json"), json!(pods).to_string()).unwrap();
    std::fs::write(plane.file("berth.json"), config.to_string()).unwrap();
    let kinds = "nodes,pods,services,pvc,pdb,rs,rc,deploy,sts,jobs,podgroups,elasticquotas,\
                 deviceclasses,resourceslices,resourceclaims,resourceclaimtemplates";
    for format in ["json", "yaml"] {
        let dump = run(plane.kubectl().args(["get", kinds, "--show-managed-fields", "-o", format]));
        std::fs::write(plane.file(&format!("dump.{format}")), dump).unwrap();
    }
    for cluster in ["--kubeconfig=kubeconfig", "dump.json", "dump.yaml"] {
        let output =
            run(shim_command(plane).args(["simulate", "--config=berth.json", "-o", "json", cluster, "new.json"]));
        let output: Value = output.parse().unwrap();
        let is_placed = |pod: &&Value| pod["name"].as_str().unwrap().starts_with("new-") && pod["node"] == "one";
        assert_eq!(
            output["pods"].as_array().unwrap().iter().filter(is_placed).count(),
            pods.len(),
            "{cluster}: {output}"
        );
    }
}

#[test]
fn a_claim_that_cannot_be_read_keeps_its_devices_and_holds_up_only_its_own_pods() {
    let plane = ControlPlane::start_with(&["--feature-gates=DRADeviceBindingConditions=true"]);
    let api = &plane.api;
    api.create_all(&[node("one", 4), slice("one", gpus(2)), gpu_class(), claim("first", 1), claim("second", 1)]);
    let odd = api.create(&claim("odd", 1));
    // Go's calendar ends a day later than Berth's.
    let status = set(allocated("one", "gpu-0"), "allocation.allocationTimestamp", "9999-12-31T23:59:59Z");
    api.patch(&odd, "/status", &json!({"status": status}));
    let _shim = Shim::start("run", &plane.file("kubeconfig"), &config());

    let own = api.create(&pod_with("own", &["odd"]));
    api.wait_unschedulable(&own, "Berth cannot read ResourceClaim default/odd");
    api.wait_bound(&api.create(&pod_with("first", &["first"])));
    assert_eq!(devices_of(&api.get(&claim("first", 1))), ["one/gpu-1"]);
    let second = api.create(&pod_with("second", &["second"]));
    api.wait_unschedulable(&second, "cannot allocate all claims");

    api.delete(&odd);
    api.wait_bound(&second);
}
