//! With any two features, sharing answers between equal pods changes no placement. `--explain` shares none.

use std::collections::BTreeMap;

use berth_benches::load::{Feature, Load, Objects};
use berth_tests::{Value, dist, simulate_with};

/// The other features take no part in choosing a node, or turn sharing off.
const FEATURES: [Feature; 7] = [
    Feature::Plain,
    Feature::Affinity,
    Feature::Volumes,
    Feature::Claims,
    Feature::Gangs,
    Feature::Quota,
    Feature::Rules,
];

fn nodes_by_pod(load: &Load, flags: &[&str]) -> BTreeMap<String, Value> {
    let Objects { cluster, backlog, arrivals } = load.objects();
    let pods = simulate_with(&load.config(dist), &[cluster, backlog, arrivals].concat(), flags);
    pods.into_iter().map(|mut pod| (pod["name"].to_string(), pod["node"].take())).collect()
}

#[test]
fn every_pair_of_features_places_as_if_every_node_were_asked() {
    let pairs = Feature::pairs().into_iter().filter(|pair| pair.iter().all(|feature| FEATURES.contains(feature)));
    for (seed, features) in (0..).zip(pairs) {
        // More pods than volumes or devices, so that the best node often has none left.
        let load = Load { features, nodes: 12, backlog: 8, arrivals: 140, seed };
        let shared = nodes_by_pod(&load, &[]);
        assert!(shared.values().filter(|node| node.is_string()).count() > 60, "{}", load.name());
        assert_eq!(shared, nodes_by_pod(&load, &["--explain"]), "{}", load.name());
    }
}
