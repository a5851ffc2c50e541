//! Random profiles, which both schedulers are given.

use berth_tests::{Value, json};

use crate::cluster::{GPU, HOST, ZONE, node_affinity};
use crate::dice::{Dice, without_nulls};

pub const WEIGHTS: [(&str, i64); 7] = [
    ("TaintToleration", 3),
    ("NodeAffinity", 2),
    ("NodeResourcesFit", 1),
    ("PodTopologySpread", 2),
    ("InterPodAffinity", 2),
    ("NodeResourcesBalancedAllocation", 1),
    ("ImageLocality", 1),
];

fn resources(dice: &Dice, max_weight: u64) -> Value {
    let resource = |name| json!({"name": name, "weight": dice.number(1..=max_weight)});
    dice.maybe(70, dice.some(65, ["cpu", "memory", "ephemeral-storage", "hugepages-2Mi", GPU].map(resource)))
}

fn args(dice: &Dice, strategy: &str) -> Value {
    let point = |utilization| json!({"utilization": utilization, "score": dice.number(0..=10)});
    let shape = [point(dice.pick(&[0, 10])), dice.maybe(60, point(45)), point(dice.pick(&[80, 100]))];
    let ratio = (strategy == "RequestedToCapacityRatio").then(|| json!({"shape": shape}));
    let constraint = |key| {
        let when = dice.pick(&["DoNotSchedule", "ScheduleAnyway"]);
        json!({"topologyKey": key, "maxSkew": dice.number(1..=3), "whenUnsatisfiable": when})
    };
    let listed =
        json!({"defaultingType": "List", "defaultConstraints": dice.some(50, [HOST, ZONE, "rack"].map(constraint))});
    json!([
        {"name": "NodeResourcesFit", "args": {
            "scoringStrategy": {"type": strategy, "resources": resources(dice, 9), "requestedToCapacityRatio": ratio},
            "ignoredResources": dice.maybe(15, [GPU]),
            "ignoredResourceGroups": dice.maybe(15, ["example.com"]),
        }},
        {"name": "NodeResourcesBalancedAllocation", "args": {"resources": resources(dice, 1)}},
        {"name": "InterPodAffinity", "args": {
            "hardPodAffinityWeight": dice.maybe_one(70, &[0, 7, 100]),
            "ignorePreferredTermsOfExistingPods": dice.chance(40),
        }},
        dice.maybe(50, json!({"name": "PodTopologySpread", "args": listed})),
        dice.maybe(40, json!({"name": "NodeAffinity", "args": {"addedAffinity": node_affinity(dice, 40)}})),
    ])
}

/// The default profile, and one with other args for each scoring strategy.
pub fn profiles(dice: &Dice) -> [Value; 4] {
    ["default", "LeastAllocated", "MostAllocated", "RequestedToCapacityRatio"].map(|name| {
        // PreBind would write the probe's choice of volumes to the cluster.
        let mut profile =
            json!({"schedulerName": name.to_lowercase(), "plugins": {"preBind": {"disabled": [{"name": "*"}]}}});
        // DynamicResources' PostFilter adds "no new claims to deallocate", or a stray "not found", to every message.
        profile["plugins"]["multiPoint"] = json!({"disabled": [{"name": "DynamicResources"}]});
        if name != "default" {
            // Not NodePorts: on forgetting a probe, kube-scheduler would free a port that another pod holds.
            let filters =
                ["NodeUnschedulable", "TaintToleration", "NodeVolumeLimits", "VolumeZone", "InterPodAffinity"];
            profile["plugins"]["filter"] = json!({"disabled": dice.some(8, filters.map(|name| json!({"name": name})))});
            profile["plugins"]["score"] =
                json!({"disabled": dice.some(8, WEIGHTS.map(|(name, _)| json!({"name": name})))});
            profile["pluginConfig"] = args(dice, name);
        }
        without_nulls(profile)
    })
}
