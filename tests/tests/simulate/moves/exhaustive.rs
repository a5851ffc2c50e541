//! `--make-room` against a search of every order of moves. `BERTH_SEED` and `BERTH_CLUSTERS` choose other clusters.

use std::collections::HashSet;

use berth_tests::fragmented::{Cluster, Node, Pin, Replica, Rule};
use fastrand::Rng;

use super::*;

const MAX_PODS: usize = 9;

fn rule(rng: &mut Rng) -> Rule {
    rng.choice([Rule::None, Rule::None, Rule::Apart, Rule::Spread]).unwrap()
}

/// A crowded cluster, and a pending replica.
fn small_cluster(rng: &mut Rng) -> (Cluster, Replica) {
    let count = rng.usize(3..=5);
    let node = |position| Node {
        zone: position % 3,
        allocatable: [rng.i64(4..=8) * 1000, rng.i64(4..=8) * 1024, rng.i64(0..=2) * 2, 110],
    };
    let mut cluster = Cluster::new((0..count).map(node).collect(), None);
    for _ in 0..MAX_PODS {
        let request = [rng.i64(1..=4) * 1000, rng.i64(1..=4) * 1024, rng.i64(-2..=2).max(0), 1];
        let app = cluster.add_app(request, rule(rng), false);
        if rng.u8(..8) == 0 {
            cluster.pin(app, Pin::Annotation);
        }
        for _ in 0..rng.usize(1..=3).min(MAX_PODS - cluster.replicas().count()) {
            if let Some(node) = rng.choice(Vec::from_iter((0..count).filter(|node| cluster.allows(app, *node)))) {
                let replica = cluster.add_replica(app);
                cluster.put(replica, Some(node));
            }
        }
    }
    // Now and then the pending pod is one more replica, whose siblings may be in its way.
    let app = match rng.choice(Vec::from_iter(cluster.replicas())).filter(|_| rng.u8(..5) == 0) {
        Some(sibling) => sibling.app,
        None => cluster.add_app(
            [rng.i64(2..=7) * 1000, rng.i64(2..=7) * 1024, rng.i64(-3..=4).max(0), 1],
            Rule::None,
            false,
        ),
    };
    let pending = cluster.add_replica(app);
    (cluster, pending)
}

/// Whether the replica is a Deployment's only one, whose replacement starts before it stops.
fn is_lone(replica: Replica, cluster: &Cluster) -> bool {
    cluster.apps()[replica.app].replicas.len() == 1
}

/// Every cluster that one more move leads to. No pod moves twice.
fn successors(cluster: &Cluster, start: &Cluster) -> Vec<Cluster> {
    let mut found = Vec::new();
    for replica in cluster.replicas().filter(|it| cluster.apps()[it.app].pin.is_none()) {
        let Some(home) = cluster.node_of(replica).filter(|home| start.node_of(replica) == Some(*home)) else {
            continue;
        };
        let mut lifted = cluster.clone();
        lifted.put(replica, None);
        let is_allowed = |node: usize| {
            lifted.allows(replica.app, node) && (!is_lone(replica, cluster) || cluster.allows(replica.app, node))
        };
        for node in (0..cluster.nodes().len()).filter(|node| *node != home && is_allowed(*node)) {
            let mut next = lifted.clone();
            next.put(replica, Some(node));
            found.push(next);
        }
    }
    found
}

/// Breadth first. `None` if no moves let the replica start.
fn fewest_moves(start: &Cluster, pending: Replica) -> Option<usize> {
    let mut seen = HashSet::new();
    let mut level = vec![start.clone()];
    let mut moves = 0;
    while !level.is_empty() {
        if level.iter().any(|cluster| (0..cluster.nodes().len()).any(|node| cluster.allows(pending.app, node))) {
            return Some(moves);
        }
        let next = level.iter().flat_map(|cluster| successors(cluster, start));
        level = next
            .filter(|cluster| seen.insert(Vec::from_iter(cluster.replicas().map(|it| cluster.node_of(it)))))
            .collect();
        moves += 1;
    }
    None
}

#[test]
fn room_is_made_nearly_whenever_it_can_be_and_with_the_fewest_moves() {
    let number = |name: &str, default: u64| std::env::var(name).map_or(default, |text| text.parse().unwrap());
    let first = number("BERTH_SEED", 0);
    let mut solvable = 0;
    let mut missed = Vec::new();
    let mut longer = Vec::new();
    for seed in first..first + number("BERTH_CLUSTERS", 2000) {
        let (cluster, pending) = small_cluster(&mut Rng::with_seed(seed));
        let fewest = fewest_moves(&cluster, pending);
        if fewest == Some(0) {
            continue;
        }
        let report = plan(&cluster.manifests(), "--make-room");
        let after = cluster.after(&report).unwrap_or_else(|fault| panic!("seed {seed}: {fault}"));
        let moves = items(&report["moves"]).len();
        solvable += usize::from(fewest.is_some());
        if after.node_of(pending).is_none() {
            assert_eq!(moves, 0, "seed {seed} moves pods for no gain");
            missed.extend(fewest.map(|_| seed));
        } else if Some(moves) != fewest {
            assert!(fewest.is_some_and(|fewest| fewest < moves), "seed {seed} beats the search");
            longer.push(seed);
        }
    }
    println!("{solvable} clusters need moves and have a plan; missed {missed:?}; longer {longer:?}");
    assert!(solvable >= 100, "the clusters are too easy");
    assert!(missed.len() * 100 <= solvable, "{missed:?}");
    assert!((missed.len() + longer.len()) * 20 <= solvable, "{longer:?}");
}
