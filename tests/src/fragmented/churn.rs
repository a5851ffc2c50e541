//! Clusters that churn has left about half full.
//!
//! Apps arrive until 80% of the CPU is requested, are rescaled at random, and then leave or shrink until 50% is. Pods go
//! where a spreading scheduler would put them, so every rule of theirs holds in the end.

use fastrand::Rng;

use super::cluster::{Amounts, CPU, Cluster, MEMORY, Node, Pin, Replica, Rule, ZONES};

const SMALL_NODE: Amounts = [7910, 29 * 1024, 0, 110];
const LARGE_NODE: Amounts = [15890, 59 * 1024, 0, 110];
const AGENT: Amounts = [100, 128, 0, 1];

/// Each is a value and its weight.
const MILLICORES: &[(i64, usize)] = &[(50, 8), (100, 18), (250, 24), (500, 23), (1000, 17), (2000, 8), (4000, 2)];
const MIB_PER_CORE: &[(i64, usize)] = &[(1024, 2), (2048, 4), (4096, 4), (8192, 1)];
const REPLICAS: &[(i64, usize)] =
    &[(1, 14), (2, 20), (3, 20), (4, 10), (6, 12), (9, 8), (12, 7), (18, 5), (30, 3), (45, 1)];

const NODES_SAMPLED: usize = 100;
const PINNED_PERCENT: usize = 2;

struct Churn {
    rng: Rng,
    cluster: Cluster,
    requested: i64,
}

impl Cluster {
    pub fn fragmented(seed: u64, node_count: usize) -> Self {
        let node =
            |index| Node { zone: index % ZONES, allocatable: if index % 5 < 2 { LARGE_NODE } else { SMALL_NODE } };
        let nodes = Vec::from_iter((0..node_count).map(node));
        let capacity: i64 = nodes.iter().map(|node| node.allocatable[CPU]).sum();
        let requested = AGENT[CPU] * node_count as i64;
        let mut churn = Churn { rng: Rng::with_seed(seed), cluster: Self::new(nodes, Some(AGENT)), requested };
        while churn.requested < capacity * 4 / 5 {
            churn.add_app();
        }
        churn.rescale_half();
        while churn.requested > capacity / 2 {
            churn.shrink_one();
        }
        churn.pin_some();
        churn.cluster
    }
}

impl Churn {
    fn draw(&mut self, weighted: &[(i64, usize)]) -> i64 {
        let values = weighted.iter().flat_map(|(value, weight)| std::iter::repeat_n(*value, *weight));
        self.rng.choice(Vec::from_iter(values)).unwrap()
    }

    fn size_of(&self, app: usize) -> usize {
        self.cluster.apps()[app].replicas.len()
    }

    fn add_app(&mut self) {
        let millicores = self.draw(MILLICORES);
        let mebibytes = (millicores * self.draw(MIB_PER_CORE) / 1000 / 32 * 32).max(64);
        let rule = self.rng.choice([Rule::Apart, Rule::Spread, Rule::None, Rule::None]).unwrap();
        let app = self.cluster.add_app([millicores, mebibytes, 0, 1], rule, self.rng.u8(..3) == 0);
        let size = self.draw(REPLICAS);
        self.scale(app, size as usize);
    }

    fn rescale_half(&mut self) {
        for app in 0..self.cluster.apps().len() {
            if self.rng.bool() {
                let size = self.size_of(app) * self.rng.usize(50..=150) / 100;
                self.scale(app, size.max(1));
            }
        }
    }

    fn shrink_one(&mut self) {
        let app = self.rng.usize(..self.cluster.apps().len());
        let size = if self.rng.u8(..5) < 2 { 0 } else { self.size_of(app).div_ceil(2) };
        self.scale(app, size);
    }

    fn pin_some(&mut self) {
        let mut left = self.cluster.replicas().count() * PINNED_PERCENT / 100;
        let mut small =
            Vec::from_iter((0..self.cluster.apps().len()).filter(|app| matches!(self.size_of(*app), 1 | 2)));
        self.rng.shuffle(&mut small);
        for (app, pin) in small.into_iter().zip([Pin::NoController, Pin::Annotation].into_iter().cycle()) {
            if left > 0 {
                self.cluster.pin(app, pin);
                left = left.saturating_sub(self.size_of(app));
            }
        }
    }

    fn scale(&mut self, app: usize, size: usize) {
        let its = &self.cluster.apps()[app];
        let by_cpu = (24_000 / its.request[CPU]).clamp(2, 45) as usize;
        let by_rule = if its.rule == Rule::Apart { (self.cluster.nodes().len() / 5).max(2) } else { by_cpu };
        let size = size.min(by_cpu).min(by_rule);
        for _ in self.size_of(app)..size {
            self.grow(app);
        }
        for _ in size..self.size_of(app) {
            self.shrink(app);
        }
    }

    fn grow(&mut self, app: usize) {
        let cluster = &self.cluster;
        let its = &cluster.apps()[app];
        let load = |node: &usize| {
            let percent = |it: usize| {
                100 * (cluster.used_on(*node)[it] + its.request[it]) / cluster.nodes()[*node].allocatable[it]
            };
            let siblings = its.replicas.iter().filter(|other| **other == Some(*node)).count();
            percent(CPU) + percent(MEMORY) + 50 * siblings as i64
        };
        let sample = (0..NODES_SAMPLED).map(|_| self.rng.usize(..cluster.nodes().len()));
        if let Some(node) = sample.filter(|node| cluster.allows(app, *node)).min_by_key(load) {
            self.requested += its.request[CPU];
            let replica = self.cluster.add_replica(app);
            self.cluster.put(replica, Some(node));
        }
    }

    fn shrink(&mut self, app: usize) {
        let cluster = &self.cluster;
        let its = &cluster.apps()[app];
        let counts = cluster.count_by_zone(app);
        let is_in_fullest_zone = |node: usize| Some(&counts[cluster.nodes()[node].zone]) == counts.iter().max();
        let may_go = |number: &usize| its.rule != Rule::Spread || its.replicas[*number].is_some_and(is_in_fullest_zone);
        let number = self.rng.choice(Vec::from_iter((0..its.replicas.len()).filter(may_go))).unwrap();
        self.requested -= its.request[CPU];
        self.cluster.remove_replica(Replica { app, number });
    }
}
