//! Judging the JSON of a plan, step by step.

use std::collections::{BTreeMap, HashSet};

use serde_json::Value;

use super::cluster::{CPU, Cluster};
use super::manifests::{node_named, replica_named};

/// What a plan that empties nodes achieves, beside what could be achieved at best.
#[derive(Debug)]
pub struct Gain {
    pub freed_millicores: i64,
    pub idle_millicores: i64,
    pub moves: usize,
    /// No fewer moves could free as much, even if every pod fitted anywhere.
    pub fewest_moves: usize,
}

fn items(list: &Value) -> &[Value] {
    list.as_array().unwrap()
}

impl Cluster {
    /// Makes the moves of `simulate -o json`, and then its placements. An error names the first that is not valid.
    pub fn after(&self, report: &Value) -> Result<Self, String> {
        let mut cluster = self.clone();
        let mut moved = HashSet::new();
        for step in items(&report["moves"]) {
            let replica = replica_named(&step["name"]).ok_or_else(|| format!("{step} moves an agent"))?;
            let [from, to] = ["from", "to"].map(|field| node_named(&step[field]));
            if !moved.insert(replica) || cluster.apps()[replica.app].pin.is_some() {
                return Err(format!("{step} moves a pod that must stay"));
            }
            if cluster.node_of(replica) != Some(from) || from == to {
                return Err(format!("{step} has a wrong node"));
            }
            cluster.put(replica, None);
            if !cluster.allows(replica.app, to) {
                return Err(format!("{step} breaks a rule"));
            }
            cluster.put(replica, Some(to));
        }
        for pod in items(&report["pods"]).iter().filter(|pod| pod["node"].is_string()) {
            let replica = replica_named(&pod["name"]).unwrap();
            let node = node_named(&pod["node"]);
            if cluster.node_of(replica).is_some() || !cluster.allows(replica.app, node) {
                return Err(format!("{pod} is placed against a rule"));
            }
            cluster.put(replica, Some(node));
        }
        Ok(cluster)
    }

    /// As [`after`](Self::after), for a plan that empties nodes.
    pub fn gain_of(&self, report: &Value) -> Result<Gain, String> {
        let before = self.replicas_by_node();
        let after = self.after(report)?.replicas_by_node();
        let emptied = Vec::from_iter((0..before.len()).filter(|node| before[*node] > 0 && after[*node] == 0));
        let mut claimed = Vec::from_iter(items(&report["summary"]["nodesFreed"]).iter().map(node_named));
        claimed.sort_unstable();
        if claimed != emptied {
            return Err(format!("the plan names {claimed:?}, and empties {emptied:?}"));
        }
        let cpu_of = |node: usize| self.nodes()[node].allocatable[CPU];
        let used_nodes = (0..before.len()).filter(|node| before[*node] > 0);
        let freed_millicores = emptied.into_iter().map(cpu_of).sum();
        Ok(Gain {
            freed_millicores,
            idle_millicores: used_nodes.map(|node| cpu_of(node) - self.used_on(node)[CPU]).sum(),
            moves: items(&report["moves"]).len(),
            fewest_moves: self.fewest_moves_to_free(freed_millicores),
        })
    }

    fn replicas_by_node(&self) -> Vec<usize> {
        let mut counts = vec![0; self.nodes().len()];
        for node in self.apps().iter().flat_map(|app| &app.replicas).flatten() {
            counts[*node] += 1;
        }
        counts
    }

    /// A knapsack over the nodes that no pod is pinned to.
    fn fewest_moves_to_free(&self, millicores: i64) -> usize {
        let pinned_apps = self.apps().iter().filter(|app| app.pin.is_some());
        let pinned = HashSet::<usize>::from_iter(pinned_apps.flat_map(|app| app.replicas.iter().flatten().copied()));
        let mut counts_by_size = BTreeMap::<i64, Vec<usize>>::new();
        for (node, count) in self.replicas_by_node().into_iter().enumerate() {
            if count > 0 && !pinned.contains(&node) {
                counts_by_size.entry(self.nodes()[node].allocatable[CPU]).or_default().push(count);
            }
        }
        // By what is freed, up to the goal: the fewest moves. Of nodes of one size, the emptiest go first.
        let mut fewest = BTreeMap::from([(0, 0)]);
        for (size, mut counts) in counts_by_size {
            counts.sort_unstable();
            for (mut freed, mut moves) in fewest.clone() {
                for count in &counts {
                    freed = millicores.min(freed + size);
                    moves += count;
                    let best = fewest.entry(freed).or_insert(moves);
                    *best = moves.min(*best);
                }
            }
        }
        fewest[&millicores]
    }
}
