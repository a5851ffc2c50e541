use berth_default_plugins::*;

use crate::*;

#[track_caller]
fn refused<P: Plugin>(args: Json, cause: &str) {
    let error = Harness::<P>::new(&args).err().expect("the args are refused");
    assert!(error.contains(cause), "{error}");
}

#[test]
fn the_args_that_kube_scheduler_writes_out_are_accepted() {
    let resources = json!([{"name": "cpu", "weight": 1}, {"name": "memory", "weight": 1}]);
    let strategy = json!({"type": "LeastAllocated", "resources": resources});
    let errors = [
        Harness::<InterPodAffinity>::new(&json!({"hardPodAffinityWeight": 1})).err(),
        Harness::<NodeAffinity>::new(&json!({"addedAffinity": null})).err(),
        Harness::<NodeResourcesBalancedAllocation>::new(&json!({"resources": resources})).err(),
        Harness::<NodeResourcesFit>::new(&json!({"scoringStrategy": strategy, "ignoredResources": null})).err(),
        Harness::<PodTopologySpread>::new(&json!({"defaultingType": "System", "defaultConstraints": []})).err(),
    ];
    assert_eq!(errors, [const { None }; 5]);
}

#[test]
fn bad_resource_args_are_refused_by_field() {
    let strategy = |strategy| json!({"scoringStrategy": strategy});
    let shape =
        |shape| strategy(json!({"type": "RequestedToCapacityRatio", "requestedToCapacityRatio": {"shape": shape}}));
    for (args, cause) in [
        (json!({"ignoredResource": []}), "unknown field `ignoredResource`"),
        (json!({"ignoredResources": ["ok", "a/b/c"]}), "ignoredResources[1]"),
        (json!({"ignoredResourceGroups": ["example.com/gpu"]}), "ignoredResourceGroups[0]"),
        (strategy(json!({})), "missing field `type`"),
        (strategy(json!({"type": "Tightest"})), "scoringStrategy.type"),
        (strategy(json!({"type": "MostAllocated", "resources": [{"name": "cpu", "weight": 101}]})), "[0].weight"),
        (strategy(json!({"type": "RequestedToCapacityRatio"})), "at least one point"),
        (shape(json!([{"utilization": 5}, {"utilization": 5}])), "increasing order"),
        (shape(json!([{"utilization": 101}])), "shape[0].utilization"),
        (shape(json!([{"score": 11}])), "shape[0].score"),
    ] {
        refused::<NodeResourcesFit>(args, cause);
    }
    refused::<NodeResourcesBalancedAllocation>(json!({"resources": [{"name": "cpu", "weight": 2}]}), "must be 1");
    refused::<NodeResourcesBalancedAllocation>(json!({"resources": [{"name": "cpu"}, {"name": "cpu"}]}), "twice");
}

#[test]
fn bad_default_constraints_are_refused_by_field() {
    let good = json!({"maxSkew": 1, "topologyKey": ZONE, "whenUnsatisfiable": "DoNotSchedule"});
    let list = |constraints| json!({"defaultingType": "List", "defaultConstraints": constraints});
    for (field, value) in [
        ("maxSkew", json!(0)),
        ("topologyKey", json!("")),
        ("whenUnsatisfiable", json!("Never")),
        ("labelSelector", json!({})),
    ] {
        let args = list(json!([with(good.clone(), &[field], value)]));
        refused::<PodTopologySpread>(args, &format!("defaultConstraints[0].{field}"));
    }
    refused::<PodTopologySpread>(list(json!([good, good])), "defaultConstraints[1]");
    refused::<PodTopologySpread>(json!({"defaultConstraints": [good]}), "defaultingType");
}

#[test]
fn bad_added_affinity_is_refused_by_field() {
    for (list, requirement, cause) in [
        ("matchExpressions", json!({"key": "-", "operator": "Exists"}), "matchExpressions[0].key"),
        ("matchExpressions", json!({"key": "k", "operator": "Near"}), "matchExpressions[0].operator"),
        ("matchExpressions", json!({"key": "k", "operator": "In"}), "at least one value"),
        ("matchExpressions", json!({"key": "k", "operator": "Exists", "values": ["v"]}), "no values"),
        ("matchExpressions", json!({"key": "k", "operator": "Gt", "values": ["v"]}), "one integer"),
        ("matchExpressions", json!({"key": "k", "operator": "In", "values": ["a b"]}), "valid label value"),
        ("matchFields", json!({"key": "metadata.name", "operator": "In", "values": ["a", "b"]}), "matchFields[0]"),
    ] {
        let term = json!({list: [requirement]});
        refused::<NodeAffinity>(json!({"addedAffinity": {REQUIRED: {"nodeSelectorTerms": [term]}}}), cause);
        refused::<NodeAffinity>(json!({"addedAffinity": {PREFERRED: [{"weight": 1, "preference": term}]}}), cause);
    }
}

#[test]
fn other_bad_args_are_refused_by_field() {
    refused::<InterPodAffinity>(json!({"hardPodAffinityWeight": 101}), "hardPodAffinityWeight");
    refused::<TaintToleration>(json!({"strict": true}), "strict");
}

#[test]
fn the_args_that_later_kube_schedulers_write_out_are_accepted() {
    let shape = json!([{"utilization": 0, "score": 10}, {"utilization": 100, "score": 0}]);
    assert_eq!(Harness::<VolumeBinding>::new(&json!({"bindTimeoutSeconds": 600, "shape": shape})).err(), None);
}
