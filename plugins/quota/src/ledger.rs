//! What each namespace uses. It is a cache, in which only the nodes that have changed are counted again.

use std::rc::Rc;

use berth_sdk::{Cluster, Node, Pod};
use rustc_hash::{FxHashMap, FxHashSet};

use crate::amounts::{Amounts, DEVICE_PREFIX};
use crate::demand;
use crate::device_names::under_both_names;

/// One namespace's pods on one node.
struct Tenant {
    namespace: Rc<str>,
    requests: Amounts,
    lowest_priority: i32,
    /// Each claim, once for each pod that uses it.
    claims: Vec<Rc<str>>,
}

#[derive(Default)]
struct Counted {
    /// No node has the revision 0.
    revision: u64,
    allocatable: Amounts,
    tenants: Vec<Tenant>,
}

struct SharedClaim {
    users: usize,
    devices: Amounts,
}

#[derive(Default)]
struct Account {
    used: Amounts,
    claims: FxHashMap<Rc<str>, SharedClaim>,
}

#[derive(Default)]
pub struct Ledger {
    /// By node index.
    nodes: Vec<Counted>,
    node_generation: u64,
    accounts: FxHashMap<Rc<str>, Account>,
    allocatable: Amounts,
}

impl Ledger {
    pub fn refresh(&mut self, cluster: Cluster) {
        if self.node_generation != cluster.node_generation() {
            self.node_generation = cluster.node_generation();
            self.forget_lost_nodes(cluster);
        }
        for node in cluster.nodes() {
            if self.nodes[node.index()].revision != node.revision() {
                let counted = self.count(node, cluster);
                let old = std::mem::replace(&mut self.nodes[node.index()], counted);
                self.uncount(&old);
            }
        }
    }

    fn forget_lost_nodes(&mut self, cluster: Cluster) {
        self.nodes.resize_with(cluster.node_indexes().max(self.nodes.len()), Counted::default);
        let present = FxHashSet::from_iter(cluster.nodes().map(|node| node.index()));
        for index in (0..self.nodes.len()).filter(|index| !present.contains(index)) {
            let old = std::mem::take(&mut self.nodes[index]);
            self.uncount(&old);
        }
    }

    fn count(&mut self, node: Node, cluster: Cluster) -> Counted {
        let mut counted = Counted { revision: node.revision(), ..Counted::default() };
        counted.allocatable.add_resources(node.allocatable());
        self.allocatable.add(&counted.allocatable);
        for pod in node.pods() {
            let known = counted.tenants.iter().position(|tenant| *tenant.namespace == *pod.namespace());
            let position = known.unwrap_or(counted.tenants.len());
            if known.is_none() {
                counted.tenants.push(Tenant {
                    namespace: pod.namespace().into(),
                    requests: Amounts::default(),
                    lowest_priority: i32::MAX,
                    claims: Vec::new(),
                });
            }
            let tenant = &mut counted.tenants[position];
            tenant.requests.add_resources(pod.requests());
            tenant.lowest_priority = tenant.lowest_priority.min(pod.priority());
            tenant.claims.extend(demand::claims_of(pod).map(Rc::from));
        }
        for tenant in &counted.tenants {
            let account = self.accounts.entry(Rc::clone(&tenant.namespace)).or_default();
            account.used.add(&tenant.requests);
            for name in &tenant.claims {
                let claim = account
                    .claims
                    .entry(Rc::clone(name))
                    .or_insert(SharedClaim { users: 0, devices: Amounts::default() });
                claim.users += 1;
                // The claim may have been allocated since it was counted.
                account.used.subtract(&claim.devices);
                claim.devices = demand::devices_of(&tenant.namespace, name, cluster);
                account.used.add(&claim.devices);
            }
        }
        counted
    }

    fn uncount(&mut self, counted: &Counted) {
        self.allocatable.subtract(&counted.allocatable);
        for tenant in &counted.tenants {
            let Some(account) = self.accounts.get_mut(&tenant.namespace) else { continue };
            account.used.subtract(&tenant.requests);
            for name in &tenant.claims {
                let Some(claim) = account.claims.get_mut(name) else { continue };
                claim.users -= 1;
                if claim.users == 0 {
                    account.used.subtract(&claim.devices);
                    account.claims.remove(name);
                }
            }
            if account.used.get("pods") == 0 {
                self.accounts.remove(&tenant.namespace);
            }
        }
    }

    fn users_of(&self, namespace: &str, claim: &str) -> usize {
        self.accounts.get(namespace).and_then(|account| account.claims.get(claim)).map_or(0, |claim| claim.users)
    }

    /// What placing these pods of one namespace would add.
    pub fn request_of(&self, pods: &[Pod], cluster: Cluster) -> Amounts {
        demand::total(pods, cluster, |claim| self.users_of(pods[0].namespace(), claim) > 0)
    }

    /// What a placed pod's leaving would free.
    pub fn freed_by(&self, pod: Pod, cluster: Cluster) -> Amounts {
        demand::total(&[pod], cluster, |claim| self.users_of(pod.namespace(), claim) > 1)
    }

    /// What the namespace will use once the victims have left and the pods that evicted them, but for `own`, have come.
    pub fn used_by(&self, namespace: &str, own: &[Pod], cluster: Cluster) -> Amounts {
        let mut used = self.used_with_victims(namespace, own, cluster);
        for victim in cluster.preempted_pods().filter(|pod| pod.namespace() == namespace && pod.state().is_placed()) {
            used.subtract(&self.freed_by(victim, cluster));
        }
        used
    }

    /// As [`used_by`](Self::used_by), but victims count until they have gone.
    pub fn used_with_victims(&self, namespace: &str, own: &[Pod], cluster: Cluster) -> Amounts {
        let counted = self.accounts.get(namespace).map(|account| account.used.clone()).unwrap_or_default();
        let mut used = under_both_names(counted, cluster);
        let mut coming = Vec::from_iter(cluster.nominated_pods().filter(|pod| pod.namespace() == namespace));
        if !coming.is_empty() {
            let own = FxHashSet::from_iter(own.iter().map(Pod::uid));
            coming.retain(|pod| !pod.state().is_placed() && !own.contains(pod.uid()));
            used.add(&self.request_of(&coming, cluster));
        }
        used
    }

    /// Whether the pod's namespace has pods of lower priority on the node.
    pub fn has_pods_below(&self, pod: Pod, node: Node) -> bool {
        let mut tenants = self.nodes[node.index()].tenants.iter();
        tenants.any(|tenant| tenant.lowest_priority < pod.priority() && *tenant.namespace == *pod.namespace())
    }

    /// How much of a resource the whole cluster has.
    pub fn capacity(&self, resource: &str, cluster: Cluster) -> i64 {
        let Some(class) = resource.strip_prefix(DEVICE_PREFIX) else { return self.allocatable.get(resource) };
        cluster.nodes().flat_map(|node| node.devices()).filter(|device| device.is_in_class(class)).count() as i64
    }
}
