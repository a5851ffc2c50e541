//! Small random clusters.

use fastrand::Rng;

use super::cluster::*;

fn pick<T: Copy>(rng: &mut Rng, choices: &[T]) -> T {
    choices[rng.usize(..choices.len())]
}

/// A way to make a cluster with no pod.
pub type Start = fn(&mut Rng) -> Cluster;

/// Nodes and teams, with no pod. The teams' `min`s fit the cluster.
pub fn empty_cluster(rng: &mut Rng) -> Cluster {
    let node = |rng: &mut Rng, position: usize| {
        let devices = pick(rng, &[[0, 0], [2, 0], [4, 0], [0, 2], [2, 2]]);
        Node { rack: position % 2, capacity: [pick(rng, &[4, 6, 8]), devices[0], devices[1]], is_open: true }
    };
    let nodes = Vec::from_iter((0..rng.usize(2..=5)).map(|position| node(rng, position)));
    let capacity = nodes.iter().fold([0; 3], |sum, node| plus(sum, node.capacity));

    let mut unpromised = capacity;
    let mut quotas = vec![None];
    for _ in 0..rng.usize(2..=3) {
        let min: Bounds = std::array::from_fn(|it| (rng.u8(..4) > 0).then(|| rng.i64(0..=unpromised[it] * 2 / 3)));
        let max = std::array::from_fn(|it| rng.bool().then(|| min[it].unwrap_or(0) + rng.i64(0..=capacity[it] / 2)));
        unpromised = minus(unpromised, min.map(|it| it.unwrap_or(0)));
        quotas.push(Some(Quota { min, max, parent: None }));
    }
    Cluster { nodes, quotas, ..Cluster::default() }
}

/// As [`empty_cluster`], with the first two teams in a department, and a third outside it.
pub fn empty_tree(rng: &mut Rng) -> Cluster {
    let has_three_teams = |cluster: &Cluster| cluster.quotas.len() == 4;
    let mut cluster = std::iter::repeat_with(|| empty_cluster(rng)).find(has_three_teams).unwrap();
    let capacity = cluster.nodes.iter().fold([0; 3], |sum, node| plus(sum, node.capacity));
    let promised = |teams: &[Option<Quota>], it: usize| {
        teams.iter().flatten().filter_map(|team| team.min[it]).reduce(i64::wrapping_add)
    };
    let min: Bounds = std::array::from_fn(|it| {
        let spare = rng.i64(0..=capacity[it] - promised(&cluster.quotas, it).unwrap_or(0));
        promised(&cluster.quotas[1..3], it).or(rng.bool().then_some(0)).map(|least| least + spare)
    });
    let max = std::array::from_fn(|it| rng.bool().then(|| min[it].unwrap_or(0) + rng.i64(0..=capacity[it] / 4)));
    cluster.quotas.push(Some(Quota { min, max, parent: None }));
    for (team, quota) in cluster.quotas.iter_mut().enumerate() {
        let Some(quota) = quota else { continue };
        quota.parent = [1, 2].contains(&team).then_some(4);
        // A Queue cannot say that it gets no CPUs.
        quota.max[CPU] = quota.max[CPU].filter(|max| *max > 0);
    }
    cluster
}

pub fn workload(rng: &mut Rng, cluster: &Cluster) -> Workload {
    let size = pick(rng, &[1, 1, 1, 2, 2, 3, 4]);
    let mut cpus = vec![rng.i64(1..=4); size];
    if rng.u8(..4) == 0 {
        cpus[0] = rng.i64(1..=6);
    }
    let exactly = |class, count| Wish { class, count: Some(count) };
    let class = rng.usize(1..=2);
    let wishes = match rng.u8(..10) {
        0..=2 => vec![exactly(class, rng.i64(1..=2))],
        3 | 4 => vec![exactly(class, 1), exactly(3 - class, rng.i64(1..=2))],
        5 if size == 1 => vec![Wish { class, count: None }],
        _ => Vec::new(),
    };
    let topologies = [Topology::Anywhere, Topology::Anywhere, Topology::OneRack, Topology::Pairs, Topology::TwoRoles];
    let namespaces = (0..cluster.quotas.len()).filter(|team| !cluster.is_department(*team)).count();
    Workload {
        // The namespace with no quota is the rarest.
        team: if rng.u8(..8) == 0 { 0 } else { rng.usize(1..namespaces) },
        priority: pick(rng, &[0, 0, 10, 100]),
        cpus,
        wishes,
        min: if size > 2 && rng.u8(..4) == 0 { size - 1 } else { size },
        topology: if size > 1 { pick(rng, &topologies) } else { Topology::Anywhere },
        is_picky: rng.u8(..10) == 0,
        is_protected: cluster.has_tree() && rng.u8(..6) == 0,
        succeeded: 0,
    }
}

/// A pending pod of the workload.
pub fn pod(id: usize, workload: usize, rank: usize, cluster: &Cluster) -> Pod {
    let holds = [cluster.workloads[workload].cpus[rank], 0, 0];
    Pod { id, workload, rank, node: None, holds, is_leaving: false, is_young: false }
}
