//! What each namespace's placed pods use. It is a cache, in which only the nodes that have changed are counted again.

use std::collections::BTreeMap;
use std::rc::Rc;

use berth_sdk::{Cluster, Cycle, Node};
use rustc_hash::{FxHashMap, FxHashSet};

use crate::amounts::{Amounts, DEVICE_PREFIX};
use crate::claims::{CLAIMS, Devices, claims_of};
use crate::demand::devices_on;

/// One namespace's pods on one node.
struct Tenant {
    namespace: Rc<str>,
    requests: Amounts,
    lowest_priority: i32,
    /// Each claim, once for each pod that uses it.
    claims: Vec<Rc<str>>,
    /// The names of the pods that are terminating.
    terminating: Vec<Rc<str>>,
}

#[derive(Default)]
struct Counted {
    /// No node has the revision 0.
    revision: u64,
    allocatable: Amounts,
    tenants: Vec<Tenant>,
}

#[derive(Default)]
struct SharedClaim {
    users: usize,
    devices: Amounts,
}

#[derive(Default)]
struct Account {
    used: Amounts,
    claims: FxHashMap<Rc<str>, SharedClaim>,
    /// On how many nodes each name is counted: two, while a new pod of that name is seen before the old has gone.
    terminating: BTreeMap<Rc<str>, usize>,
}

#[derive(Clone, PartialEq, Eq, Hash)]
struct ClaimKey {
    namespace: Rc<str>,
    name: Rc<str>,
}

#[derive(Default)]
pub struct Ledger {
    /// By node index.
    nodes: Vec<Counted>,
    node_generation: u64,
    accounts: FxHashMap<Rc<str>, Account>,
    /// The claims whose devices are yet to be counted, or may change although no node does.
    unsettled: FxHashSet<ClaimKey>,
    allocatable: Amounts,
}

impl Ledger {
    pub fn refresh(&mut self, cycle: &Cycle) {
        let cluster = cycle.cluster();
        if self.node_generation != cluster.node_generation() {
            self.node_generation = cluster.node_generation();
            self.forget_lost_nodes(cluster);
        }
        for node in cluster.nodes() {
            if self.nodes[node.index()].revision != node.revision() {
                let old = std::mem::take(&mut self.nodes[node.index()]);
                self.uncount(&old);
                self.nodes[node.index()] = self.count(node);
            }
        }
        if !cluster.objects(CLAIMS).is_empty() {
            self.count_devices(cycle);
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

    fn count(&mut self, node: Node) -> Counted {
        let mut counted = Counted { revision: node.revision(), tenants: tenants_of(node), ..Counted::default() };
        counted.allocatable.add_resources(node.allocatable());
        self.allocatable.add(&counted.allocatable);
        for tenant in &counted.tenants {
            let account = self.accounts.entry(Rc::clone(&tenant.namespace)).or_default();
            account.used.add(&tenant.requests);
            for name in &tenant.terminating {
                *account.terminating.entry(Rc::clone(name)).or_default() += 1;
            }
            for name in &tenant.claims {
                account.claims.entry(Rc::clone(name)).or_default().users += 1;
                self.unsettled.insert(ClaimKey { namespace: Rc::clone(&tenant.namespace), name: Rc::clone(name) });
            }
        }
        counted
    }

    fn uncount(&mut self, counted: &Counted) {
        self.allocatable.subtract(&counted.allocatable);
        for tenant in &counted.tenants {
            let Some(account) = self.accounts.get_mut(&tenant.namespace) else { continue };
            account.used.subtract(&tenant.requests);
            for name in &tenant.terminating {
                if account.terminating.remove(name).is_some_and(|count| count > 1) {
                    account.terminating.insert(Rc::clone(name), 1);
                }
            }
            for name in &tenant.claims {
                let Some(claim) = account.claims.get_mut(name) else { continue };
                claim.users -= 1;
                if claim.users == 0 {
                    account.used.subtract(&claim.devices);
                    account.claims.remove(name);
                    self.unsettled.remove(&ClaimKey { namespace: Rc::clone(&tenant.namespace), name: Rc::clone(name) });
                }
            }
            if account.used.get("pods") == 0 {
                self.accounts.remove(&tenant.namespace);
            }
        }
    }

    /// A claim that Berth has only just allocated is counted again, since only some cycles are told what it has got.
    fn count_devices(&mut self, cycle: &Cycle) {
        self.unsettled.retain(|ClaimKey { namespace, name }| {
            let Some(account) = self.accounts.get_mut(namespace) else { return false };
            let Some(claim) = account.claims.get_mut(name) else { return false };
            let Some(devices) = Devices::of(namespace, name, cycle) else { return true };
            account.used.subtract(&claim.devices);
            account.used.add(&devices.certain);
            claim.devices = devices.certain;
            !devices.open.is_empty() || cycle.held_claims().any(|held| held.name() == &**name)
        });
    }

    /// With devices by their classes alone.
    pub fn used_by(&self, namespace: &str) -> Amounts {
        self.accounts.get(namespace).map(|account| account.used.clone()).unwrap_or_default()
    }

    pub fn users_of(&self, namespace: &str, claim: &str) -> usize {
        self.accounts.get(namespace).and_then(|account| account.claims.get(claim)).map_or(0, |claim| claim.users)
    }

    /// The names of the namespace's placed pods that are terminating.
    pub fn terminating_in(&self, namespace: &str) -> impl Iterator<Item = &str> {
        self.accounts.get(namespace).into_iter().flat_map(|account| account.terminating.keys()).map(|name| &**name)
    }

    /// Whether the namespace has pods below this priority on the node.
    pub fn has_pods_below(&self, namespace: &str, priority: i32, node: Node) -> bool {
        let mut tenants = self.nodes[node.index()].tenants.iter();
        tenants.any(|tenant| tenant.lowest_priority < priority && *tenant.namespace == *namespace)
    }

    /// How much of a resource the whole cluster has.
    pub fn capacity(&self, resource: &str, cluster: Cluster) -> i64 {
        let Some(class) = resource.strip_prefix(DEVICE_PREFIX) else { return self.allocatable.get(resource) };
        cluster.nodes().map(|node| devices_on(node, class)).sum()
    }
}

fn tenants_of(node: Node) -> Vec<Tenant> {
    let mut tenants: Vec<Tenant> = Vec::new();
    for pod in node.pods() {
        let known = tenants.iter().position(|tenant| *tenant.namespace == *pod.namespace());
        let position = known.unwrap_or(tenants.len());
        if known.is_none() {
            tenants.push(Tenant {
                namespace: pod.namespace().into(),
                requests: Amounts::default(),
                lowest_priority: i32::MAX,
                claims: Vec::new(),
                terminating: Vec::new(),
            });
        }
        let tenant = &mut tenants[position];
        tenant.requests.add_resources(pod.requests());
        tenant.lowest_priority = tenant.lowest_priority.min(pod.priority());
        tenant.claims.extend(claims_of(pod).map(Rc::from));
        tenant.terminating.extend(pod.is_terminating().then(|| pod.name().into()));
    }
    tenants
}
